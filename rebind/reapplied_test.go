package rebind

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAVolumeThatNobodyHasOrWaitsForIsTakenAsReapplied(t *testing.T) {
	r := Rebinder{OwnerUID: "owner", ParkingNamespace: "parking"}
	b := Binding{Namespace: "app", Claim: "data", ClaimUID: "claim", Volume: "v", VolumeUID: "original"}
	other := Rebinder{OwnerUID: "other", ParkingNamespace: "parking"}
	bound := Reservation("app", "data")
	bound.UID = b.ClaimUID
	toSuccessor := Reservation("app", "data")
	toSuccessor.UID = "a later claim"
	fresh := metav1.ObjectMeta{UID: "fresh"}
	locked := metav1.ObjectMeta{UID: "fresh", Annotations: map[string]string{lockAnnotation: "{}"}}

	for name, c := range map[string]struct {
		meta metav1.ObjectMeta
		ref  *corev1.ObjectReference
		want bool
	}{
		"for any claim":           {fresh, nil, true},
		"for the claim":           {fresh, Reservation("app", "data"), true},
		"on its way out":          {fresh, r.parkingRef(b), true},
		"bound":                   {fresh, bound, false},
		"bound to a later claim":  {fresh, toSuccessor, false},
		"for another claim":       {fresh, Reservation("app", "wal"), false},
		"for another namespace":   {fresh, Reservation("staging", "data"), false},
		"parked by another owner": {fresh, other.parkingRef(b), false},
		"locked":                  {locked, nil, false},
		"the original":            {metav1.ObjectMeta{UID: b.VolumeUID}, nil, false},
	} {
		pv := &corev1.PersistentVolume{ObjectMeta: c.meta, Spec: corev1.PersistentVolumeSpec{ClaimRef: c.ref}}
		if got := r.reapplied(b, pv); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
