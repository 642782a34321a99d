package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
)

// holdLimit is how long a volume may take to be made and mounted.
const holdLimit = 3 * time.Minute

// ClaimEnd is a directory in a claim, as one end of a copy or a comparison.
type ClaimEnd struct {
	api.ClaimName
	// Dir is clean, and starts with a slash for the top of the volume.
	Dir string
	// Written says that it is the destination of a copy.
	Written bool
}

func (e ClaimEnd) object() problem.Object { return problem.Claim(e.Namespace, e.Name) }

// Locate finds where an agent can reach the directory. If that takes a pod which has the claim, and there is none,
// it starts one for the Transfer of that name. Call Release, even if it fails.
func (c *Client) Locate(ctx context.Context, e ClaimEnd, transfer string) (end api.Endpoint, held bool, err error) {
	for began := time.Now(); ; {
		cluster, err := c.FactsOf(ctx, e.Namespace)
		if err != nil {
			return end, held, err
		}
		end, trouble := locate(cluster, e, transfer)
		if trouble != nil || end.Path != "" {
			holder := facts.Find(cluster.Pods, holderName(e, transfer))
			return end, holder != nil && strings.Contains(end.Path, string(holder.UID)), trouble.Err()
		}
		if err := c.hold(ctx, cluster, e, transfer); err != nil {
			return end, true, err
		}
		if time.Since(began) > holdLimit {
			name := holderName(e, transfer)
			return end, true, problem.New(problem.MountTimedOut, e.object(),
				"pod %s, which was to have claim %s mounted, has not started", name, e.Name).
				WithRemedy("see `kubectl -n %s events --for pod/%s`", e.Namespace, name)
		}
		if !follow.Pause(ctx, 2*PollEvery) {
			return end, true, ctx.Err()
		}
	}
}

// workloadOf lists the pods of a claim, but for those that only hold it.
func workloadOf(cluster *facts.Cluster, e ClaimEnd) []corev1.Pod {
	holds := func(pod corev1.Pod) bool { return pod.Labels[api.HoldsForLabel] != "" }
	return slices.DeleteFunc(facts.Users(cluster.Pods, []string{e.Name}), holds)
}

// locate leaves the path empty if a pod has to bind or mount the claim first.
func locate(cluster *facts.Cluster, e ClaimEnd, transfer string) (api.Endpoint, *problem.Problem) {
	end := api.Endpoint{Claim: &e.ClaimName}
	claim := facts.Find(cluster.Claims, e.Name)
	if pods := workloadOf(cluster, e); e.Written && len(pods) > 0 {
		return end, facts.InUse(&pods[0], e.Name)
	}
	if e.Written && claim != nil && claim.Status.Phase == corev1.ClaimPending && claim.DeletionTimestamp == nil {
		return end, nil
	}
	node, trouble := preflight.NodeOf(cluster,
		&api.VolumeMove{Spec: api.VolumeMoveSpec{Namespace: e.Namespace, Claims: []string{e.Name}}})
	if trouble != nil && trouble.Reason == problem.SourceNodeUnknown {
		trouble = trouble.WithRemedy("name its directory as node://NODE/dir")
	}
	if trouble != nil {
		return end, trouble
	}
	pv := facts.Find(cluster.Volumes, claim.Spec.VolumeName)
	end.Block = facts.Block(pv)
	switch {
	case facts.Directory(pv) == "" && facts.Mount(pv) == "":
		return end, problem.New(problem.VolumeUnsupported, e.object(),
			"claim %s is neither local nor CSI, nor a filesystem on NFS, iSCSI or Fibre Channel", e.Name)
	case end.Block && e.Dir != "/":
		return end, problem.New(problem.VolumeUnsupported, e.object(),
			"claim %s is a block device, which has no directory %q", e.Name, e.Dir).WithRemedy("name the whole claim")
	case facts.Directory(pv) != "":
		end.Node = node
		end.Path = path.Join(facts.Directory(pv), e.Dir)
		return end, nil
	}
	pods := workloadOf(cluster, e)
	if holder := facts.Find(cluster.Pods, holderName(e, transfer)); holder != nil {
		pods = append(pods, *holder)
		node = holder.Spec.NodeName
	}
	return mounted(cluster, end, facts.Mounter(pods, node), path.Join(facts.Mount(pv), e.Dir))
}

func mounted(cluster *facts.Cluster, end api.Endpoint, pod *corev1.Pod, dir string) (api.Endpoint, *problem.Problem) {
	if pod == nil || !facts.HasStarted(pod) {
		return end, nil
	}
	site, unready := cluster.Site(pod.Spec.NodeName)
	if unready != nil {
		return end, unready
	}
	end.Node = site.Node
	end.Mounted = true
	end.Path = facts.MountPath(site.Agent, pod, dir)
	return end, facts.Unreached(site.Agent, api.FormOf(end.Block), "")
}

func holderName(e ClaimEnd, transfer string) string {
	return fmt.Sprintf("mover-hold-%.5x", sha256.Sum256([]byte(transfer+e.Name)))
}

// hold leaves the node to the scheduler, which binds a claim that waits for its first pod.
func (c *Client) hold(ctx context.Context, cluster *facts.Cluster, e ClaimEnd, transfer string) error {
	name := holderName(e, transfer)
	if pod := facts.Find(cluster.Pods, name); pod != nil && facts.Finished(pod) {
		return c.Objects().Remove(ctx, pod)
	} else if pod != nil {
		return nil
	}
	if len(cluster.AgentPods) == 0 {
		return problem.New(problem.AgentNotReady, problem.Object{}, "no agent runs").
			WithRemedy("run `mover-ctl doctor`")
	}
	c.remark("Starting pod %s/%s, to have claim %s mounted.", e.Namespace, name, e.Name)
	claim := facts.Find(cluster.Claims, e.Name)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.Namespace, Name: name, Labels: map[string]string{api.HoldsForLabel: transfer},
		},
		Spec: objects.Holding(&cluster.AgentPods[0].Spec, e.Name, api.FormOf(facts.BlockClaim(claim))),
	}
	if claim.Spec.VolumeName != "" {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	if container := &pod.Spec.Containers[0]; container.ImagePullPolicy == corev1.PullAlways {
		container.ImagePullPolicy = corev1.PullIfNotPresent // this namespace lacks the secrets to pull it
	}
	return client.IgnoreAlreadyExists(c.live.Create(ctx, pod))
}

// Release deletes the pod that Locate may have started, even after Ctrl-C.
func (c *Client) Release(ctx context.Context, e ClaimEnd, transfer string) error {
	ctx = context.WithoutCancel(ctx)
	pods := c.Core.CoreV1().Pods(e.Namespace)
	name := holderName(e, transfer)
	if _, err := pods.Get(ctx, name, metav1.GetOptions{}); err != nil { // then none was started, as far as can be known
		return nil
	}
	return client.IgnoreNotFound(pods.Delete(ctx, name, metav1.DeleteOptions{}))
}
