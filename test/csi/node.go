//go:build e2e

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

type nodeService struct {
	csi.UnimplementedNodeServer
	name string
}

func (n nodeService) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	topology := &csi.Topology{Segments: map[string]string{topologyKey: n.name}}
	return &csi.NodeGetInfoResponse{NodeId: n.name, AccessibleTopology: topology}, nil
}

func (nodeService) NodeGetCapabilities(
	context.Context, *csi.NodeGetCapabilitiesRequest,
) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (nodeService) NodePublishVolume(
	_ context.Context, request *csi.NodePublishVolumeRequest,
) (*csi.NodePublishVolumeResponse, error) {
	target := request.GetTargetPath()
	device := request.GetVolumeContext()["device"]
	var at unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, target, 0, 0, &at) == nil && at.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return &csi.NodePublishVolumeResponse{}, nil
	}
	if !attachedTo(device, request.GetVolumeId()) {
		return nil, status.Error(codes.NotFound, "the volume has lost its loop device")
	}
	if request.GetVolumeContext()["single"] == "true" && busy(device) {
		return nil, status.Error(codes.FailedPrecondition, "the volume is mounted elsewhere")
	}
	if request.GetVolumeCapability().GetBlock() != nil {
		if err := os.WriteFile(target, nil, 0o600); err != nil {
			return nil, err
		}
		return &csi.NodePublishVolumeResponse{}, unix.Mount(device, target, "", unix.MS_BIND, "")
	}
	if err := os.MkdirAll(target, 0o750); err != nil {
		return nil, err
	}
	return &csi.NodePublishVolumeResponse{}, unix.Mount(device, target, "ext4", 0, "")
}

// busy asks the kernel, which also knows of the mounts in other namespaces.
func busy(device string) bool {
	file, err := os.OpenFile(device, os.O_RDONLY|os.O_EXCL, 0)
	if err == nil {
		err = file.Close()
	}
	return err != nil
}

func (nodeService) NodeUnpublishVolume(
	_ context.Context, request *csi.NodeUnpublishVolumeRequest,
) (*csi.NodeUnpublishVolumeResponse, error) {
	target := request.GetTargetPath()
	if err := unix.Unmount(target, 0); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return nil, fmt.Errorf("unmount %s: %w", target, err)
	}
	if err := os.Remove(target); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, nil
}
