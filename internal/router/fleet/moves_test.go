package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/clusterapi"
	"github.com/kern-kernel/kern-kernel/internal/testenv"
	"github.com/kern-kernel/kern-kernel/web"
)

const token = "a-token-for-tests"

// oneRecord is the Records of a single name.
type oneRecord struct {
	readOnly atomic.Bool

	mu     sync.Mutex
	record Record
}

func (r *oneRecord) now() Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record
}

func (r *oneRecord) replace(old, next Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.readOnly.Load() {
		return errors.New("the records cannot be written")
	} else if r.record != old {
		return ErrChanged
	}
	r.record = next
	return nil
}

func (r *oneRecord) Get(context.Context, string) (Record, error) { return r.now(), nil }
func (r *oneRecord) Delete(_ context.Context, old Record) error  { return r.replace(old, Record{}) }
func (r *oneRecord) Guess(string) string                         { return r.now().Holder.ID }
func (r *oneRecord) Holders() []clusterapi.Peer                  { return nil }

func (r *oneRecord) Put(_ context.Context, key clusterapi.Key, old Record, holder clusterapi.Peer) error {
	return r.replace(old, Record{key, holder, rand.Text()})
}

func (r *oneRecord) HeldBy(id string) []clusterapi.Key {
	if record := r.now(); record.Holder.ID == id {
		return []clusterapi.Key{record.Key}
	}
	return nil
}

// startWorker returns a real worker, and the count of the times that it was asked for its sandboxes.
func startWorker(t *testing.T) (*url.URL, *atomic.Int64) {
	server, err := web.New(t.Context(), web.Config{
		Token: token, StateDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		Sandbox: cellrunner.Config{Python: testenv.Python(t), Shell: cellrunner.ShellPlain, Engine: "builtin"},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	listings := new(atomic.Int64)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == clusterapi.Prefix+clusterapi.CallList {
			listings.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return &url.URL{Scheme: "http", Host: front.Listener.Addr().String()}, listings
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// A record that lagged two moves behind would name a worker that has nothing, and the name would seem free.
func TestASandboxMovesOnOnlyOnceItsRecordHasFollowed(t *testing.T) {
	ctx, records, name := t.Context(), &oneRecord{}, NameOf(clusterapi.Key{Owner: "default", Name: "box"})
	a, _ := startWorker(t)
	b, listingsOfB := startWorker(t)
	c, _ := startWorker(t)
	create, _ := http.NewRequestWithContext(ctx, http.MethodPut, a.String()+"/api/sandboxes/box?token="+token, nil)
	response, err := http.DefaultClient.Do(create)
	if err != nil || response.StatusCode != http.StatusCreated {
		t.Fatal(response, err)
	}
	response.Body.Close()

	f := New(ctx, Config{Token: func() string { return token }, Logger: slog.New(slog.DiscardHandler), Records: records})
	f.SetWorkers(map[string]*url.URL{"a": a, "b": b})
	f.Prepare(ctx)
	worker := func(i int) *Worker { return f.view.Load().all[i] }
	retire := func(w *Worker) {
		if err := f.ask(ctx, w, clusterapi.Retire); err != nil {
			t.Fatal(err)
		}
	}
	await(t, "the first record", func() bool { return records.now().Holder.Name == "a" })
	records.readOnly.Store(true)
	retire(worker(0))
	await(t, "the first move", func() bool { return worker(1).Status().Sandboxes == 1 })

	f.SetWorkers(map[string]*url.URL{"a": a, "b": b, "c": c})
	await(t, "the third worker", func() bool { return len(f.Up()) == 3 && worker(2).Status().Ready })
	retire(worker(1))
	before := listingsOfB.Load()
	await(t, "a whole try at the second move", func() bool { return listingsOfB.Load() >= before+2 })

	records.readOnly.Store(false)
	await(t, "both moves to end", func() bool { return worker(0).Status().Sandboxes+worker(1).Status().Sandboxes == 0 })
	if found, err := f.Locate(ctx, name); found == nil || found.Name != "c" {
		t.Fatalf("the sandbox is on c, and is not found there: %v", err)
	}
}
