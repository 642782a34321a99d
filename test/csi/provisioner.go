//go:build e2e

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/rebind"
)

type provisioner struct {
	kubernetes.Interface
	node string
}

// provision makes and deletes the volumes of one node. A new watch begins with
// all that exists, so starting over is the way to retry.
func provision(ctx context.Context, node string) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	p := provisioner{client, node}
	for {
		log.Print(p.follow(ctx))
		time.Sleep(time.Second)
	}
}

func (p provisioner) follow(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// For any newer version, the API server needs more of etcd than 3.4 can do.
	cached := metav1.ListOptions{ResourceVersion: "0"}
	claims, err := p.CoreV1().PersistentVolumeClaims("").Watch(ctx, cached)
	if err != nil {
		return err
	}
	volumes, err := p.CoreV1().PersistentVolumes().Watch(ctx, cached)
	for err == nil {
		var event watch.Event
		select {
		case event = <-claims.ResultChan():
		case event = <-volumes.ResultChan():
		}
		switch object := event.Object.(type) {
		case *corev1.PersistentVolumeClaim:
			if event.Type != watch.Deleted {
				err = p.create(ctx, object)
			}
		case *corev1.PersistentVolume:
			if event.Type != watch.Deleted {
				err = p.reclaim(ctx, object)
			}
		default:
			err = errors.New("a watch ended")
		}
	}
	return err
}

func (p provisioner) create(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	if claim.Annotations[volumehelpers.AnnStorageProvisioner] != driverName || claim.Spec.VolumeName != "" {
		return nil
	}
	class, err := p.StorageV1().StorageClasses().Get(ctx, *claim.Spec.StorageClassName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if cmp.Or(class.Parameters["node"], claim.Annotations[volumehelpers.AnnSelectedNode]) != p.node {
		return nil
	}
	name := fmt.Sprintf("%s-%s-%.8s", claim.Namespace, claim.Name, claim.UID)
	if _, err := p.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	block := *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock
	device, err := makeDisk(name, claim.Spec.Resources.Requests.Storage().Value(), block)
	if err != nil {
		return err
	}
	ref := rebind.Reservation(claim.Namespace, claim.Name)
	ref.UID = claim.UID
	source := &corev1.CSIPersistentVolumeSource{
		Driver:           driverName,
		VolumeHandle:     name,
		FSType:           "ext4",
		VolumeAttributes: map[string]string{"device": device, "home": p.node, "single": class.Parameters["single"]},
	}
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Annotations: map[string]string{volumehelpers.AnnDynamicallyProvisioned: driverName},
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: *class.ReclaimPolicy,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			Capacity:                      claim.Spec.Resources.Requests,
			ClaimRef:                      ref,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{CSI: source},
		},
	}
	if class.Parameters["shared"] != "true" {
		pv.Spec.NodeAffinity = affinityTo(p.node)
	}
	_, err = p.CoreV1().PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
	return err
}

func affinityTo(node string) *corev1.VolumeNodeAffinity {
	onNode := corev1.NodeSelectorRequirement{
		Key:      topologyKey,
		Operator: corev1.NodeSelectorOpIn,
		Values:   []string{node},
	}
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{onNode}}
	return &corev1.VolumeNodeAffinity{
		Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
	}
}

func (p provisioner) reclaim(ctx context.Context, pv *corev1.PersistentVolume) error {
	source := pv.Spec.CSI
	if source == nil || source.Driver != driverName || source.VolumeAttributes["home"] != p.node {
		return nil
	}
	released := pv.DeletionTimestamp == nil && pv.Status.Phase == corev1.VolumeReleased
	if !released || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		return nil
	}
	if err := deleteDisk(source.VolumeHandle, source.VolumeAttributes["device"]); err != nil {
		return err
	}
	return p.CoreV1().PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{})
}
