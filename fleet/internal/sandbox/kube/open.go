// Package kube runs each sandbox as a pod, in one namespace of a Kubernetes cluster.
//
// It uses client-go's REST client and its informer, and never its clientset: every
// command of ov, and every runner, would pay to initialize all of the API's groups.
package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/overstory-swarm/overstory/fleet/internal/sandbox"
	"github.com/overstory-swarm/overstory/fleet/swarm"
)

// callLimit bounds one request. The API server gives up on any after a minute.
const callLimit = 30 * time.Second

// A Cluster says where pods go. Its address and credentials are found as kubectl
// finds them: in KUBECONFIG or ~/.kube/config, or else in the fleet's own pod.
type Cluster struct {
	Namespace   string
	RunnerImage string // has ov on its PATH, and is the default image too
	Log         *slog.Logger
}

// A Backend runs sandboxes as pods. It keeps no state of its own: the pods' names,
// labels and annotations are the record.
type Backend struct {
	cluster    Cluster
	template   template
	api        *rest.RESTClient
	parameters runtime.ParameterCodec
	pods       *mirror
	network    atomic.Pointer[verdict]

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

var _ sandbox.Backend = (*Backend)(nil)

// Open connects to the cluster, and returns once it knows the fleet's pods.
func Open(ctx context.Context, opts sandbox.Options, cluster Cluster) (*Backend, error) {
	b := &Backend{cluster: cluster, template: newTemplate(opts, cluster.RunnerImage)}
	b.network.Store(&unchecked)
	if err := b.connect(); err != nil {
		return nil, swarm.Errorf(swarm.Invalid, "cannot find a Kubernetes cluster: %v", err).
			WithHint("run the fleet in a pod that has a service account's token, or set KUBECONFIG")
	}
	// The informer would only keep trying, and never say why.
	if err := b.ping(ctx); err != nil {
		return nil, err
	}
	b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := b.watch(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Backend) connect() error {
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("none is configured")
	} else if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.UserAgent = runtime.ContentTypeProtobuf, "overstory"
	config.QPS = -1 // the API server paces its clients itself
	b.parameters = runtime.NewParameterCodec(scheme)
	b.api, err = rest.RESTClientFor(config)
	return err
}

// request starts one about the namespace's pods.
func (b *Backend) request(verb string) *rest.Request {
	return b.api.Verb(verb).Namespace(b.cluster.Namespace).Resource("pods").Timeout(callLimit)
}

// ping fails unless the API server answers, and lets the fleet see pods. Its selector finds none, and costs no search.
func (b *Backend) ping(ctx context.Context) error {
	none := &metav1.ListOptions{FieldSelector: "metadata.name=" + b.template.name("")}
	return b.failure("list pods", b.request("GET").VersionedParams(none, b.parameters).Do(ctx).Error())
}

// Close implements [sandbox.Backend].
func (b *Backend) Close() error {
	b.cancel()
	b.tasks.Wait()
	return nil
}

// failure explains an error from the API server, which could not do what. It keeps nil.
func (b *Backend) failure(what string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w", what, err)
	}
	e := swarm.Errorf(swarm.Unavailable, "the cluster could not %s: %v", what, err)
	switch {
	case apierrors.IsInvalid(err):
		return e.WithHint("check the swarm's sandbox settings, such as sandbox.kubernetes")
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), apierrors.IsNotFound(err):
		return e.WithHint("check the namespace %s: the fleet's Role there, and what it admits", b.cluster.Namespace)
	}
	return e.WithHint("check that its API server answers, with: kubectl get --raw /readyz")
}
