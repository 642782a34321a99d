package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"volume-mover/test/harness"
)

var (
	// quotedCommand is one in a line of its own, or in backquotes, where `transfer` may stand alone.
	quotedCommand = regexp.MustCompile("(?m)^(?:\\$ )?mover-ctl ([^#|>\n]*)|`(?:mover-ctl |(transfer ))([^`]*)`")
	flagName      = regexp.MustCompile(`(?:^|[ \[])--([a-z][-a-z]*)`)
	linkTarget    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor   = regexp.MustCompile(`[^-a-z0-9 ]`)
)

func manual(t *testing.T) map[string]string {
	pages := map[string]string{}
	for _, pattern := range []string{"../../README.md", "../../docs/*.md", "../../docs/guides/*.md"} {
		for _, file := range harness.Must(filepath.Glob(pattern))(t) {
			pages[file] = string(harness.Must(os.ReadFile(file))(t))
		}
	}
	return pages
}

func hasFlag(cmd *cobra.Command, name string) bool {
	return name == "help" || name == "version" || cmd.Flags().Lookup(name) != nil || cmd.Flag(name) != nil
}

func TestTheManualsCommandsHaveTheFlagsThatItGivesThem(t *testing.T) {
	root := Command()
	root.InitDefaultCompletionCmd()
	checked := 0
	for file, page := range manual(t) {
		for _, match := range quotedCommand.FindAllStringSubmatch(page, -1) {
			line := match[1] + match[2] + match[3]
			words := strings.Fields(line)
			cmd, _, err := root.Find(words)
			if err != nil || !cmd.Runnable() && len(words) > 1 && !strings.ContainsAny(words[1], "[-") {
				t.Errorf("%s has `%s`, which is no command", file, line)
				continue
			}
			for _, flag := range flagName.FindAllStringSubmatch(line, -1) {
				checked++
				if !hasFlag(cmd, flag[1]) {
					t.Errorf("%s has `%s`, but that command has no --%s", file, line, flag[1])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("the manual has no flags")
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	for file, page := range pages {
		for _, link := range linkTarget.FindAllStringSubmatch(page, -1) {
			target := file
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(file), link[1])
			}
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !slices.Contains(anchorsOf(pages[target]), link[2]) {
				t.Errorf("%s has a link to %s#%s", file, link[1], link[2])
			}
		}
	}
}

func anchorsOf(page string) (anchors []string) {
	for _, title := range heading.FindAllStringSubmatch(page, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(title[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
