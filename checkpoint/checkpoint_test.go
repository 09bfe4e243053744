package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/lent-inference/lent/internal/jobtest"
	"github.com/lent-inference/lent/transport"
)

var (
	nodes = []string{"a", "b", "c"}
	name  = Name{Job: 7, Kind: State, Manifest: Manifest{Epoch: 2, Round: 30}, Pack: 1}
)

// stores is three stores on one NATS server, which repeats every message.
type stores struct {
	replicas map[string]*Replicas
	client   *Replicas
	full     map[string]*atomic.Bool
	payload  []byte
}

func newStores(t *testing.T) *stores {
	credentials, clientCredentials, err := transport.Throwaway()
	jobtest.Must(t, err)
	address, claim, err := transport.ReserveLoopback()
	jobtest.Must(t, err)
	log := slog.New(slog.DiscardHandler)
	server, err := transport.StartServer(transport.ServerConfig{
		Listen: address, Advertise: address, Credentials: credentials, Log: log,
		Intercept: func(_ string, deliver func()) { deliver(); deliver() },
	})
	jobtest.Must(t, err)
	conn, err := transport.Dial([]transport.Address{address}, clientCredentials)
	jobtest.Must(t, err)
	root, service := t.TempDir(), transport.NewService(t.Context(), server.Conn)
	t.Cleanup(func() {
		conn.Close()
		service.Close()
		server.Close()
		_ = claim.Close()
	})
	s := &stores{replicas: map[string]*Replicas{}, client: ForClient(conn), full: map[string]*atomic.Bool{}, payload: make([]byte, 3*chunkSize+5)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(s.payload)
	for _, node := range nodes {
		full := new(atomic.Bool)
		store, err := OpenStore(filepath.Join(root, node), func(*os.File) error {
			if full.Load() {
				return syscall.ENOSPC
			}
			return nil
		})
		jobtest.Must(t, err)
		s.full[node], s.replicas[node] = full, Serve(service, server.Conn, Home{
			Node: node, Store: store, Log: log, Peers: func() []string { return nodes },
			Awaits: func(_ context.Context, name Name) (bool, error) { return name.Kind == Model, nil },
		})
	}
	return s
}

func (s *stores) store(node string) *Store { return s.replicas[node].home.Store }

func (s *stores) holders(name Name) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return s.store(node).verify(name) != nil }), "")
}

func (s *stores) edit(t *testing.T, node string, change func([]byte) []byte) []byte {
	stored, err := os.ReadFile(s.store(node).path(name))
	jobtest.Must(t, err)
	stored = change(stored)
	jobtest.Must(t, os.WriteFile(s.store(node).path(name), stored, 0o600))
	return stored
}

func (s *stores) wantPayload(t *testing.T, from *Replicas) {
	t.Helper()
	if got, err := from.Get(t.Context(), name, nodes); err != nil || !bytes.Equal(got, s.payload) {
		t.Fatalf("got %d bytes, %v", len(got), err)
	}
}

func TestAnyChangeToSealedBytesIsSeen(t *testing.T) {
	sealed := blobFormat.Seal("label", []byte("pay"), []byte("load"))
	if payload, err := blobFormat.Open("label", sealed); err != nil || string(payload) != "payload" {
		t.Fatal(payload, err)
	}
	if _, err := blobFormat.Open("other", sealed); !errors.Is(err, ErrCorrupt) {
		t.Error("another label:", err)
	}
	for bit := range 8 * len(sealed) {
		changed := slices.Clone(sealed)
		changed[bit/8] ^= 1 << (bit % 8)
		for _, broken := range [][]byte{changed, sealed[:bit/8]} {
			if _, err := blobFormat.Open("label", broken); err == nil {
				t.Fatalf("%q was taken", broken)
			}
		}
	}
}

func TestACorruptCopyIsPassedOverAndRepaired(t *testing.T) {
	s := newStores(t)
	jobtest.Must(t, s.replicas["a"].Put(t.Context(), name, nodes, 2, s.payload))
	for _, reader := range []*Replicas{s.replicas["a"], s.replicas["c"], s.client} {
		s.edit(t, "a", func(stored []byte) []byte { stored[chunkSize]++; return stored })
		s.wantPayload(t, reader)
		jobtest.Eventually(t, "the repair", func() bool {
			_, underWay := s.replicas["a"].repairing.Load(name)
			return !underWay && s.holders(name) == "ab"
		})
	}
	for _, node := range nodes[:2] {
		s.edit(t, node, func(stored []byte) []byte { return stored[:100] })
	}
	if _, err := s.client.Get(t.Context(), name, nodes); err == nil || !strings.Contains(err.Error(), "node b: its copy: it is corrupt; node c: it has no copy") {
		t.Fatal(err)
	}
}

func TestAMissingCopyIsMadeAgain(t *testing.T) {
	s := newStores(t)
	jobtest.Must(t, s.replicas["a"].Put(t.Context(), name, nodes, 2, s.payload))
	jobtest.Must(t, s.store("a").Remove(name.Job))
	s.wantPayload(t, s.replicas["a"])
	for _, want := range []int{1, 0} {
		if mended, err := s.replicas["c"].Mend(t.Context(), []Name{name}, Census{Nodes: nodes, Keepers: nodes, Copies: 2}); mended != want || err != nil || len(s.holders(name)) != 2 {
			t.Fatalf("mended %d, %v; held by %s", mended, err, s.holders(name))
		}
	}
}

func TestACorruptCopyDoesNotCountWhenAnotherIsGivenUp(t *testing.T) {
	s := newStores(t)
	jobtest.Must(t, s.replicas["a"].Put(t.Context(), name, nodes, 2, s.payload))
	s.edit(t, "b", func(stored []byte) []byte { return stored[:100] })
	s.store("a").Seal()
	if _, err := s.replicas["a"].Mend(t.Context(), []Name{name}, Census{Nodes: nodes, Keepers: nodes[1:], Copies: 2, Sound: true}); err != nil || s.holders(name) != "abc" {
		t.Fatalf("%v; held by %s", err, s.holders(name))
	}
	if err := s.replicas["b"].Put(t.Context(), name, nodes[:1], 1, s.payload); err == nil {
		t.Error("a sealed store took a blob")
	}
}

func TestAFullDiskIsPassedOverUntilTooFewAreLeft(t *testing.T) {
	s := newStores(t)
	s.full["a"].Store(true)
	if err := s.replicas["a"].Put(t.Context(), name, nodes, 2, s.payload); err != nil || s.holders(name) != "bc" {
		t.Fatalf("%v; held by %s", err, s.holders(name))
	}
	s.full["b"].Store(true)
	next := name
	next.Manifest.Round++
	if err := s.replicas["a"].Put(t.Context(), next, nodes, 2, []byte("small")); err == nil || !strings.Contains(err.Error(), "node b: no space left on device") {
		t.Fatal(err)
	}
	s.wantPayload(t, s.client)
}

func TestABlobOfAnUnknownVersionIsRefusedByNameAndLeftAlone(t *testing.T) {
	s := newStores(t)
	own := s.replicas["a"]
	jobtest.Must(t, own.Put(t.Context(), name, nodes, 1, s.payload))
	stored := s.edit(t, "a", func(stored []byte) []byte { return bytes.Replace(stored, []byte("blob 1"), []byte("blob 9"), 1) })
	_, readErr := own.Get(t.Context(), name, nodes)
	for _, err := range []error{readErr, own.Put(t.Context(), name, nodes[:1], 1, s.payload)} {
		if err == nil || !strings.Contains(err.Error(), "version 9 of the blob format") {
			t.Error(err)
		}
	}
	if !bytes.Equal(stored, s.edit(t, "a", slices.Clone)) {
		t.Error("the blob was changed")
	}
}

func TestAClientWritesOnlyWhatIsAwaitedAndWithinTheLimit(t *testing.T) {
	s := newStores(t)
	model := Name{Job: 7, Kind: Model}
	for name, want := range map[Name]string{model: "ab", name: ""} {
		if err := s.client.Put(t.Context(), name, nodes, 2, s.payload); err != nil || s.holders(name) != want {
			t.Errorf("%s: %v; held by %q", name, err, s.holders(name))
		}
	}
	if _, err := ask(t.Context(), s.client.conn, uploadAt("a"), chunk{Name: model, Size: MaxUpload + 1}); err == nil || !strings.Contains(err.Error(), fmt.Sprint(int64(MaxUpload))) {
		t.Error("a blob past the limit:", err)
	}
	if _, err := s.client.Get(t.Context(), Name{Job: 7, Kind: "../../identity"}, nodes); err == nil || !strings.Contains(err.Error(), "no kind of blob") {
		t.Error("a path as a kind:", err)
	}
}

func TestCollectKeepsWhatIsNeeded(t *testing.T) {
	s := newStores(t)
	old, store := Name{Job: name.Job, Kind: State}, s.store("a")
	for _, name := range []Name{old, name} {
		jobtest.Must(t, s.replicas["a"].Put(t.Context(), name, nodes, 1, nil))
	}
	jobtest.Must(t, store.write(chunk{Name: old, Size: 9, Attachment: transport.Attachment{Data: []byte("half")}}))
	jobtest.Must(t, store.Collect(name.Job, func(held Name) bool { return held == name }))
	if left, _ := os.ReadDir(store.folder(name.Job)); len(left) != 1 || s.holders(name) != "a" {
		t.Fatal("left:", left)
	}
}

func TestABlobIsSyncedBeforeItHasItsNameAndItsFolderAfter(t *testing.T) {
	var store *Store
	var synced []string
	store, err := OpenStore(t.TempDir(), func(file *os.File) error {
		if store != nil {
			_, absent := os.Stat(store.path(name))
			synced = append(synced, fmt.Sprint(filepath.Ext(file.Name()), " named=", absent == nil))
		}
		return nil
	})
	jobtest.Must(t, err)
	sealed := blobFormat.Seal(name.String(), []byte("payload"))
	jobtest.Must(t, store.write(chunk{Name: name, Size: int64(len(sealed)), Attachment: transport.Attachment{Data: sealed}}))
	if want := []string{" named=false", partialSuffix + " named=false", " named=true"}; !slices.Equal(synced, want) {
		t.Errorf("the store's folder, the file and the job's folder were synced as %q", synced)
	}
}
