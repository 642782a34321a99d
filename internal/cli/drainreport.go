package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/progress"
	"volume-mover/internal/text"
)

// drainResult is what drain prints with -o.
type drainResult struct {
	Node         string           `json:"node"`
	Phase        api.Phase        `json:"phase"`
	Message      string           `json:"message,omitempty"`
	SafeToRemove bool             `json:"safeToRemove"`
	Groups       []api.DrainGroup `json:"groups"`
	Remains      []api.Remain     `json:"remains"`
}

func summariseDrain(d *api.NodeDrain) drainResult {
	s := d.Status
	return drainResult{
		d.Name, cmp.Or(s.Phase, api.Pending), s.Message, s.Phase == api.Succeeded, append([]api.DrainGroup{}, s.Groups...), append([]api.Remain{}, s.Remains...),
	}
}

func claimsIn(g api.DrainGroup) string { return g.Namespace + "/" + strings.Join(g.Claims, ",") }

func drainPlan(d *api.NodeDrain) string {
	if len(d.Status.Groups) == 0 {
		return "No claim has its volume on " + d.Name + ".\n" + whatStays(d)
	}
	rows := table{{"  CLAIMS", "SIZE", "TO"}}
	for _, g := range d.Status.Groups {
		rows.add("  "+claimsIn(g), text.Bytes(g.Bytes), cmp.Or(g.TargetNode, "(stays)"))
	}
	return fmt.Sprintf("Plan for %s, with %s at a time:\n%s%s", d.Name, text.Count(int64(d.Spec.Parallel), "move"), rows, whatStays(d))
}

func whatStays(d *api.NodeDrain) (lines string) {
	for _, g := range d.Status.Groups {
		if g.State == api.GroupBlocked || g.State == api.GroupFailed {
			lines += paragraph("Stays: ", claimsIn(g)+": "+g.Message+".")
		} else if g.State == api.GroupMoved && g.Message != "" {
			lines += paragraph("Note: ", claimsIn(g)+": "+g.Message+".")
		}
	}
	for _, remain := range d.Status.Remains {
		lines += paragraph(map[bool]string{true: "Stays: ", false: "Note: "}[remain.Live], remain.What+"; "+remain.Advice+".")
	}
	return lines
}

// showDrain prints a line for each volume of a drain that has ended.
func (a *app) showDrain(ctx context.Context, c *cluster, d *api.NodeDrain, asWished bool) error {
	var rows table
	for _, g := range d.Status.Groups {
		outcome := map[api.GroupState]string{
			api.GroupMoved: "moved to " + g.TargetNode, api.GroupStarting: "moved to " + g.TargetNode, api.GroupMoving: "is being moved by " + g.Move,
		}[g.State]
		for _, claim := range g.Claims {
			rows.add(g.Namespace+"/"+claim, cmp.Or(outcome, "is still on "+d.Name))
		}
	}
	report := rows.String()
	if d.Status.Phase != api.Cancelled {
		report += whatStays(d)
	}
	if !asWished {
		return errors.Join(errors.New(d.Status.Message), show(a, summariseDrain(d), report))
	}
	if d.Status.Phase == api.Cancelled {
		return show(a, summariseDrain(d), report+text.Safe(strings.Replace(d.Status.Message, "the", "The", 1))+".\n")
	}
	report += text.Safe(d.Status.Message) + ". Next:\n"
	if kept, err := c.oldCopiesOn(ctx, d.Name); len(kept) > 0 || err != nil {
		report += "  mover-ctl transfer cleanup --node " + d.Name + "   # deletes the old copies\n"
	}
	return show(a, summariseDrain(d), report+fmt.Sprintf("  kubectl drain %s --ignore-daemonsets\n  kubectl delete node %[1]s\n", d.Name))
}

// followDrain shows a drain until it ends, through any outage of the API server.
func (c *cluster) followDrain(ctx context.Context, d *api.NodeDrain) (*api.NodeDrain, error) {
	display := progress.New(os.Stderr)
	defer display.Close()
	planned, told := d.Spec.Cancel, map[string]api.GroupState{}
	for began := time.Now(); !d.Status.Phase.Ended(); {
		if !planned && d.Status.Phase == api.Draining {
			planned = true
			display.Print(drainPlan(d))
		}
		for _, g := range d.Status.Groups {
			if line := news(g); line != "" && told[g.Move] != g.State {
				told[g.Move] = g.State
				display.Print(text.Safe(line) + "\n")
			}
		}
		view := c.viewOfDrain(ctx, d)
		if !pause(ctx, moveEvery) {
			return nil, fmt.Errorf("detached, and the drain goes on; attach with `mover-ctl drain %s`, or add --cancel to stop it", d.Name)
		}
		switch latest, err := c.mover.Drains.Get(ctx, d.Name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err) || err == nil && latest.UID != d.UID:
			return nil, fmt.Errorf("the drain of %s was deleted, and its moves go on; see `mover-ctl transfer list`", d.Name)
		case err != nil:
			view.Note = outageNote(ctx, err)
		case latest.Status.Phase == "" && time.Since(began) > controllerPatience:
			view.Note = noController
		default:
			d = latest
		}
		display.Show(view)
	}
	return d, nil
}

func news(g api.DrainGroup) string {
	return map[api.GroupState]string{
		api.GroupMoving: fmt.Sprintf("Moving %s to %s, as %s.", claimsIn(g), g.TargetNode, g.Move),
		api.GroupMoved:  fmt.Sprintf("Moved %s.", claimsIn(g)),
		api.GroupFailed: fmt.Sprintf("Could not move %s: %s.", claimsIn(g), g.Message),
	}[g.State]
}

// viewOfDrain adds up the moves that are under way.
func (c *cluster) viewOfDrain(ctx context.Context, d *api.NodeDrain) progress.View {
	view := progress.View{Phase: string(cmp.Or(d.Status.Phase, api.Pending)), Note: d.Status.Message}
	busy := slices.DeleteFunc(slices.Clone(d.Status.Groups), func(g api.DrainGroup) bool { return !g.Busy() })
	for _, g := range busy {
		move, err := c.mover.Moves.Get(ctx, g.Move, metav1.GetOptions{})
		if view.Note = cmp.Or(view.Note, g.Message); err != nil || ended(move) {
			continue
		}
		one := viewOf(move)
		if view.Done, view.Total = view.Done+one.Done, view.Total+one.Total; len(busy) == 1 {
			view.Phase, view.Remark = one.Phase, one.Remark
		}
	}
	return view
}
