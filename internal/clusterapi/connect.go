package clusterapi

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

// callLimit is short, since all guards wait meanwhile.
const callLimit = 5 * time.Second

// Connector leads to the cluster that has the Machines.
type Connector func() (*connection, error)

type connection struct {
	rest   rest.Interface
	events objects.Client
}

func connect(config *rest.Config) (*connection, error) {
	config = rest.CopyConfig(config)
	config.Timeout = callLimit
	config.QPS = -1
	raw, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	events, err := facts.NewClient(config)
	return &connection{raw.RESTClient(), objects.Client{Client: events}}, err
}

// InCluster is for Machines that are in the cluster of their nodes.
func InCluster(config *rest.Config) Connector {
	return sync.OnceValues(func() (*connection, error) { return connect(config) })
}

// FromSecret uses the kubeconfig in a mounted Secret, and follows it when it changes.
func FromSecret(dir string) Connector {
	var last []byte
	var made *connection
	return func() (*connection, error) {
		kubeconfig, err := readKubeconfig(dir)
		if err != nil || made != nil && bytes.Equal(kubeconfig, last) {
			return made, err
		}
		config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
		if err != nil {
			return nil, err
		}
		next, err := connect(config)
		if err != nil {
			return nil, err
		}
		last = kubeconfig
		made = next
		return made, nil
	}
}

// readKubeconfig takes the Secret's only key, or the one in which Cluster API itself keeps a kubeconfig.
func readKubeconfig(dir string) ([]byte, error) {
	keys, err := filepath.Glob(filepath.Join(dir, "[^.]*"))
	switch {
	case err != nil:
		return nil, err
	case len(keys) == 0:
		return nil, errors.New("the Secret with the management cluster's kubeconfig is missing from mover-system")
	case len(keys) == 1:
		return os.ReadFile(keys[0])
	}
	return os.ReadFile(filepath.Join(dir, "value"))
}
