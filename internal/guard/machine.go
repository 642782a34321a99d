package guard

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/clusterapi"
	"volume-mover/internal/problem"
)

// hookOwner is the value of our hooks.
const hookOwner = "volume-mover"

// machineToHook stays the same while the Machine cannot be found.
func (s *situation) machineToHook() problem.Object {
	switch {
	case s.machine != nil:
		return s.machine.Object()
	case s.node == nil:
		return problem.Object{}
	}
	return s.guard.Status.Machine
}

// annotationsFor has our annotations of the Machine as they should be, with "" for one that it should lack.
func (s *situation) annotationsFor(now standing) map[string]string {
	wanted := map[string]string{clusterapi.PreDrainHook: "", clusterapi.PreTerminateHook: "", waitAnnotation: ""}
	if !s.machineDeleted() {
		wanted[clusterapi.PreDrainHook] = hookOwner
		wanted[clusterapi.PreTerminateHook] = hookOwner
		return wanted
	}
	if now.phase == api.GuardReleased {
		return wanted
	}
	wanted[waitAnnotation] = now.message
	wanted[clusterapi.PreTerminateHook] = hookOwner
	// Once only the pods that write to kept directories are left, it is for Cluster API to evict them.
	if now.reason != problem.KeptInUse {
		wanted[clusterapi.PreDrainHook] = s.machine.Annotations[clusterapi.PreDrainHook]
	}
	return wanted
}

// unhooked is the problem if nothing would hold the deletion of the Machine up, or nil.
func (s *situation) unhooked() *problem.Problem {
	if s.machine == nil || metav1.HasAnnotation(s.machine.ObjectMeta, clusterapi.PreTerminateHook) {
		return nil
	}
	return problem.New(problem.MachineUnreachable, s.machine.Object(),
		"Machine %s/%s does not have the hooks", s.machine.Namespace, s.machine.Name).
		WithRemedy("if that lasts, let the controller patch Machines")
}

func (o *round) tendHooks(s *situation, now standing) []write {
	if s.machine == nil {
		return nil
	}
	changes := changesTo(s.machine, s.annotationsFor(now))
	if len(changes) == 0 {
		return nil
	}
	return []write{func(ctx context.Context) error { return o.Machines.Annotate(ctx, s.machine, changes) }}
}

func changesTo(machine *clusterapi.Machine, wanted map[string]string) map[string]*string {
	changes := map[string]*string{}
	for key, value := range wanted {
		switch has, present := machine.Annotations[key]; {
		case value == "" && present:
			changes[key] = nil
		case value != has:
			changes[key] = &value
		}
	}
	return changes
}

// unhookFormer lets go of a Machine whose Node is gone, or has another by now.
func (o *round) unhookFormer(s *situation) []write {
	if s.guard.Status.Machine == s.machineToHook() {
		return nil
	}
	return o.unhook(s.guard.Status.Machine)
}

func (o *round) unhook(name problem.Object) []write {
	if o.Machines == nil || name.Name == "" {
		return nil
	}
	return []write{func(ctx context.Context) error {
		machine, err := o.Machines.Named(ctx, name)
		if machine == nil || err != nil {
			return err
		}
		none := map[string]*string{clusterapi.PreDrainHook: nil, clusterapi.PreTerminateHook: nil, waitAnnotation: nil}
		return o.Machines.Annotate(ctx, machine, none)
	}}
}
