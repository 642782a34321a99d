package preflight

import (
	"volume-mover/internal/api"
	"volume-mover/internal/gate"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

func (c *checker) warnOfUnseenDevice(v *Volume) {
	if v.TargetPath != "" {
		c.Warn("%s is looked at only once the move has begun, so no plan says what is on it",
			gate.Place{Node: c.target.Name, Dir: v.TargetPath})
	}
}

// checkSourceDevice is checkData, for a block claim.
func (a *answers) checkSourceDevice(v *Volume) {
	node := a.plan.Source.Node
	switch answer := a.source.Directory(v.Claim); {
	case v.Data(a.source) != nil:
		a.warnOfPassingPin(gate.Place{Node: node, Dir: v.From}, answer)
		if !a.plan.users.Move.StopsNothing() {
			a.Refuse(gate.Held(gate.Place{Node: node, Dir: v.From}, answer))
		}
	case v.SourceMount != "":
		a.Warn("no pod has claim %s mapped, so it is copied only at the cutover", v.Claim)
	case answer == nil:
	case answer.Error != "":
		a.Refuse(problem.New(problem.SourceUnreadable, a.claim(v),
			"the device of claim %s on %s cannot be read: %s", v.Claim, node, answer.Error))
	default:
		a.Refuse(problem.New(problem.SourceMissing, a.claim(v),
			"claim %s has no device %q on %s", v.Claim, v.From, node).WithRemedy("attach it"))
	}
}

func (a *answers) warnOfPassingPin(place gate.Place, seen *api.DirectoryAnswer) {
	if seen.Device != nil && seen.Device.Passing {
		a.Warn("%s has no serial number, so it cannot be known again after a reboot, "+
			"which stops this move, its revert and its cleanup", place)
	}
}

// newDevice names the destination of a block claim in a message.
func (a *answers) newDevice(v *Volume) string {
	if v.TargetPath == "" {
		return "volume " + v.NewVolume
	}
	return gate.Place{Node: a.plan.Target.Node, Dir: v.TargetPath}.String()
}

// checkNewDevice is the last part of checkDestination, for a block claim.
func (a *answers) checkNewDevice(v *Volume, place *api.DirectoryAnswer) {
	name := a.newDevice(v)
	at := gate.Place{Node: a.plan.Target.Node, Dir: v.To, Form: api.FormDevice}
	a.warnOfPassingPin(at, place)
	a.Refuse(a.plan.users.UnseenAtDestination(v, place))
	switch {
	case v.OldPin != "" && place.Pin != v.OldPin:
		a.Refuse(a.oldCopyReplaced(v))
	case place.Device == nil:
		a.Refuse(problem.New(problem.DeviceMissing, a.claim(v), "claim %s cannot go to %s: there is no such device",
			v.Claim, name).WithRemedy("attach it, or choose another"))
	case place.Device.Busy:
		a.Refuse(gate.Busy(at, place))
	case !place.Empty && !v.MayHoldData():
		a.Refuse(problem.New(problem.DestinationNotEmpty, a.claim(v),
			"the destination %s is not blank: it has %s", name, place.Device.Holds).
			WithRemedy("choose another, or give up its data with --overwrite"))
	case !place.Empty && v.Overwrites:
		a.Warn("%s has %s, which will be overwritten", name, place.Device.Holds)
	}
}

// checkFit compares two devices, as far as they have been seen. Either may be nil.
func (a *answers) checkFit(v *Volume, data, place *api.DirectoryAnswer) {
	if data == nil || place == nil || data.Device == nil || place.Device == nil {
		return
	}
	name := a.newDevice(v)
	returns := v.OldCopyBytes > 0
	switch lacks := data.Bytes - place.Bytes; {
	case lacks <= 0:
	case !returns && v.Origin == api.OriginOldCopy:
		a.Refuse(problem.New(problem.DeviceTooSmall, a.claim(v),
			"the old copy of claim %s is smaller than its device, by %s", v.Claim, text.Bytes(lacks)).
			WithRemedy("choose a larger device, or delete that with `mover-ctl transfer cleanup`"))
	case !returns:
		a.Refuse(problem.New(problem.DeviceTooSmall, a.claim(v),
			"the destination %s is smaller than the device of claim %s, by %s", name, v.Claim, text.Bytes(lacks)).
			WithRemedy("choose a larger device, or give a larger --size"))
	case data.Device.UsedBeyond:
		a.Refuse(problem.New(problem.DeviceTooSmall, a.claim(v),
			"claim %s has come to use more than the %s of its old copy", v.Claim, text.Bytes(place.Bytes)).
			WithRemedy("move it to a larger device, or revert with --discard-new-writes"))
	default:
		a.Warn("claim %s goes back to a device that is smaller by %s; only zeros are left out, "+
			"but what has been grown inside it must be shrunk first", v.Claim, text.Bytes(lacks))
	}
	from, to := data.Device.SectorBytes, place.Device.SectorBytes
	switch {
	case from == to || returns:
	case a.spec.Overrule.SectorSize:
		a.Warn("claim %s goes from sectors of %d bytes to sectors of %d", v.Claim, from, to)
	default:
		a.Refuse(problem.New(problem.SectorSizeDiffers, a.claim(v),
			"the destination %s has logical sectors of %d bytes, and claim %s of %d, "+
				"which can make a partition table or a filesystem in it unreadable", name, to, v.Claim, from).
			WithRemedy("choose another device, or accept that with --allow-other-sector-size"))
	}
}
