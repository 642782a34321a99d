package cli

import (
	"path"
	"strings"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
)

const (
	cutoverHelp     = "manual waits for the cutover command"
	windowHelp      = "cut over only at these times, such as 'Sat 02:00-04:00 Europe/Berlin'"
	maxDowntimeHelp = "give up a cutover that takes longer, and go back to the source"
)

var cutoverModes = []string{api.CutoverAuto, api.CutoverManual}

// runFlags say how any move is carried out.
type runFlags struct {
	cutover, verify               choice
	maxDowntime, provisionTimeout timeLimit
	window                        windowFlag
	startTimeout                  timeLimit
	repin                         bool
	bwlimit                       rate
	keepFree                      percent
	overrule                      api.Overrule
	devices, dropACLs             bool
	dryRun, detach                bool
}

func (o *runFlags) addTo(flags *pflag.FlagSet) {
	o.cutover = choice{api.CutoverAuto, cutoverModes}
	o.verify = choice{api.VerifyChanged, []string{api.VerifyChanged, api.VerifyFull}}
	o.keepFree = api.DefaultKeepFree
	o.maxDowntime = timeLimit(5 * time.Minute)
	o.provisionTimeout = timeLimit(3 * time.Minute)
	o.startTimeout = timeLimit(5 * time.Minute)
	addDryRun(flags, &o.dryRun, "print the plan, and change nothing")
	flags.BoolVar(&o.detach, "detach", false, "return once it has started")
	flags.Var(&o.cutover, "cutover", cutoverHelp)
	flags.Var(&o.window, "cutover-window", windowHelp)
	flags.Var(&o.maxDowntime, "max-downtime", maxDowntimeHelp)
	flags.Var(&o.provisionTimeout, "provision-timeout", "give up if the new volume takes longer to be made")
	flags.Var(&o.startTimeout, "start-timeout",
		"how long a container may take to start; a claim that keeps its name then goes back")
	flags.BoolVar(&o.repin, "repin", false, "change the templates that name the source to name the target")
	flags.Var(&o.verify, "verify", "full reads both copies whole, during the downtime")
	flags.Var(&o.bwlimit, "bwlimit", bwlimitHelp)
	flags.Var(&o.keepFree, "keep-free", keepFreeHelp)
	flags.BoolVar(&o.devices, "devices", false, devicesHelp)
	flags.BoolVar(&o.dropACLs, "drop-acls", false, dropACLsHelp)
	flags.BoolVar(&o.overrule.DisruptionBudgets, "ignore-disruption-budgets", false,
		"delete the pods, whatever their budgets allow; this can cause an outage")
	flags.BoolVar(&o.overrule.UnknownOwners, "allow-unknown-owners", false,
		"evict an operator's pods, and leave it to replace them; this can cause an outage")
	flags.BoolVar(&o.overrule.BarePods, "evict-bare-pods", false, "evict pods that nothing will start again")
	flags.BoolVar(&o.overrule.Architecture, "allow-other-architecture", false,
		"move to a node with another kind of CPU")
	flags.BoolVar(&o.overrule.SectorSize, otherSectorSizeFlag, false, otherSectorSizeHelp)
	flags.BoolVar(&o.overrule.Rehearsal, "ignore-rehearsal", false,
		"stop pods that seem unable to come back; this can cause an outage")
}

func (o *runFlags) method() api.Method {
	return api.Method{
		Cutover: o.cutover.value, Verify: o.verify.value, Devices: o.devices, Overrule: o.overrule,
		KeepFree: int32(o.keepFree), BandwidthLimit: o.bwlimit.quantity(),
		MaxDowntime:      metav1.Duration{Duration: time.Duration(o.maxDowntime)},
		ProvisionTimeout: metav1.Duration{Duration: time.Duration(o.provisionTimeout)},
		StartTimeout:     metav1.Duration{Duration: time.Duration(o.startTimeout)},
		CutoverWindow:    string(o.window),
		Repin:            o.repin,
		DropACLs:         o.dropACLs,
	}
}

// placeFlags say where claims go.
type placeFlags struct {
	toNode, fromNode, class, volume, path string
	size                                  size
	mode                                  accessMode
}

func (o *placeFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&o.toNode, "to-node", "", "`NODE` to move to (default: the same, or else one with room)")
	flags.StringVar(&o.fromNode, "from-node", "", "`NODE` that has the data, if neither the volume nor a pod says")
	flags.StringVar(&o.class, "storage-class", "", "`CLASS` of the new volume")
	flags.Var(&o.size, "size", "size of the new claim, such as 20Gi")
	flags.Var(&o.mode, "access-mode", "access mode of the new claim: RWO, RWOP, RWX or ROX")
	flags.StringVar(&o.volume, "to-volume", "", "a ready-made, empty `PV` to move onto")
	flags.StringVar(&o.path, "to-path", "", "`DIR` on the target to move into, or a device for a block claim")
}

func (o *placeFlags) fill(spec *api.VolumeMoveSpec) (err error) {
	to := &spec.To
	for _, name := range []struct {
		typed string
		field *string
		kinds []string
	}{
		{o.toNode, &spec.TargetNode, []string{"node", "no"}},
		{o.fromNode, &spec.SourceNode, []string{"node", "no"}},
		{o.class, &to.StorageClass, []string{"storageclass", "sc"}},
		{o.volume, &to.Volume, []string{"pv", "persistentvolume"}},
	} {
		if name.typed == "" {
			continue
		}
		*name.field, err = objectName(name.typed, name.kinds...)
		if err != nil {
			return err
		}
	}
	to.Size = string(o.size)
	to.AccessMode = corev1.PersistentVolumeAccessMode(o.mode)
	if o.path != "" {
		to.Path = path.Clean(strings.TrimRight(o.path, "\r\n"))
	}
	switch {
	case to.Path != "" && !path.IsAbs(to.Path):
		return exit.Usage("--to-path %q is not an absolute path", o.path)
	case to.Volume != "" && (to.Path != "" || to.StorageClass != ""):
		return exit.Usage("--to-volume has a path and a class of its own, " +
			"so it goes with neither --to-path nor --storage-class")
	case len(spec.Claims) > 1 && (to.Volume != "" || to.Path != ""):
		return exit.Usage("--to-volume and --to-path are for one claim; " +
			"name that one, and the others of its pod will follow")
	}
	return nil
}
