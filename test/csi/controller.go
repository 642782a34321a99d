//go:build e2e

package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// controllerService makes one node's volumes for external-provisioner.
type controllerService struct {
	csi.UnimplementedIdentityServer
	csi.UnimplementedControllerServer
	node string

	mu      sync.Mutex
	volumes map[string]*csi.Volume // by the name that was asked for
}

func (*controllerService) GetPluginInfo(
	context.Context, *csi.GetPluginInfoRequest,
) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: driverName, VendorVersion: "1"}, nil
}

func (*controllerService) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}

func (*controllerService) GetPluginCapabilities(
	context.Context, *csi.GetPluginCapabilitiesRequest,
) (*csi.GetPluginCapabilitiesResponse, error) {
	answer := &csi.GetPluginCapabilitiesResponse{}
	for _, kind := range []csi.PluginCapability_Service_Type{
		csi.PluginCapability_Service_CONTROLLER_SERVICE, csi.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS,
	} {
		service := &csi.PluginCapability_Service_{Service: &csi.PluginCapability_Service{Type: kind}}
		answer.Capabilities = append(answer.Capabilities, &csi.PluginCapability{Type: service})
	}
	return answer, nil
}

func (*controllerService) ControllerGetCapabilities(
	context.Context, *csi.ControllerGetCapabilitiesRequest,
) (*csi.ControllerGetCapabilitiesResponse, error) {
	answer := &csi.ControllerGetCapabilitiesResponse{}
	for _, kind := range []csi.ControllerServiceCapability_RPC_Type{
		csi.ControllerServiceCapability_RPC_CREATE_DELETE_VOLUME, csi.ControllerServiceCapability_RPC_GET_CAPACITY,
	} {
		call := &csi.ControllerServiceCapability_Rpc{Rpc: &csi.ControllerServiceCapability_RPC{Type: kind}}
		answer.Capabilities = append(answer.Capabilities, &csi.ControllerServiceCapability{Type: call})
	}
	return answer, nil
}

// free is what is left of the number of MiB in a file of the node, which a test writes.
func (c *controllerService) free(file string) int64 {
	text, _ := os.ReadFile(filepath.Join(diskDir, file)) // with none, there is no room
	mebibytes, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	bytes := mebibytes << 20
	for _, volume := range c.volumes {
		bytes -= volume.GetCapacityBytes()
	}
	return max(0, bytes)
}

func (c *controllerService) GetCapacity(context.Context, *csi.GetCapacityRequest) (*csi.GetCapacityResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &csi.GetCapacityResponse{AvailableCapacity: c.free("reported")}, nil
}

func (c *controllerService) CreateVolume(
	_ context.Context, request *csi.CreateVolumeRequest,
) (*csi.CreateVolumeResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if made := c.volumes[request.GetName()]; made != nil {
		return &csi.CreateVolumeResponse{Volume: made}, nil
	}
	size := request.GetCapacityRange().GetRequiredBytes()
	if size > c.free("pool") {
		return nil, status.Error(codes.ResourceExhausted, "the pool is full")
	}
	claim := request.GetParameters()
	namespace := claim["csi.storage.k8s.io/pvc/namespace"]
	name := namespace + "-" + claim["csi.storage.k8s.io/pvc/name"] + "-" + request.GetName()
	device, err := makeDisk(name, size, request.GetVolumeCapabilities()[0].GetBlock() != nil)
	if err != nil {
		return nil, err
	}
	volume := &csi.Volume{
		VolumeId: name, CapacityBytes: size, VolumeContext: map[string]string{"device": device},
		AccessibleTopology: []*csi.Topology{{Segments: map[string]string{topologyKey: c.node}}},
	}
	c.volumes[request.GetName()] = volume
	return &csi.CreateVolumeResponse{Volume: volume}, nil
}

func (c *controllerService) DeleteVolume(
	_ context.Context, request *csi.DeleteVolumeRequest,
) (*csi.DeleteVolumeResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, volume := range c.volumes {
		if volume.GetVolumeId() != request.GetVolumeId() {
			continue
		}
		if err := deleteDisk(volume.GetVolumeId(), volume.GetVolumeContext()["device"]); err != nil {
			return nil, err
		}
		delete(c.volumes, name)
	}
	return &csi.DeleteVolumeResponse{}, nil
}
