package preflight

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

// ofDevices makes the claim's volume a device of 1Gi, and the disk a free one of its class.
func ofDevices(s *scene) {
	for i, device := range []string{"/dev/sdb", "/dev/sdc"} {
		pv := &s.Volumes[i]
		pv.Annotations = nil
		pv.Spec.StorageClassName = "disks"
		pv.Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
		pv.Spec.Capacity = storage("1Gi")
		pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: device}}
		s.Agents[i].Status.KubeletDevices = "/mapped"
	}
	s.disk().Status.Phase = corev1.VolumeAvailable
}

func ofDataVolume(s *scene) {
	s.claim().OwnerReferences = []metav1.OwnerReference{{Kind: "DataVolume", Name: "disk", Controller: new(true)}}
}

func TestWhereADeviceCanGo(t *testing.T) {
	smaller := func(s *scene) { s.disk().Spec.Capacity = storage("1023Mi") }
	expectVerdicts(t, []verdict{
		{"", "", ofDevices},
		{"", "", all(ofDevices, toPath("/dev/sdd"))},
		{problem.BlockNotEnabled, "install --block", all(ofDevices, func(s *scene) {
			s.Agents[0].Status.KubeletDevices = ""
		})},
		{problem.NoDestination, "with 1Gi or more", all(ofDevices, smaller)},
		{problem.DeviceTooSmall, "is smaller", all(ofDevices, smaller, toVolume("disk"))},
		{problem.SizeTooSmall, "cannot shrink", all(ofDevices, to(api.Storage{Size: "1Mi"}))},
		{problem.DestinationInUse, "where volume disk is", all(ofDevices, toPath("/dev/sdc"))},
		{"", "", all(ofDevices, ofDataVolume, toPath("/dev/sdd"))},
		{problem.ClaimRepopulated, "--cascade=orphan", all(ofDevices, ofDataVolume)},
		{problem.OutsideRoots, "install --root", all(ofDevices, toPath("/mnt/link"))},
	})
}

// linkedDevice gives the target a block volume whose path its agent cannot follow.
func linkedDevice(s *scene) {
	freeVolume("linked", "b", "/mnt/link")(s)
	s.lastVolume().Spec.VolumeMode = new(corev1.PersistentVolumeBlock)
}

func TestALinkThatCannotBeFollowedStopsOnlyAWriteToADeviceThatWasThereBefore(t *testing.T) {
	oldDevice := func(s *scene) {
		s.earlier().TargetPath = "/dev/sdb"
		old := &s.lastVolume().Spec
		old.VolumeMode = new(corev1.PersistentVolumeBlock)
		old.Capacity = storage("1Gi")
		old.PersistentVolumeSource = corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/dev/sdd"}}
	}
	expectVerdicts(t, []verdict{
		{problem.OutsideRoots, "volume linked", all(ofDevices, linkedDevice)},
		{problem.OutsideRoots, "volume linked", all(ofDevices, revert, oldDevice, linkedDevice)},
		{"", "a discard", all(ofDevices, discard, oldDevice, linkedDevice)},
	})

	for origin, reason := range map[api.Origin]problem.Reason{
		api.OriginProvisioner: "",
		api.OriginReadyMade:   problem.OutsideRoots,
		api.OriginOldCopy:     problem.OutsideRoots,
	} {
		t.Run("a driver's device: "+string(origin), func(t *testing.T) {
			plan, _ := check(t, all(ofDevices, linkedDevice))
			ofDriver := &plan.Volumes[0]
			ofDriver.Origin = origin
			ofDriver.TargetPath = ""
			ofDriver.To = "/mapped/new/dev/pod"
			a := answers{plan: plan}
			a.checkNewDevice(ofDriver, &api.DirectoryAnswer{Empty: true, Device: &api.Device{}})
			expectOnly(t, a.Problems, reason, "volume linked")
		})
	}
}

func TestAPlanSaysWhichDeviceItCannotLookAt(t *testing.T) {
	plan, _ := check(t, all(ofDevices, toPath("/dev/sdd")))
	expectWarning(t, plan.Warnings, `"/dev/sdd" on b is looked at only once the move has begun`)
	if plan, _ := check(t, ofDevices); len(plan.Warnings) > 0 {
		t.Errorf("a volume's device is warned of: %q", plan.Warnings)
	}
}

func TestWhatTheAgentsSeeOfDevices(t *testing.T) {
	seeing := func(change func(*sight)) func(*sight) {
		return func(s *sight) {
			s.data.Device = &api.Device{SectorBytes: 512}
			s.place.Device = &api.Device{SectorBytes: 512}
			s.place.Pin = "2"
			s.place.Bytes = s.data.Bytes
			change(s)
		}
	}
	used := func(s *sight) { s.place.Empty, s.place.Device.Holds = false, "an LVM label" }
	otherSectors := func(s *sight) { s.place.Device.SectorBytes = 4096 }
	overwriting := func(name string) change {
		return all(ofDevices, func(s *scene) { s.move.Spec.Overwrite = []string{name} })
	}
	anySectors := all(ofDevices, func(s *scene) { s.move.Spec.Overrule.SectorSize = true })
	expectSightings(t, []sighting{
		{"", "", ofDevices, seeing(nothingOdd)},
		{problem.DestinationNotEmpty, "it has an LVM label", ofDevices, seeing(used)},
		{problem.DestinationNotEmpty, "--overwrite", overwriting("another"), seeing(used)},
		{"", "", overwriting("disk"), seeing(used)},
		{problem.DeviceBusy, "is mounted", overwriting("disk"), seeing(func(s *sight) { s.place.Device.Busy = true })},
		{problem.DeviceTooSmall, "smaller", overwriting("disk"), seeing(func(s *sight) { s.place.Bytes-- })},
		{problem.SectorSizeDiffers, "of 4096 bytes", overwriting("disk"), seeing(otherSectors)},
		{"", "", anySectors, seeing(otherSectors)},
		{problem.DestinationIsSource, "onto itself", overwriting("disk"), seeing(func(s *sight) {
			s.place.Place = s.data.Place
		})},
		{problem.DeviceBusy, "a part of dm-3", ofDevices, seeing(func(s *sight) {
			s.data.Device.Holders = []string{"dm-3"}
		})},
	})
	_, warnings := checkSight(t, ofDevices, seeing(func(s *sight) { s.data.Device.Passing = true }))
	expectWarning(t, warnings, "has no serial number")
}
