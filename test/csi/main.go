//go:build e2e

// Command csi is a small CSI driver for the cluster tests, with its own
// provisioner. A volume is a file on a loop device of one node, with ext4 in it unless it is a block volume.
//
// The parameters of a StorageClass change that:
//
//	shared: "true"  Every node may mount it. That works because the nodes of a test cluster have one kernel.
//	single: "true"  Mounting fails for as long as anything else has the volume.
//	node: NAME      It is made on that node, whichever was chosen.
//
// With DRIVER in its environment it takes that name, and leaves provisioning to external-provisioner.
//
// Volumes do not outlast a restart of their node.
package main

import (
	"cmp"
	"context"
	"log"
	"net"
	"os"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

var (
	driverName  = cmp.Or(os.Getenv("DRIVER"), "loop.test.mover.storage")
	topologyKey = driverName + "/node"
	// The kubelet finds the socket here, and is told to use the same one for the driver.
	socket = "/var/lib/kubelet/plugins_registry/" + driverName + ".sock"
)

type registrar struct {
	registration.UnimplementedRegistrationServer
}

func (registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type:              registration.CSIPlugin,
		Name:              driverName,
		Endpoint:          socket,
		SupportedVersions: []string{"1.0.0"},
	}, nil
}

func (registrar) NotifyRegistrationStatus(
	_ context.Context, status *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	log.Printf("registered: %t %s", status.GetPluginRegistered(), status.GetError())
	return &registration.RegistrationStatusResponse{}, nil
}

func main() {
	node := os.Getenv("NODE")
	_ = os.Remove(socket) // from before a restart; Listen reports what matters
	listener, err := net.Listen("unix", socket)
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	registration.RegisterRegistrationServer(server, registrar{})
	csi.RegisterNodeServer(server, nodeService{name: node})
	if os.Getenv("DRIVER") == "" {
		go func() { log.Fatal(provision(context.Background(), node)) }()
	} else {
		controller := &controllerService{node: node, volumes: map[string]*csi.Volume{}}
		csi.RegisterIdentityServer(server, controller)
		csi.RegisterControllerServer(server, controller)
	}
	log.Fatal(server.Serve(listener))
}
