package transfer

import (
	"errors"
	"io/fs"
	"os"

	"volume-mover/internal/text"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/tree"
)

// A block device, or an image of one, is copied as a tree of one file. This has what is decided about it beforehand.

var errPeerKnowsNoDevices = fault.New(fault.Incompatible, "the destination's agent is too old for a device; upgrade it")

// locateLoan is locate, for a device that is lent.
func (a *Agent) locateLoan(path string) (tree.Location, error) {
	lender := a.config.Lender
	if lender == nil {
		return tree.Location{}, fault.New(fault.OutsideRoots,
			"%s is a block device, and the agent reaches none; run `mover-ctl install --block`", tree.Quote(path))
	}
	open := func(flags int) (*os.File, error) { return lender.Open(path, flags) }
	return tree.Location{Root: path, Dir: path, Loan: &tree.Loan{Open: open, Label: lender.Label(path)}}, nil
}

func strayDevice(location tree.Location) error {
	return fault.New(fault.OutsideRoots, "%s is a device, which an agent opens only if it is given as a --root",
		tree.Quote(location.Dir))
}

// openSource opens a directory, a device or an image, whichever is there.
func openSource(location tree.Location, order Order) (*root, error) {
	switch {
	case location.IsDevice():
		return openSourceDevice(location, order)
	case location.IsImage():
		return openRawRoot(location, order, false)
	case location.IsStrayDevice():
		return nil, strayDevice(location)
	}
	return openRoot(location, order.Mounted)
}

// openSourceDevice has a final pass wait for a filesystem that is still mounted, and may have writes in its cache.
func openSourceDevice(location tree.Location, order Order) (*root, error) {
	if order.Mode == Final {
		if err := location.CheckUnclaimed(); errors.Is(err, tree.ErrBusy) {
			return nil, fault.New(fault.Interrupted, "source: %v; the final pass begins once it is free", err)
		}
	}
	return openRawRoot(location, order, false)
}

func openRawRoot(location tree.Location, order Order, writing bool) (_ *root, err error) {
	if order.Mounted && !location.IsDevice() {
		volume, err := openVolumeOf(location)
		if err != nil {
			return nil, err
		}
		defer volume.Close()
	}
	r := &root{location: location}
	if r.Dir, err = location.OpenRaw(writing); err != nil {
		return nil, err
	}
	if err := r.describeRaw(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *root) describeRaw() (err error) {
	if r.identity, err = r.Identity(); err != nil {
		return err
	}
	if r.place, err = r.RawPlace(); err != nil {
		return err
	}
	r.shape, err = r.Shape()
	return err
}

// padTo has a raw tree read as long as the other end's, if either is a device. So the zeros
// past the end of the source are written, and compared, like all others.
func (r *root) padTo(other *tree.Shape, order Order) {
	if r.shape == nil || other == nil || order.writes() {
		return
	}
	if other.IsDevice() || order.Mode == Compare {
		r.SetLength(max(r.shape.Bytes, other.Bytes))
	} else {
		r.SetLength(r.shape.Bytes)
	}
}

// explain puts a loan that has ended, and can be made again, before the failed read that comes of it.
func (r *root) explain(err error) error {
	if r.location.Loan == nil || fault.Of(err).Reason != fault.Unreadable {
		return err
	}
	if lost := r.intact(); lost != nil {
		return lost
	}
	return err
}

// claimRaw is claim, for a source that is a device or an image.
func (a *attempt) claimRaw(r record, open *opening) (*root, error) {
	location := a.location
	switch {
	case location.IsStrayDevice():
		return nil, strayDevice(location)
	case !location.IsDevice() && !open.Shape.IsDevice():
		return nil, fault.New(fault.Unreadable,
			"the source is a file, and not a directory; a file can be copied only to a block device")
	}
	root, err := openRawRoot(location, r.Order, r.Order.writes())
	switch {
	case errors.Is(err, tree.ErrBusy):
		return nil, fault.New(fault.Busy, "destination: %v; free it, or choose another", err)
	case tree.NotRaw(err):
		return nil, fault.New(fault.Invalid, "destination: %v; name a device, or a file for its image", err)
	case errors.Is(err, fs.ErrNotExist) && !location.IsDevice():
		return a.claimNewImage(r, open)
	case err != nil:
		return nil, err
	}
	if r.Order.writes() {
		err = a.takeRaw(r, open, root)
	}
	if err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

func (a *attempt) claimNewImage(r record, open *opening) (*root, error) {
	switch {
	case !r.Order.writes():
		return nil, missingDestination(r.Order)
	case a.location.AmongDevices():
		return nil, fault.New(fault.Invalid, "there is no device %s; check its name", tree.Quote(r.Order.Dir))
	}
	if _, err := mayWrite(r, open, inspection{empty: true}); err != nil {
		return nil, err
	}
	if err := a.takeOver(a.location); err != nil {
		return nil, err
	}
	if err := a.location.CreateImage(); err != nil {
		return nil, err
	}
	return openRawRoot(a.location, r.Order, true)
}

// takeRaw makes a device or an image that is open for writing this transfer's, if it may be.
func (a *attempt) takeRaw(r record, open *opening, root *root) error {
	found := inspection{place: root.place, identity: root.identity, empty: root.shape.Bytes == 0}
	everywhere := false
	if root.IsDevice() {
		found.holds = root.Held()
		found.empty = found.holds == ""
		_, identity := root.Device()
		everywhere = identity.Worldwide != ""
	}
	if root.identity == open.Identity && (everywhere || root.place.Boot == open.Place.Boot) { // by another name
		found.place = open.Place
	}
	if expected := r.Order.ExpectedPin; expected != "" && expected != root.identity {
		return fault.New(fault.Replaced, "the destination %s names another device than it did", tree.Quote(r.Order.Dir))
	}
	if err := checkFit(r.Order, *open.Shape, *root.shape); err != nil {
		return err
	}
	fresh, err := mayWrite(r, open, found)
	if err != nil || !fresh {
		return err
	}
	return a.takeOver(a.location)
}

func checkFit(order Order, source, destination tree.Shape) error {
	name := tree.Quote(order.Dir)
	switch {
	case !destination.IsDevice():
		return nil
	case destination.Bytes < source.Bytes && !order.AllowSmaller:
		return fault.New(fault.TooSmall, "the destination %s has %s, which is %s less than the source; "+
			"choose a larger device", name, text.Bytes(destination.Bytes), text.Bytes(source.Bytes-destination.Bytes))
	case source.IsDevice() && source.SectorBytes != destination.SectorBytes && !order.AllowOtherSectorSize:
		return fault.New(fault.SectorSize,
			"the destination %s has sectors of %d bytes and the source of %d, which can make the data unreadable; "+
				"choose another device, or accept that with --allow-other-sector-size",
			name, destination.SectorBytes, source.SectorBytes)
	}
	return nil
}
