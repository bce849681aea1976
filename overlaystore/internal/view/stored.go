package view

import (
	"bytes"
	"context"
	"encoding/gob"
	"maps"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
)

// MarkBodies adds the bodies that the session needs, also for files that have lost their name.
func (v *View) MarkBodies(used map[bodies.Hash]bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, n := range v.nodes {
		n.MarkBodies(used)
	}
	(&layer.Layer{Bases: v.bases}).MarkBodies(used)
}

// AwaitChanges returns when every change that was under way at the call has ended.
func (v *View) AwaitChanges(ctx context.Context) error {
	// To wait for the gate would keep all writers waiting behind a slow one, so it looks for a gap first.
	for deadline := time.Now().Add(30 * time.Second); !v.gate.TryLock(); time.Sleep(time.Millisecond) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if time.Now().After(deadline) {
			v.gate.Lock()
			break
		}
	}
	v.gate.Unlock()
	return nil
}

// StoredBodies returns the bodies that a session needs, without opening its view.
func StoredBodies(m *manifest.Manifest, session uint64) ([]bodies.Hash, error) {
	used := map[bodies.Hash]bool{}
	err := EachStored(m, session, func(_ []byte, record *layer.Record) { record.MarkBodies(used) }, func(_ []byte, _ string, base *layer.Base) {
		if base.Kept {
			used[base.Hash] = true
		}
	})
	return slices.Collect(maps.Keys(used)), err
}

// StoredState returns a session's state, without opening its view.
func StoredState(m *manifest.Manifest, session uint64) (state State, err error) {
	err = m.Scan(append(keysOf(session), stateKey), func(_, value []byte) error { return gob.NewDecoder(bytes.NewReader(value)).Decode(&state) })
	return state, err
}

// EachStored visits a session's records and bases in the manifest, with their keys. The visitors
// must not use the manifest.
func EachStored(m *manifest.Manifest, session uint64,
	visitRecord func(key []byte, record *layer.Record), visitBase func(key []byte, path string, base *layer.Base),
) error {
	prefix := keysOf(session)
	return m.Scan(prefix, func(key, value []byte) (err error) {
		switch key[len(prefix)] {
		case nodeKey:
			record := new(layer.Record)
			if err = record.Decode(value); err == nil {
				visitRecord(bytes.Clone(key), record)
			}
		case baseKey:
			base := new(layer.Base)
			if err = base.Decode(value); err == nil {
				visitBase(bytes.Clone(key), string(key[len(prefix)+1:]), base)
			}
		}
		return err
	})
}
