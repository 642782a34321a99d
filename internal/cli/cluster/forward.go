package cluster

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/tunnel"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Bridge leads, through a port-forward, to the relay of one end of a Transfer.
func (c *Client) Bridge(transfer string, side api.Side) tunnel.Dialler {
	return func(ctx context.Context) (io.ReadWriteCloser, error) {
		t, err := c.Objects().Transfer(ctx, transfer)
		if err != nil {
			return nil, err
		}
		if t == nil || t.Report(side).RelayPort == 0 {
			return nil, tunnel.ErrNotOpen
		}
		connection, err := c.forward(ctx, t.End(side).Node)
		if err != nil {
			return nil, err
		}
		stream, err := openPort(connection, t.Report(side).RelayPort)
		if err != nil {
			return nil, errors.Join(err, connection.Close())
		}
		return forwarded{stream, connection}, nil
	}
}

// CheckForwarding makes sure that a port-forward to the agent of a node opens.
func (c *Client) CheckForwarding(ctx context.Context, node string) error {
	connection, err := c.forward(ctx, node)
	if err != nil {
		return err
	}
	return connection.Close()
}

func (c *Client) forward(ctx context.Context, node string) (httpstream.Connection, error) {
	pod, err := c.agentPod(ctx, node)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	address := c.Core.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), nil)
	if err != nil {
		return nil, err
	}
	connection, _, err := spdy.NegotiateStreaming(
		upgrader, &http.Client{Transport: transport}, request, portforward.PortForwardProtocolV1Name)
	if apierrors.IsForbidden(err) {
		return nil, problem.New(problem.NotPermitted, problem.Agent(node), "%v", err).
			WithRemedy("this needs the right to create pods/portforward in namespace %s", api.Namespace)
	}
	return connection, err
}

func (c *Client) agentPod(ctx context.Context, node string) (*corev1.Pod, error) {
	pods, err := c.Core.CoreV1().Pods(api.Namespace).List(ctx,
		metav1.ListOptions{LabelSelector: api.AgentSelector, FieldSelector: facts.NodeOfPod + "=" + node})
	if err != nil {
		return nil, err
	}
	if pod := facts.Mounter(pods.Items, node); pod != nil {
		return pod, nil
	}
	return nil, problem.New(problem.AgentNotReady, problem.Agent(node), "no agent runs on %s", node)
}

// openPort leaves the stream of errors unread: a port that refuses also ends the stream of data.
func openPort(connection httpstream.Connection, port int32) (httpstream.Stream, error) {
	headers := http.Header{}
	headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	headers.Set(corev1.StreamType, corev1.StreamTypeError)
	errorStream, err := connection.CreateStream(headers)
	if err != nil {
		return nil, err
	}
	if err := errorStream.Close(); err != nil {
		return nil, err
	}
	headers.Set(corev1.StreamType, corev1.StreamTypeData)
	return connection.CreateStream(headers)
}

// forwarded is a stream that has a connection to itself.
type forwarded struct {
	httpstream.Stream
	connection httpstream.Connection
}

func (f forwarded) Close() error { return f.connection.Close() }
