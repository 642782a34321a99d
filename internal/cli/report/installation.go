package report

import (
	"cmp"
	"fmt"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/doctor"
	"volume-mover/internal/facts"
	"volume-mover/internal/install"
	"volume-mover/internal/text"
)

// InstallResult is what install prints.
type InstallResult struct {
	Namespace string   `json:"namespace"`
	Image     string   `json:"image"`
	Roots     []string `json:"roots"`
	// KubeletPods is set with --csi.
	KubeletPods string `json:"kubeletPods,omitempty"`
	// Block says that block volumes can move.
	Block bool `json:"block,omitempty"`
	// Absent lists the nodes that are not Ready, whose agents were not waited for.
	Absent []string `json:"absent,omitempty"`
	// MissingRoots are those that some agents do without.
	MissingRoots []install.MissingRoot `json:"missingRoots,omitempty"`
	// OnDrain and ClusterAPI say what waits for the data of a labelled node.
	OnDrain    bool `json:"onDrain,omitempty"`
	ClusterAPI bool `json:"clusterAPI,omitempty"`
}

func (r InstallResult) String() string {
	var details table
	details.field("Image", r.Image)
	for _, root := range r.Roots {
		details.field("Root", root)
	}
	if len(r.Roots) == 0 {
		details.field("Roots", "none found; run this again once there are volumes, or with --root")
	}
	for _, missing := range r.MissingRoots {
		why := cmp.Or(missing.Message, "give it as --root to try it again")
		details.field("Left out", fmt.Sprintf("%s on %s (%s)", missing.Root, missing.Node, why))
	}
	details.field("CSI and NFS", r.KubeletPods)
	if r.Block {
		details.field("Block volumes", "lent to the agents while they move")
	}
	details.field("Not Ready", strings.Join(r.Absent, ", "))
	var waiters []string
	if r.OnDrain {
		waiters = append(waiters, "kubectl drain")
	}
	if r.ClusterAPI {
		waiters = append(waiters, "Cluster API")
	}
	details.field("Holds up", strings.Join(waiters, ", "))
	installed := "Installed in " + r.Namespace + "\n" + details.String()
	if len(waiters) == 0 {
		return installed
	}
	return installed + "To have the data of a node leave with it:\n  kubectl label node NODE " +
		api.OnDrainLabel + "=" + api.OnDrainMove + "\n"
}

// UninstallResult is what uninstall prints with -o.
type UninstallResult struct {
	Removed bool `json:"removed"`
	// OldVolumes are the PersistentVolumes that keep old copies, and stay.
	OldVolumes []string `json:"oldVolumes"`
	// KeptCopies are what else stays, of moves that failed or were cancelled.
	KeptCopies []kept.Copy `json:"keptCopies"`
}

// Uninstall says what stays in a cluster after one.
func Uninstall(held *install.Held, removed bool) (result UninstallResult, forPeople string) {
	result = UninstallResult{Removed: removed, OldVolumes: held.OldVolumes(), KeptCopies: []kept.Copy{}}
	var old, others table
	for _, name := range result.OldVolumes {
		pv := facts.Find(held.Volumes, name)
		old.add("  "+name, pv.Labels[api.MoveLabel], facts.Directory(pv))
	}
	for i := range held.Moves {
		for _, c := range kept.By(&held.Moves[i], &held.Cluster) {
			if c.Kind != kept.OldCopy {
				result.KeptCopies = append(result.KeptCopies, c)
				others.add("  "+c.Volume, c.Move, c.Path, "on "+c.Node)
			}
		}
	}
	forPeople = "Nothing stands in the way of an uninstall.\n"
	if removed {
		forPeople = "Uninstalled. No data was deleted, and /var/lib/volume-mover stays on each node.\n"
	}
	if len(old) > 0 {
		forPeople += "These volumes keep old copies, which after an uninstall are yours to delete:\n" + old.String()
	}
	if len(others) > 0 {
		forPeople += "These copies are kept by moves that did not succeed, and after an uninstall\n" +
			"are yours to delete:\n" + others.String()
	}
	if held.HasPlaceholders() {
		forPeople += "Recent moves have left placeholder volumes, which hold no data. To delete them, " +
			text.Duration(api.PlaceholderLife) + " after an uninstall:\n" +
			"  kubectl delete pv -l " + api.PlaceholderLabel + "\n"
	}
	return result, forPeople
}

// Findings is what doctor prints.
func Findings(findings []doctor.Finding) string {
	var out strings.Builder
	for _, f := range findings {
		out.WriteString(paragraph(fmt.Sprintf("%-8s", f.Level), f.Subject+": "+f.Message))
		if f.Fix != "" {
			out.WriteString(paragraph("        Fix: ", f.Fix))
		}
	}
	return out.String()
}
