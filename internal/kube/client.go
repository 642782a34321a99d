// Package kube is a typed, uncached client for this project's custom resources.
// It leaves out the built-in kinds, which would double the agent's memory.
package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"volume-mover/internal/api"
)

// Client has a part for each kind.
type Client struct {
	REST      rest.Interface
	Moves     *gentype.ClientWithList[*api.VolumeMove, *api.VolumeMoveList]
	Transfers *gentype.ClientWithList[*api.Transfer, *api.TransferList]
	Agents    *gentype.ClientWithList[*api.MoverAgent, *api.MoverAgentList]
	Surveys   *gentype.ClientWithList[*api.Survey, *api.SurveyList]
	Drains    *gentype.ClientWithList[*api.NodeDrain, *api.NodeDrainList]
	Sets      *gentype.ClientWithList[*api.MoveSet, *api.MoveSetList]
	Guards    *gentype.ClientWithList[*api.NodeGuard, *api.NodeGuardList]
	Kept      *gentype.ClientWithList[*api.KeptDirectory, *api.KeptDirectoryList]
}

// New makes a client.
func New(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme)
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.GroupVersion = &api.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{
		REST:      client,
		Moves:     forKind[api.VolumeMove, api.VolumeMoveList](client, "volumemoves"),
		Transfers: forKind[api.Transfer, api.TransferList](client, "transfers"),
		Agents:    forKind[api.MoverAgent, api.MoverAgentList](client, "moveragents"),
		Surveys:   forKind[api.Survey, api.SurveyList](client, "surveys"),
		Drains:    forKind[api.NodeDrain, api.NodeDrainList](client, "nodedrains"),
		Sets:      forKind[api.MoveSet, api.MoveSetList](client, "movesets"),
		Guards:    forKind[api.NodeGuard, api.NodeGuardList](client, "nodeguards"),
		Kept:      forKind[api.KeptDirectory, api.KeptDirectoryList](client, "keptdirectories"),
	}, nil
}

type object[T any] interface {
	*T
	runtime.Object
	metav1.Object
}

type list[L any] interface {
	*L
	runtime.Object
}

func forKind[T, L any, PT object[T], PL list[L]](c rest.Interface, resource string) *gentype.ClientWithList[PT, PL] {
	newObject := func() PT { return new(T) }
	newList := func() PL { return new(L) }
	return gentype.NewClientWithList(resource, c, metav1.ParameterCodec, "", newObject, newList)
}
