package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/lent-inference/lent/factornode"
	"github.com/lent-inference/lent/transport"
)

// MaxUpload is the largest blob that a client may upload.
const MaxUpload = 4 << 30

type readRequest struct {
	Name   Name
	Offset int64
}

type listRequest struct {
	Job int64
	// Sound has each blob read, and left out unless it is sound.
	Sound bool
}

func readAt(node string) transport.Endpoint[readRequest, chunk] {
	return transport.Endpoint[readRequest, chunk](transport.APIPrefix + "blob." + node + ".read")
}

func uploadAt(node string) transport.Endpoint[chunk, struct{}] {
	return transport.Endpoint[chunk, struct{}](transport.APIPrefix + "blob." + node + ".upload")
}

func writeAt(node string) transport.Endpoint[chunk, struct{}] {
	return transport.Endpoint[chunk, struct{}]("lent.blob." + node + ".write")
}

func listAt(node string) transport.Endpoint[listRequest, []Name] {
	return transport.Endpoint[listRequest, []Name]("lent.blob." + node + ".list")
}

// Home is the node on which a store lives.
type Home struct {
	Node  string
	Store *Store
	Log   *slog.Logger
	// Peers lists the nodes from which a corrupt blob can be fetched again.
	Peers func() []string
	// Awaits tells whether a client's blob belongs to an upload that is under way. One that does not is dropped.
	Awaits func(context.Context, Name) (bool, error)
}

// Serve serves a node's store for as long as the service lasts, and returns the node's way to all stores.
func Serve(service *transport.Service, conn *transport.Conn, home Home) *Replicas {
	r := &Replicas{conn: conn, home: &home, service: service}
	readAt(home.Node).Serve(service, func(_ context.Context, request readRequest) (chunk, error) {
		if request.Offset == 0 {
			if err := home.Store.verify(request.Name); err != nil {
				return chunk{}, r.ownFault(request.Name, err)
			}
		}
		return home.Store.read(request.Name, request.Offset, chunkSize)
	})
	writeAt(home.Node).Serve(service, func(_ context.Context, c chunk) (none struct{}, err error) {
		return none, home.Store.write(c)
	})
	uploadAt(home.Node).Serve(service, func(ctx context.Context, c chunk) (none struct{}, err error) {
		if err := checkUpload(c.Size); err != nil {
			return none, err
		}
		if awaited, err := home.Awaits(ctx, c.Name); !awaited {
			return none, err
		}
		return none, home.Store.write(c)
	})
	listAt(home.Node).Serve(service, func(_ context.Context, request listRequest) ([]Name, error) {
		return slices.DeleteFunc(home.Store.List(request.Job), func(name Name) bool { return request.Sound && home.Store.verify(name) != nil }), nil
	})
	return r
}

func checkUpload(size int64) error {
	if size > MaxUpload {
		return factornode.Errorf(factornode.NoAnswer,
			"a part of the job has %d bytes, and an upload takes at most %d in one part: use a smaller --grain", size, int64(MaxUpload))
	}
	return nil
}

var errMissing = errors.New("it has no copy")

// ownFault takes the error of reading the node's own copy, and starts to repair one that is corrupt.
func (r *Replicas) ownFault(name Name, err error) error {
	if errors.Is(err, os.ErrNotExist) {
		return errMissing
	}
	if !errors.Is(err, ErrCorrupt) {
		return err
	}
	// Two nodes with corrupt copies would else ask each other without end.
	if _, underWay := r.repairing.LoadOrStore(name, true); !underWay {
		r.service.Go(func() {
			defer r.repairing.Delete(name)
			if err := r.copyTo(r.service.Context(), name, r.home.Peers(), []string{r.home.Node}, 1); err != nil {
				r.home.Log.Error("a corrupt blob could not be repaired", "blob", name.String(), "error", err)
				return
			}
			r.home.Log.Warn("repaired a corrupt blob", "blob", name.String())
		})
	}
	return fmt.Errorf("its copy: %w", ErrCorrupt)
}

// Scrub reads each of the node's own blobs, and starts to repair those that are corrupt. It rests
// most of the time, to leave the disk to jobs.
func (r *Replicas) Scrub(ctx context.Context) {
	const restsPerRead = 9
	jobs, _ := r.home.Store.Jobs()
	for _, job := range jobs {
		for _, name := range r.home.Store.List(job) {
			began := time.Now()
			// A blob that is missing has been collected meanwhile.
			_ = r.ownFault(name, r.home.Store.verify(name))
			if transport.Sleep(ctx, restsPerRead*time.Since(began)) != nil {
				return
			}
		}
	}
}
