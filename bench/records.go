package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// record is the last figures of a row.
type record struct {
	Value, Bytes float64
	Run          *split `json:",omitempty"`
	// Peers is the peers' cell of the table, and Peer the best of their values, or 0.
	Peers string
	Peer  float64
}

func (b *bench) recordsFile(suite string) string {
	return filepath.Join(b.work, fmt.Sprintf("seed%d-%s.json", b.seed, suite))
}

// records returns what is kept of a suite, by row.
func (b *bench) records(suite string) (map[string]record, error) {
	kept := map[string]record{}
	text, err := os.ReadFile(b.recordsFile(suite))
	if errors.Is(err, fs.ErrNotExist) {
		return kept, nil
	} else if err != nil {
		return kept, err
	}
	return kept, json.Unmarshal(text, &kept)
}

// keep records lent's measurement of a row. Peers are slow, so their figures stay unless they are to be run again.
func (b *bench) keep(suite string, r row, ours measurement, peers []contender) (record, error) {
	kept, err := b.records(suite)
	if err != nil {
		return record{}, err
	}
	last := kept[r.name]
	last.Value, last.Bytes, last.Run = ours.value, ours.bytes, ours.run
	if b.peers {
		last.Peers, last.Peer = measurePeers(peers, r.unit)
	}
	kept[r.name] = last
	text, err := json.MarshalIndent(kept, "", " ")
	if err != nil {
		return last, err
	}
	return last, os.WriteFile(b.recordsFile(suite), text, 0o666)
}
