package cluster

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/lent-inference/lent/internal/jobtest"
)

// loggedFor returns the bytes of all raft entries of a cluster that has run one job, and those of the largest.
func loggedFor(t *testing.T, ring jobtest.Ring) (total, largest int) {
	c := newCluster(t, 1, nil)
	c.status(c.Wait(c.ctx, c.submit(ring), nil))
	path := filepath.Join(c.nodes[0].folder.at(raftFolder), logFile)
	c.stop(0)
	store := get(raftboltdb.NewBoltStore(path))
	defer func() { jobtest.Must(t, store.Close()) }()
	for index := get(store.FirstIndex()); index <= get(store.LastIndex()); index++ {
		var entry raft.Log
		jobtest.Must(t, store.GetLog(index, &entry))
		total, largest = total+len(entry.Data), max(largest, len(entry.Data))
	}
	return total, largest
}

func TestTheRaftLogDoesNotGrowWithTheJob(t *testing.T) {
	var total, largest [2]int
	t.Run("sizes", func(t *testing.T) {
		for i, ring := range []jobtest.Ring{{Cells: 1024, Width: 1, Rounds: 3}, {Cells: 10240, Width: 100, Rounds: 3}} {
			t.Run("", func(t *testing.T) { total[i], largest[i] = loggedFor(t, ring) })
		}
	})
	// Larger numbers take a few more digits.
	if total[0] == 0 || total[1] > total[0]*3/2 || largest[1] > 64<<10 {
		t.Errorf("a job a thousand times as large took %d bytes against %d, and %d in one entry", total[1], total[0], largest[1])
	}
}
