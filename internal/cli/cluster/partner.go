package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// Abroad connects to the other cluster of a pair. It takes the name that the pair has for that one's context.
type Abroad func(context string) (*Client, error)

// Other is the client for the cluster of a move's partner, which may be this one. No scope limits it.
func (c *Client) Other(move *api.VolumeMove) (*Client, error) {
	if move.CrossesClusters() {
		return c.Abroad(move.Spec.Partner.Context)
	}
	return c.Unscoped(), nil
}

// Unscoped is the same client, for all namespaces.
func (c *Client) Unscoped() *Client {
	unscoped := *c
	unscoped.Scope = ""
	return &unscoped
}

// Objects reads and writes anything, live.
func (c *Client) Objects() objects.Client { return objects.Client{Client: c.live} }

// FactsOf is Facts, with the claims and pods of only one namespace.
func (c *Client) FactsOf(ctx context.Context, namespace string) (*facts.Cluster, error) {
	if err := c.checkInstalled(ctx); err != nil {
		return nil, err
	}
	cluster, err := facts.Gather(ctx, c.live, namespace)
	return cluster, missingKind(err)
}

// PartnerHere returns the move whose partner in another cluster has a name, or nil.
func (c *Client) PartnerHere(ctx context.Context, name string) (*api.VolumeMove, error) {
	found, err := c.Moves(ctx, func(move *api.VolumeMove) bool {
		return move.CrossesClusters() && move.Spec.Partner.Move == name
	})
	if len(found) != 1 {
		return nil, err
	}
	return &found[0], nil
}

// TryCreate asks whether a move could be created. An older release would drop its partner, or its window.
func (c *Client) TryCreate(ctx context.Context, move *api.VolumeMove) error {
	tried := move.DeepCopy()
	tried.ObjectMeta = metav1.ObjectMeta{GenerateName: "tried-"}
	tried, err := c.Mover.Moves.Create(ctx, tried, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err == nil && (tried.Paired() != move.Paired() || tried.Spec.CutoverWindow != move.Spec.CutoverWindow) {
		return ErrOutdated
	}
	return err
}

// Agents lists those that have described themselves.
func (c *Client) Agents(ctx context.Context) ([]api.MoverAgent, error) {
	list, err := c.Mover.Agents.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errNotInstalled
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// CheckNamespace refuses one that does not exist. Who may not read it finds out later.
func (c *Client) CheckNamespace(ctx context.Context, name string) error {
	namespace, err := c.Core.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && namespace.DeletionTimestamp != nil:
		return problem.New(problem.NamespaceNotFound, problem.Object{Kind: "Namespace", Name: name},
			"there is no namespace %s, or it is being deleted", name).
			WithRemedy("run `kubectl create namespace %s` there", name)
	case apierrors.IsForbidden(err):
		return nil
	}
	return err
}

// Pair says where the claims of a move to another name, namespace or cluster go, or come from.
type Pair struct {
	// Role is Sender or Receiver, and Partner names the other move.
	Role    string `json:"role"`
	Partner string `json:"partner,omitempty"`
	// Namespace and Context are the partner's.
	Namespace    string        `json:"namespace"`
	OtherCluster bool          `json:"otherCluster"`
	Context      string        `json:"context,omitempty"`
	Relay        bool          `json:"relay"`
	Clone        bool          `json:"clone"`
	Live         bool          `json:"live"`
	Claims       []PairedClaim `json:"claims"`
	// Pods are the partner's: those that restart, in a plan, and those that run, in a result.
	Pods []string `json:"pods,omitempty"`
	// Next is what is left for the user to do.
	Next []string `json:"next,omitempty"`
}

// PairedClaim has the sender's name for a claim, and the receiver's.
type PairedClaim struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// PairOf is nil for a move that is no half of one.
func PairOf(move *api.VolumeMove) *Pair {
	if !move.Paired() {
		return nil
	}
	partner := move.Spec.Partner
	pair := &Pair{
		Role: "Sender", Partner: partner.Move, Namespace: partner.Namespace,
		OtherCluster: partner.OtherCluster, Context: partner.Context, Relay: move.Spec.Link.Remote.Relay != "",
		Clone: partner.Clone, Live: partner.Live,
	}
	for _, claim := range partner.Claims {
		names := PairedClaim{claim.Here, claim.There}
		if move.Receives() {
			pair.Role = "Receiver"
			names = PairedClaim{claim.There, claim.Here}
		}
		pair.Claims = append(pair.Claims, names)
	}
	return pair
}

// Places name the clusters of a move and of its partner as the user sees them, to append to a message.
type Places struct{ Own, Partners string }

// PlacesOf is for a move of this cluster. Both are empty unless its partner is in another.
func (c *Client) PlacesOf(move *api.VolumeMove) Places {
	if !move.CrossesClusters() {
		return Places{}
	}
	if !c.IsAbroad {
		return Places{Partners: move.Spec.Partner.Where()}
	}
	own := api.Partner{OtherCluster: true}
	if move.Spec.Partner.Context != "" { // or both have one name
		own.Context = c.Context
	}
	return Places{Own: own.Where(), Partners: " in this cluster"}
}
