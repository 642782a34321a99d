package volumes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// Users finds what else has its data at either end of a move. The cluster's Neighbours must have the
// pods of both nodes, or of all for a volume that is Widespread.
type Users struct {
	Cluster    *facts.Cluster
	Move       *api.VolumeMove
	SourceNode string
}

// Widespread reports whether a pod on any node could have the data of either end without a claim.
func (v *Volume) Widespread() bool {
	isNFS := func(pv *corev1.PersistentVolume) bool { return pv != nil && pv.Spec.NFS != nil }
	return v.SourceShared || v.TargetShared || isNFS(v.PV) || isNFS(v.Borrowed)
}

// OfSource refuses a claim whose data something else uses by an overlapping name.
func (u Users) OfSource(v *Volume) problem.List {
	place := u.source(v)
	return u.refuseSource(v, place, byName(u.Cluster, place))
}

// OfSourceByAlias is OfSource, for those that an agent has found to get there by a symlink or a mount.
func (u Users) OfSourceByAlias(v *Volume, aliases []string) problem.List {
	place := u.source(v)
	return u.refuseSource(v, place, byAlias(u.Cluster, place, aliases))
}

// OfDestination refuses a known destination that something else uses by an overlapping name.
func (u Users) OfDestination(v *Volume) problem.List {
	if v.Guessed() || v.nowhereToGo {
		return nil
	}
	place := u.destination(v)
	return u.refuseDestination(v, place, byName(u.Cluster, place))
}

// OfDestinationByAlias is OfDestination, for those that an agent has found to get there by a symlink or a mount.
func (u Users) OfDestinationByAlias(v *Volume, aliases []string) problem.List {
	place := u.destination(v)
	return u.refuseDestination(v, place, byAlias(u.Cluster, place, aliases))
}

// UnseenAtDestination is [gate.Unseen], for a destination that is to be written.
// A device that a driver has made for the move is no other volume's.
func (u Users) UnseenAtDestination(v *Volume, seen *api.DirectoryAnswer) *problem.Problem {
	if u.Move.Spec.DiscardNewWrites {
		return nil
	}
	place := gate.Place{Node: u.Move.Spec.TargetNode, Dir: v.TargetPath, Form: v.Form()}
	if place.Dir == "" && !v.Provisions() {
		place.Dir = v.To
	}
	return gate.Unseen(u.Cluster, place, seen)
}

func (u Users) source(v *Volume) gate.Place {
	return u.place(v.Volume, gate.Place{Node: u.SourceNode, Dir: v.SourcePath, Form: v.Form(), Shared: v.SourceShared})
}

func (u Users) destination(v *Volume) gate.Place {
	node := u.Move.Spec.TargetNode
	return u.place(v.NewVolume, gate.Place{Node: node, Dir: v.TargetPath, Form: v.Form(), Shared: v.TargetShared})
}

// place is that of the host, or else the volume's storage.
func (u Users) place(volume string, host gate.Place) gate.Place {
	if pv := facts.Find(u.Cluster.Volumes, volume); pv != nil && host.Dir == "" {
		return gate.PlaceOf(pv, host.Node, host.Shared)
	}
	return host
}

// byName is gate.Users with no aliases. It first leaves out the directories of other names, since
// to match the affinity of every volume in a cluster is slow, and a drain checks many moves.
func byName(cluster *facts.Cluster, place gate.Place) []gate.User {
	if place.Dir == "" {
		return gate.Users(cluster, place, nil)
	}
	near := *cluster
	near.Volumes = nil
	agent := facts.Find(cluster.Agents, place.Node)
	amongMounts := agent != nil && paths.Overlap(agent.Status.KubeletPods, place.Dir)
	for i := range cluster.Volumes {
		if amongMounts || paths.Overlap(facts.Directory(&cluster.Volumes[i]), place.Dir) {
			near.Volumes = append(near.Volumes, cluster.Volumes[i])
		}
	}
	return gate.Users(&near, place, nil)
}

// byAlias has only the users that byName lacks. A volume that the kubelet mounts has none: its driver's own
// mounts lead to it too.
func byAlias(cluster *facts.Cluster, place gate.Place, aliases []string) []gate.User {
	if place.Dir == "" || len(aliases) == 0 {
		return nil
	}
	named := func(user gate.User) bool { return paths.Overlap(user.Dir, place.Dir) }
	return slices.DeleteFunc(gate.Users(cluster, place, aliases), named)
}

// own reports whether a user is one of the claim's two volumes, or a transfer of this move.
func (u Users) own(v *Volume, user gate.User) bool {
	for i := range u.Move.Status.Volumes {
		if user.Object == problem.Transfer(u.Move.Status.Volumes[i].TempName) {
			return true
		}
	}
	return user.Object == problem.Volume(v.Volume) || user.Object == problem.Volume(v.NewVolume)
}

// onlyReads reports whether a user is a transfer that writes nothing at the place.
func (u Users) onlyReads(user gate.User, place gate.Place) bool {
	if user.Object.Kind != "Transfer" {
		return false
	}
	spec := facts.Find(u.Cluster.Transfers, user.Object.Name).Spec
	isDestination := spec.Destination.Path == user.Dir && (place.Shared || spec.Destination.Node == place.Node)
	return !isDestination || spec.Mode == "Compare"
}

func (u Users) refuseSource(v *Volume, place gate.Place, users []gate.User) (problems problem.List) {
	for _, user := range users {
		if user.Use < gate.Planned || u.own(v, user) || u.onlyReads(user, place) {
			continue
		}
		object := user.Object
		if user.Claim.Name != "" {
			object = user.Claim
		}
		problems.Add(problem.New(problem.SharedDirectory, object,
			"%s also uses the data of claim %s, in %s, and a move would make two copies of it", user, v.Claim, place).
			WithRemedy("%s", stopSharing(user)))
	}
	return problems
}

func stopSharing(user gate.User) string {
	switch user.Object.Kind {
	case "PersistentVolume":
		return "stop the other claim's pods, give volume " + user.Object.Name + " the reclaim policy Retain, " +
			"and only then delete that claim, to make it again at the new place after the move"
	case "Transfer":
		return "wait until it has ended, or cancel it"
	}
	return "have it use the claim in place of that path, or take that mount out of it"
}

func (u Users) refuseDestination(v *Volume, place gate.Place, users []gate.User) (problems problem.List) {
	where := place.String()
	if place.Dir == "" {
		where = "volume " + v.NewVolume
	}
	for _, user := range users {
		if u.own(v, user) {
			continue
		}
		detail := fmt.Sprintf("which %s uses", user)
		if user.Object.Kind == "PersistentVolume" {
			detail = fmt.Sprintf("where volume %s is", user.Object.Name)
		}
		problems.Add(problem.New(problem.DestinationInUse, user.Object,
			"claim %s cannot go to %s, %s", v.Claim, where, detail).WithRemedy("%s", u.goElsewhere(v, user)))
	}
	return problems
}

func (u Users) goElsewhere(v *Volume, user gate.User) string {
	switch {
	case u.Move.Spec.Reverts != "" || len(u.Move.Status.Volumes) > 0:
		return "remove that first, or start a move to another place"
	case u.Move.Spec.To.Volume != "":
		return "remove that first, or give another --to-volume"
	case user.Object.Kind == "PersistentVolume" && v.Origin == api.OriginAgent:
		return "give another --to-path, or --to-volume " + user.Object.Name
	}
	return "remove that first, or give another --to-path"
}
