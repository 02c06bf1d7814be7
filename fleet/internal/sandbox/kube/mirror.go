package kube

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// A mirror is the fleet's pods as the API server last told of them. One watch feeds
// it, however many there are.
type mirror struct {
	mu        sync.Mutex
	pods      map[string]*corev1.Pod // by name
	followers map[string]map[follower]bool
}

// A follower holds the last news of a pod that it has not yet read: nil if that was its deletion.
type follower chan *corev1.Pod

// watch fills the mirror, and keeps it true until Close.
func (b *Backend) watch(ctx context.Context) error {
	m := &mirror{pods: map[string]*corev1.Pod{}, followers: map[string]map[follower]bool{}}
	b.pods = m
	keep := func(object any) { pod := object.(*corev1.Pod); m.tell(pod.Name, pod) }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &corev1.Pod{},
		ListerWatcher: cache.NewFilteredListWatchFromClient(b.api, "pods", b.cluster.Namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = fleetLabel + "=" + b.template.opts.FleetID
		}),
		Transform: trim,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    keep,
			UpdateFunc: func(_, object any) { keep(object) },
			DeleteFunc: func(object any) {
				if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
					m.tell(name.Name, nil)
				}
			},
		},
	})
	b.tasks.Go(func() { informer.RunWithContext(logr.NewContextWithSlogLogger(b.ctx, b.cluster.Log)) })

	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	select {
	case <-informer.HasSyncedChecker().Done():
		return nil
	case <-ctx.Done():
		return b.failure("watch pods", ctx.Err())
	}
}

// trim drops what nothing here reads, which is most of a pod.
func trim(object any) (any, error) {
	if pod, ok := object.(*corev1.Pod); ok {
		pod.ManagedFields = nil
		pod.Spec = corev1.PodSpec{ActiveDeadlineSeconds: pod.Spec.ActiveDeadlineSeconds, Containers: []corev1.Container{{Image: pod.Spec.Containers[0].Image}}}
	}
	return object, nil
}

func (m *mirror) tell(name string, pod *corev1.Pod) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pods[name] = pod; pod == nil {
		delete(m.pods, name)
	}
	for f := range m.followers[name] {
		select {
		case <-f:
		default:
		}
		f <- pod
	}
}

// get returns a pod, which must not be changed, or nil.
func (m *mirror) get(name string) *corev1.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pods[name]
}

// sandboxes returns the ids of a swarm's, or with "" of all.
func (m *mirror) sandboxes(swarmID string) (ids []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, pod := range m.pods {
		if of := pod.Annotations[swarmNote]; of != "" && (of == swarmID || swarmID == "") {
			ids = append(ids, pod.Labels[sandboxLabel])
		}
	}
	return ids
}

// follow returns news of a pod, which need not exist yet, from now until stop is called.
func (m *mirror) follow(name string) (news follower, stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.followers[name] == nil {
		m.followers[name] = map[follower]bool{}
	}
	news = make(follower, 1)
	m.followers[name][news] = true
	return news, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if delete(m.followers[name], news); len(m.followers[name]) == 0 {
			delete(m.followers, name)
		}
	}
}

func (f follower) next(ctx context.Context) (*corev1.Pod, error) {
	select {
	case pod := <-f:
		return pod, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
