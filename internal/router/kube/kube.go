// Package kube gives a router its workers and its records from Kubernetes. It is the only user of
// client-go. It reads objects as plain JSON, so that no API group's types need be compiled.
package kube

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
)

const (
	portName    = "http"
	callTimeout = 10 * time.Second
)

var (
	endpointSlices = schema.GroupVersionResource{Group: "discovery.k8s.io", Version: "v1", Resource: "endpointslices"}
	leases         = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
	statefulSets   = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "statefulsets"}
)

// Config names the workers. Service and Logger are required.
type Config struct {
	// Service selects the workers' pods. StatefulSet has them; default: the service's name.
	Service, StatefulSet string
	// Namespace and Kubeconfig default to those of kubectl, and in a pod to the pod's own.
	Namespace, Kubeconfig string
	Logger                *slog.Logger
}

// Cluster is safe for concurrent use.
type Cluster struct {
	config Config
	client dynamic.Interface
}

// Open makes no call.
func Open(config Config) (*Cluster, error) {
	klog.SetSlogLogger(config.Logger)
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = config.Kubeconfig
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	rest, err := loaded.ClientConfig()
	if err == nil && config.Namespace == "" {
		config.Namespace, _, err = loaded.Namespace()
	}
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is found; run the router in a pod that has its service account's token, or give --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("the cluster's settings cannot be read: %w", err)
	}
	rest.QPS, rest.UserAgent = -1, "kern-router" // the API server shares its time out by itself
	config.StatefulSet = cmp.Or(config.StatefulSet, config.Service)
	client, err := dynamic.NewForConfig(rest)
	return &Cluster{config, client}, err
}

func (c *Cluster) resource(kind schema.GroupVersionResource) dynamic.ResourceInterface {
	return c.client.Resource(kind).Namespace(c.config.Namespace)
}

// inform returns an informer that has yet to be run.
func (c *Cluster) inform(kind schema.GroupVersionResource, label string, indexers cache.Indexers) cache.SharedIndexInformer {
	selector := label + "=" + c.config.Service
	return cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			return c.resource(kind).List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return c.resource(kind).Watch(ctx, options)
		},
	}, &unstructured.Unstructured{}, 0, indexers)
}

// run returns once the informer has read everything. Until then it logs what goes wrong, and tries again.
func run(ctx context.Context, informer cache.SharedIndexInformer) error {
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return context.Cause(ctx)
	}
	return nil
}

// WatchWorkers calls changed with the pods' addresses: once before it returns, and then until ctx ends.
func (c *Cluster) WatchWorkers(ctx context.Context, changed func(map[string]*url.URL)) error {
	informer := c.inform(endpointSlices, "kubernetes.io/service-name", nil)
	var telling sync.Mutex
	tell := func(any) {
		telling.Lock()
		defer telling.Unlock()
		changed(c.addresses(informer.GetStore().List()))
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: tell, DeleteFunc: tell, UpdateFunc: func(_, now any) { tell(now) }})
	if err == nil {
		err = run(ctx, informer)
	}
	if err == nil {
		tell(nil)
	}
	return err
}

type endpointSlice struct {
	Ports []struct {
		Name string `json:"name"`
		Port int    `json:"port"`
	} `json:"ports"`
	Endpoints []struct {
		Addresses  []string `json:"addresses"`
		Conditions struct {
			Terminating bool `json:"terminating"`
		} `json:"conditions"`
		TargetRef struct {
			Name string `json:"name"`
		} `json:"targetRef"`
	} `json:"endpoints"`
}

// addresses has the pods that are not ready too: one that is draining still serves its files.
func (c *Cluster) addresses(objects []any) map[string]*url.URL {
	found, ranks := map[string]*url.URL{}, map[string]string{}
	for _, object := range objects {
		var slice endpointSlice
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.(*unstructured.Unstructured).Object, &slice)
		port := 0
		for _, each := range slice.Ports {
			if each.Name == portName || len(slice.Ports) == 1 {
				port = each.Port
			}
		}
		if len(slice.Endpoints) > 0 && (err != nil || port == 0) {
			c.config.Logger.Warn("the service has no port named "+portName, "service", c.config.Service, "error", err)
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 {
				continue
			}
			host := net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(port))
			// A name may have two addresses: of each IP family, or of a pod and of the one that replaces it.
			name, rank := cmp.Or(endpoint.TargetRef.Name, host), fmt.Sprint(endpoint.Conditions.Terminating, host)
			if found[name] == nil || rank < ranks[name] {
				found[name], ranks[name] = &url.URL{Scheme: "http", Host: host}, rank
			}
		}
	}
	return found
}

// Fate retires a pod whose ordinal is beyond the StatefulSet's replicas, unless no pod is to stay.
func (c *Cluster) Fate(ctx context.Context, pod string) (clusterapi.Fate, error) {
	ordinal, err := strconv.ParseInt(strings.TrimPrefix(pod, c.config.StatefulSet+"-"), 10, 32)
	if err != nil {
		return "", fmt.Errorf("it is no pod of %s; name the workers' StatefulSet with --kubernetes-statefulset", c.config.StatefulSet)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	scale, err := c.resource(statefulSets).Get(ctx, c.config.StatefulSet, metav1.GetOptions{}, "scale")
	if apierrors.IsNotFound(err) { // it has been uninstalled
		return clusterapi.Return, nil
	} else if err != nil {
		return "", err
	}
	if replicas, _, _ := unstructured.NestedInt64(scale.Object, "spec", "replicas"); replicas > 0 && ordinal >= replicas {
		return clusterapi.Retire, nil
	}
	return clusterapi.Return, nil
}
