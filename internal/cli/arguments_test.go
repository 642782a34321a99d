package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
)

func TestClaimNamesAsKubectlTakesThem(t *testing.T) {
	for typed, want := range map[string]string{
		"data": "data", "pvc/data": "data", "PVC/data/\n": "data", "persistentvolumeclaims/data.v2": "data.v2",
		"pod/data": "", "pvc/a/b": "", "": "", "Data": "", "pvc/": "pvc",
	} {
		got, err := objectName(typed, "pvc", "persistentvolumeclaim")
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q is %q (%v)", typed, got, err)
		}
	}
}

func TestMoveNamesAreFreeAndFitALabel(t *testing.T) {
	spec := api.VolumeMoveSpec{Claims: []string{"data"}, TargetNode: "n.example"}
	if got := api.MoveName(spec, map[string]bool{"data-to-n-example": true}); got != "data-to-n-example-2" {
		t.Errorf("the name is %s", got)
	}
	spec.Claims[0] = strings.Repeat("a", 55) + "-" + strings.Repeat("b", 100)
	if got := api.MoveName(spec, nil); got != strings.Repeat("a", 55) {
		t.Errorf("the name is %s", got)
	}
}

func TestClusterEndsAsPeopleTypeThem(t *testing.T) {
	const refused, otherKind = "refused", "of another kind"
	for typed, want := range map[string]string{
		"node://n-1/var/platform/\n": "node://n-1/var/platform", "NODE://n.example//a b/../c": "node://n.example/c",
		"pvc://shop/data": "pvc://shop/data", " PVC://shop/data/\r\n": "pvc://shop/data",
		"pvc://shop/data//a b/./c/": "pvc://shop/data/a b/c",
		"node://n-1":                refused, "node:///a": refused, "node://N_1/a": refused,
		"pvc://data": refused, "pvc:///data": refused, "pvc://shop/": refused, "pvc://shop/data/../other": refused,
		"/local": otherKind, "mover://h/a": otherKind, "./pvc://shop/data": otherKind,
	} {
		got := otherKind
		switch end, err := parseClusterEnd(typed); {
		case err != nil:
			got = refused
		case end != nil:
			got = end.String()
		}
		if got != want {
			t.Errorf("%q is %s, not %s", typed, got, want)
		}
	}
}

func TestOutsideAddressesAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"203.0.113.7:7443": "203.0.113.7:7443", " UDP://Gate.Example:500/\n": "gate.example:500",
		"[2001:db8::7]:7443": "[2001:db8::7]:7443", "2001:db8::7": "[2001:db8::7]:", "gate.example": "gate.example:",
		"": "", ":7443": "", "gate:0": "", "gate:70000": "", "gate:udp": "", "https://gate": "", "a b:1": "",
	} {
		var got address
		if err := got.Set(typed); (err != nil) != (want == "") || string(got) != want {
			t.Errorf("%q is %q (%v)", typed, got, err)
		}
	}
}

func TestEveryHelpFitsATerminal(t *testing.T) {
	commands := []*cobra.Command{Command()}
	for len(commands) > 0 {
		cmd := commands[0]
		commands = append(commands[1:], cmd.Commands()...)
		for line := range strings.Lines(cmd.Long + "\n" + cmd.Example + "\n" + cmd.LocalFlags().FlagUsagesWrapped(80)) {
			if len(strings.TrimRight(line, "\n")) > 80 {
				t.Errorf("the help of %s has the line %q", cmd.CommandPath(), line)
			}
		}
	}
}

func TestWhatIsToMoveAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]string{
		"data": " pvc/data", "PVC/data/\n": " pvc/data", "db/data": "db pvc/data", "db/pvc/data": "db pvc/data",
		"sts/pg": " statefulset/pg", "StatefulSets.apps/pg": " statefulset/pg", "deploy/web": " deployment/web",
		"po/web-0": " pod/web-0", "pod": " pvc/pod", "sts/": " pvc/sts", "a/b/c": " ", "DB/data": " ", "": " ",
	} {
		namespace, name, err := selectedName(typed)
		if got := namespace + " " + name; got != want || (err != nil) != (want == " ") {
			t.Errorf("%q is %q (%v)", typed, got, err)
		}
	}
}

func TestADryRunTakesKubectlsValues(t *testing.T) {
	for typed, want := range map[string]bool{
		"true": true, "client": true, "Server\n": true, "none": false, "0": false,
	} {
		got := dryRunFlag(!want)
		if err := got.Set(typed); err != nil || bool(got) != want {
			t.Errorf("%q is %t (%v)", typed, got, err)
		}
	}
	if err := new(dryRunFlag).Set("cleint"); err == nil {
		t.Error("a slip of the finger would start a move")
	}
}
