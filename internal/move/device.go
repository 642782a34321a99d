package move

import (
	"context"
	"fmt"

	"volume-mover/internal/api"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/scope"
)

// setDevice adds to an order what is particular to a block claim.
func setDevice(spec *api.TransferSpec, v scope.Volume) {
	if !v.Block {
		return
	}
	spec.AllowSmaller = v.OldCopyBytes > 0
	spec.AllowOtherSectorSize = spec.AllowSmaller || v.Move.Spec.Overrule.SectorSize
	spec.Track = spec.Track && !v.SourceShared // a tracker sees only its own node's writes
}

// pinDevice has a device written only if it is the one that has passed the gate, whatever has its name by then.
func pinDevice(to *api.Endpoint, v scope.Volume) {
	if !v.Block {
		return
	}
	to.ExpectedPin = v.PinOfCopy()
	if v.MayHoldData() {
		to.Pin = v.PinOfCopy()
	}
}

// keepsTracking reports whether an order should stay as it is while a CSI device passes
// from the workload's pod to ours. A pause would end the tracker, and all would be read again.
func keepsTracking(v scope.Volume, t *api.Transfer) bool {
	return v.Block && t != nil && !t.Spec.Final && v.Result != nil && v.Result.Tracked
}

// eraseOldDevice journals who has seen to it. A device whose volume has gone is not touched: it may be another's.
func eraseOldDevice(ctx context.Context, v scope.Volume, d doomed) error {
	switch {
	case d.reclaimed() && v.DeletedBy == api.DeleterProvisioner:
		return destroy.Volume(ctx, v, d.request, d.Volume)
	case d.reclaimed():
		v.DeletedBy = api.DeleterProvisioner
	case v.DeletedBy != "":
		return nil
	case d.Volume == nil || d.source == nil || v.SourcePath == "":
		v.DeletedBy = api.DeleterNobody
	default:
		device := api.Endpoint{Node: d.source.Name, Path: v.SourcePath, Block: true, Pin: v.SourcePin}
		if err := destroy.Directory(ctx, v, d.request, api.Source, device); err != nil {
			return err
		}
		v.DeletedBy = api.DeleterAgent
	}
	return scope.ErrJournalFirst
}

// describeOldDevice says whether it was wiped, and by whom.
func describeOldDevice(m *api.VolumeMove, v *api.MovedVolume) string {
	switch v.DeletedBy {
	case api.DeleterAgent:
		return fmt.Sprintf("the agent on %s wiped %s, which now reads as zeros", m.Status.SourceNode, v.Source())
	case api.DeleterProvisioner:
		return fmt.Sprintf("volume %s was deleted by its provisioner; volume-mover did not wipe its device, "+
			"and the provisioner may not have", v.OldVolume)
	}
	return fmt.Sprintf("nobody wiped %s of %s, which still has the old data", v.Source(), m.Status.SourceNode)
}
