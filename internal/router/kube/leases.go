package kube

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/router/fleet"
)

// A record is a Lease named SERVICE-PLACE, which never expires. Its holder is the worker's ID.
const (
	serviceLabel = "kern-kernel/service"

	versionNote = "kern-kernel/version"
	sandboxNote = "kern-kernel/sandbox" // USER/NAME
	workerNote  = "kern-kernel/worker"
	// writeNote is random, since a write that changes nothing would leave the resourceVersion as it was.
	writeNote = "kern-kernel/write"

	version  = "1"
	byHolder = "holder"
)

// Leases are [fleet.Records].
type Leases struct {
	*Cluster
	cache cache.Indexer
	names sync.Map // of the workers, by ID
}

// cached is all that the cache keeps of a Lease.
type cached struct {
	metav1.ObjectMeta
	record fleet.Record
}

// WatchLeases returns once it has read them all. Its cache follows them until ctx ends.
func (c *Cluster) WatchLeases(ctx context.Context) (*Leases, error) {
	informer := c.inform(leases, serviceLabel, cache.Indexers{byHolder: func(object any) ([]string, error) {
		return []string{object.(*cached).record.Holder.ID}, nil
	}})
	l := &Leases{Cluster: c, cache: informer.GetIndexer()}
	err := informer.SetTransform(func(object any) (any, error) {
		lease, ok := object.(*unstructured.Unstructured)
		if !ok {
			return object, nil
		}
		meta := metav1.ObjectMeta{Namespace: c.config.Namespace, Name: lease.GetName(), ResourceVersion: lease.GetResourceVersion()}
		record := recordOf(lease)
		l.names.Store(record.Holder.ID, record.Holder.Name)
		return &cached{meta, record}, nil
	})
	if err == nil {
		err = run(ctx, informer)
	}
	return l, err
}

func recordOf(lease *unstructured.Unstructured) (record fleet.Record) {
	notes := lease.GetAnnotations()
	record.Key.Owner, record.Key.Name, _ = strings.Cut(notes[sandboxNote], "/")
	record.Holder.ID, _, _ = unstructured.NestedString(lease.Object, "spec", "holderIdentity")
	record.Holder.Name, record.Version = notes[workerNote], lease.GetResourceVersion()
	return record
}

func (l *Leases) nameOf(place string) string { return l.config.Service + "-" + place }

// Get reads from the API server.
func (l *Leases) Get(ctx context.Context, place string) (fleet.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lease, err := l.resource(leases).Get(ctx, l.nameOf(place), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return fleet.Record{}, nil
	case err != nil:
		return fleet.Record{}, err
	case lease.GetAnnotations()[versionNote] != version:
		return fleet.Record{}, fmt.Errorf("the Lease %s is not of version %s", lease.GetName(), version)
	}
	return recordOf(lease), nil
}

// Put creates or replaces a Lease.
func (l *Leases) Put(ctx context.Context, key clusterapi.Key, old fleet.Record, holder clusterapi.Peer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lease := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": leases.GroupVersion().String(), "kind": "Lease", "spec": map[string]any{"holderIdentity": holder.ID},
	}}
	lease.SetName(l.nameOf(key.Place()))
	lease.SetLabels(map[string]string{serviceLabel: l.config.Service})
	lease.SetAnnotations(map[string]string{
		versionNote: version, sandboxNote: key.Owner + "/" + key.Name, workerNote: holder.Name, writeNote: rand.Text(),
	})
	if old.Version == "" {
		_, err = l.resource(leases).Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease.SetResourceVersion(old.Version)
		_, err = l.resource(leases).Update(ctx, lease, metav1.UpdateOptions{})
	}
	return changed(err)
}

// Delete removes a Lease.
func (l *Leases) Delete(ctx context.Context, old fleet.Record) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &old.Version}}
	return changed(l.resource(leases).Delete(ctx, l.nameOf(old.Key.Place()), options))
}

func changed(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return fleet.ErrChanged
	}
	return err
}

// Guess reads from the cache, as do the next two.
func (l *Leases) Guess(place string) string {
	if object, found, _ := l.cache.GetByKey(l.config.Namespace + "/" + l.nameOf(place)); found {
		return object.(*cached).record.Holder.ID
	}
	return ""
}

// Holders lists the workers that have a Lease.
func (l *Leases) Holders() (holders []clusterapi.Peer) {
	for _, id := range l.cache.ListIndexFuncValues(byHolder) {
		if name, known := l.names.Load(id); known {
			holders = append(holders, clusterapi.Peer{ID: id, Name: name.(string)})
		}
	}
	return holders
}

// HeldBy lists the names that a worker has Leases for.
func (l *Leases) HeldBy(id string) (keys []clusterapi.Key) {
	objects, _ := l.cache.ByIndex(byHolder, id) // the index exists
	for _, object := range objects {
		keys = append(keys, object.(*cached).record.Key)
	}
	return keys
}
