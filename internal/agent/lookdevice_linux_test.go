package agent

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"volume-mover/test/harness"
)

func TestALinkThatLeavesTheRootsIsNoticedWhereverItIsInThePath(t *testing.T) {
	root := harness.Must(filepath.EvalSymlinks(t.TempDir()))(t)
	for link, target := range map[string]string{
		"disk": "/not-a-root/disk", "chain": "disk", "disks": "/not-a-root", "up": "..", "here": ".", "loop": "loop",
	} {
		if err := os.Symlink(target, filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	n := &node{options: &options{roots: []string{root}}}
	for name, want := range map[string]bool{
		"disk": true, "chain": true, "disks/wwn-1": true, "up/wwn-1": true, "here/chain": true,
		"missing": false, "here/missing": false, "loop": false,
	} {
		other := filepath.Join(root, name)
		if _, unfollowed := n.followOthers(0, []string{other}); slices.Contains(unfollowed, other) != want {
			t.Errorf("%s: the unfollowed are %q", name, unfollowed)
		}
	}
}
