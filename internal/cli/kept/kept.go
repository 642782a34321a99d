// Package kept says what data a move that has ended still keeps, which a cleanup would delete. It is pure.
package kept

import (
	"encoding/json"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/oldcopy"
)

// Kind says why a copy is there.
type Kind string

// The kinds.
const (
	// OldCopy is the source of a claim that has moved.
	OldCopy Kind = "OldCopy"
	// TargetCopy is what was sent of a claim that has not, or that was deleted when it had.
	TargetCopy Kind = "TargetCopy"
	// Source is that of a claim that was deleted before it had moved, and whose volume had the policy Delete.
	Source Kind = "Source"
)

// Copy is some of a claim's data. It has a Path, a Volume or both.
type Copy struct {
	Kind   Kind   `json:"kind"`
	Move   string `json:"move"`
	Claim  string `json:"claim"`
	Node   string `json:"node"`
	Path   string `json:"path,omitempty"`
	Volume string `json:"volume,omitempty"`
}

// Name is the directory, or else the volume, for a message.
func (c Copy) Name() string {
	if c.Path == "" {
		return "volume " + c.Volume
	}
	return strconv.Quote(c.Path)
}

// By lists what a move keeps. It needs the cluster's moves, and the claims of the move's namespace.
func By(move *api.VolumeMove, cluster *facts.Cluster) (copies []Copy) {
	if !move.KeepsOldCopy() && !move.KeepsCopies() {
		return nil
	}
	for i := range move.Status.Volumes {
		v := &move.Status.Volumes[i]
		source := Copy{OldCopy, move.Name, v.Claim, move.Status.SourceNode, v.SourcePath, v.Volume}
		target := Copy{TargetCopy, move.Name, v.Claim, move.Spec.TargetNode, v.TargetPath, v.NewVolume}
		claim := oldcopy.Heir(cluster, move, v)
		abandoned := move.Status.Abort != nil && (claim == nil || claim.DeletionTimestamp != nil) && !wasRetained(v)
		abandoned = abandoned && v.Held() && (!move.Sends() || !moved(move, v))
		if moved(move, v) {
			if v.ReusedBy == "" && v.OldCopy != api.OldCopyInUse && v.OldCopy != api.OldCopyGone {
				copies = append(copies, source)
			}
			if abandoned {
				copies = append(copies, target)
			}
			continue
		}
		made := v.TargetPath != "" || v.NewVolume != ""
		if v.Arrives() && !v.TargetOccupied && v.Origin != api.OriginOldCopy && made {
			copies = append(copies, target)
		}
		if abandoned {
			source.Kind = Source
			copies = append(copies, source)
		}
	}
	return copies
}

// MovedClaims names those of which a move has left an old copy, in order. A revert takes these back.
func MovedClaims(move *api.VolumeMove) (claims []string) {
	for i := range move.Status.Volumes {
		if v := &move.Status.Volumes[i]; moved(move, v) && v.Leaves() {
			claims = append(claims, v.Claim)
		}
	}
	slices.Sort(claims)
	return claims
}

// moved holds for all claims of a move that has succeeded, even if its release stored no state.
func moved(move *api.VolumeMove, v *api.MovedVolume) bool {
	rebound := move.Status.Phase == api.Succeeded || move.Status.Step == api.StepRestart
	return rebound || move.Status.Phase == api.Failed && v.OldCopy != ""
}

// wasRetained is false if the journal cannot be read: a warning too many does less harm than one too few.
func wasRetained(v *api.MovedVolume) bool {
	var before corev1.PersistentVolume
	err := json.Unmarshal(v.VolumeBefore.Raw, &before)
	return err == nil && before.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete
}
