package report

import (
	"cmp"
	"fmt"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/text"
)

var rebinds = map[api.Rebind]string{
	api.RebindSwap:     "the volume is swapped, and the claim stays",
	api.RebindRecreate: "the claim is deleted, and created again with its metadata",
	api.RebindCreate:   "the claim is created",
	api.RebindLeave:    "the claim stays Lost, so that nothing starts on the old data",
	api.RebindGiveBack: "the claim keeps its volume",
}

// Plan is what --dry-run prints of a move.
func Plan(p cluster.Plan) string {
	if len(p.Volumes) == 0 {
		return ""
	}
	var out strings.Builder
	route := Route(p.SourceNode, p.TargetNode)
	kind := "move"
	if p.Pair != nil {
		route = fmt.Sprintf("from %s%s to namespace %s on %s%s",
			p.SourceNode, p.Places.Own, p.Pair.Namespace, p.TargetNode, p.Places.Partners)
		kind = kindOf(p.Pair)
	}
	fmt.Fprintf(&out, "Plan for a %s in %s, %s. Nothing has been changed.\n", kind, p.Namespace, text.Safe(route))
	for _, v := range p.Volumes {
		var details table
		details.field("Why", v.Reason)
		details.field("From", v.Source())
		arrival := *cmp.Or(v.Arrival, &v)
		details.field("To", destinationOf(arrival.VolumePlan))
		switch {
		case v.Bytes == nil:
		case v.Block:
			details.field("Data", "a block device of "+text.Bytes(*v.Bytes))
		default:
			details.field("Data", text.Count(*v.Files, "file")+", "+text.Bytes(*v.Bytes)+" used")
		}
		if arrival.FreeBytes != nil {
			details.field("Free there", text.Bytes(*arrival.FreeBytes))
		}
		details.field("Rebind", rebinds[v.Rebind])
		if v.Arrival != nil {
			details.field("New claim", describeArrival(arrival.VolumePlan))
		}
		fmt.Fprintf(&out, "Claim %s\n%s", v.Claim, details)
	}
	out.WriteString(describePods(p))
	for _, r := range p.Repins {
		fmt.Fprintf(&out, "Repin %s\n", describeRepin(r))
	}
	for _, warning := range p.Warnings {
		out.WriteString(paragraph("Warning: ", warning+"."))
	}
	return out.String()
}

func describeArrival(v api.VolumePlan) string {
	if v.Held() {
		return v.Claim + ", whose data is put aside until a cleanup"
	}
	return v.Claim
}

func describePods(p cluster.Plan) string {
	line := func(what string, pods []string) string {
		return "Pods that " + what + ": " + cmp.Or(strings.Join(pods, ", "), "none") + "\n"
	}
	if p.Pair == nil {
		return line("restart", p.Pods)
	}
	here := line("stop for good", p.Pods)
	if p.Pair.Clone {
		here = line("restart", p.Pods)
	}
	if len(p.Pair.Pods) == 0 {
		return here
	}
	return here + line("restart there", p.Pair.Pods)
}

func destinationOf(v api.VolumePlan) string {
	switch v.Origin {
	case api.OriginAgent:
		if v.Block {
			return fmt.Sprintf("the device %q, with a new volume", v.TargetPath)
		}
		return fmt.Sprintf("%q, with a new volume that offers %s", v.TargetPath, v.Size)
	case api.OriginReadyMade:
		return "the ready-made volume " + v.NewVolume
	case api.OriginOldCopy:
		return "its old copy, volume " + v.NewVolume
	case api.OriginProvisioner:
		return fmt.Sprintf("a new volume of class %s, %s requested", v.StorageClass, v.Size)
	}
	return ""
}

// Launch tells, of a move that goes ahead, what its command line does not.
func Launch(l cluster.Launch) []string {
	move := l.Move
	if l.Attached {
		return []string{"Attached to " + move.Name + ", which keeps the options that it was started with."}
	}
	verb := "Moving"
	what := Claims(move) + " " + Route(l.Plan.SourceNode, move.Spec.TargetNode)
	if move.Paired() {
		what = journey(move, l.Plan.Places)
	}
	if move.Clones() {
		verb = "Cloning"
	}
	lines := []string{fmt.Sprintf("%s %s, as %s.", verb, what, move.Name)}
	for _, v := range l.Plan.Volumes {
		if v.Reason != "" {
			lines = append(lines, fmt.Sprintf("Claim %s moves too: %s.", v.Claim, v.Reason))
		}
	}
	for _, warning := range l.Plan.Warnings {
		lines = append(lines, "Warning: "+warning+".")
	}
	return lines
}

// NothingToDo is for a move whose claims are as it asks already.
func NothingToDo(move *api.VolumeMove) string {
	storage := ""
	if move.Spec.To != (api.Storage{}) {
		storage = ", with that storage"
	}
	return fmt.Sprintf("%s is already on %s%s. Nothing to do.\n", Claims(move), move.Spec.TargetNode, storage)
}
