package overlaystore

import (
	"context"
	"slices"
	"sync"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/view"
)

// This file says which bodies a session needs. Whatever keeps a hash beyond one operation, or one
// change to the view, must be marked here, or hold the body with Bodies.Hold.

// marks collects the bodies that are needed.
type marks struct {
	used map[bodies.Hash]bool
	// read has the stored layers whose content was marked, here or in earlier marks of one collection.
	read map[bodies.Hash]bool
}

func newMarks() marks { return marks{map[bodies.Hash]bool{}, map[bodies.Hash]bool{}} }

// next returns empty marks that pass over the layers which these have read.
func (m marks) next() marks { return marks{map[bodies.Hash]bool{}, m.read} }

// markPending marks what the session needs whatever becomes of its history.
func (s *Session) markPending(m marks) error {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.view != nil {
		s.view.MarkBodies(m.used)
		s.recorder.MarkPending(m.used)
		return s.store.markTakenBack(s.view.State().TakenBack, m)
	}
	// A collection should not cost the memory and the watches of a session that nobody is using.
	if s.storedBodies == nil {
		stored, err := view.StoredBodies(s.store.shared.Manifest, s.id)
		if err != nil {
			return err
		}
		s.storedBodies = &stored
	}
	for _, hash := range *s.storedBodies {
		m.used[hash] = true
	}
	state, err := view.StoredState(s.store.shared.Manifest, s.id)
	if err != nil {
		return err
	}
	return s.store.markTakenBack(state.TakenBack, m)
}

// lifespan says when a piece of history goes by itself.
type lifespan uint8

const (
	// permanent history goes only by an explicit command.
	permanent lifespan = iota
	// automatic history is thinned by age and by size, oldest first.
	automatic
	// undoable history may have the only copy of discarded work. It is thinned by age alone.
	undoable
)

// retained is a piece of a session's history, as a collection sees it.
type retained struct {
	lifespan lifespan
	// since is when its age counts from.
	since time.Time
	mark  func(marks) error
	// drop is called in the session's turn. It adds the removal to batch, and returns what to call once
	// that is logged; nil if the piece has gone, or has come to be needed.
	drop func(batch *manifest.Batch) (dropped func())
}

// retained lists the session's history. It does not need the session's turn.
func (s *Session) retained() []retained {
	pieces := s.retainedSteps()
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	var nextCheckpoint *historyRecord
	for _, record := range slices.Backward(s.history) {
		piece := retained{
			since: record.Time,
			mark:  func(m marks) error { return s.store.markHistory(record, m) },
			drop:  func(batch *manifest.Batch) func() { return s.dropHistory(record, batch) },
		}
		switch {
		case s.spared[record.ID] > 0:
		case record.Kind != kindCheckpoint || record.rescuesWork():
			piece.lifespan = undoable
		case record.askedFor() || nextCheckpoint == nil:
		default:
			// It stands for the session up to the next one, since a run that finds it unchanged uses it again.
			piece.lifespan, piece.since = automatic, nextCheckpoint.Time
		}
		if record.Migrated.After(piece.since) {
			piece.since = record.Migrated
		}
		if record.Kind == kindCheckpoint {
			nextCheckpoint = record
		}
		pieces = append(pieces, piece)
	}
	return pieces
}

// askedFor reports whether the user took a checkpoint. Only stagefs gives one a label.
func (r *historyRecord) askedFor() bool { return r.Name != "" || !r.Automatic && r.Label == "" }

// rescueLabel is that of a checkpoint with the later work that an undo replaced.
const rescueLabel = "undo"

func (r *historyRecord) rescuesWork() bool { return r.Automatic && r.Label == rescueLabel }

func (s *Store) markHistory(record *historyRecord, m marks) error {
	for _, hash := range record.layers() {
		if err := s.storedLayers().Mark(hash, m.read, m.used); err != nil {
			return err
		}
	}
	return s.markTakenBack(record.TakenBack, m)
}

func (s *Session) dropHistory(record *historyRecord, batch *manifest.Batch) (dropped func()) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if s.spared[record.ID] > 0 || !slices.Contains(s.history, record) {
		return nil
	}
	s.logHistory(nil, record)(batch)
	return func() { s.noteHistory(nil, record) }
}

// Spare keeps a checkpoint from being thinned, or dropped by GC, until release is called.
func (s *Session) Spare(checkpoint uint64) (release func()) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	if s.spared == nil {
		s.spared = map[uint64]int{}
	}
	s.spared[checkpoint]++
	return sync.OnceFunc(func() {
		s.store.mu.Lock()
		defer s.store.mu.Unlock()
		if s.spared[checkpoint]--; s.spared[checkpoint] == 0 {
			delete(s.spared, checkpoint)
		}
	})
}

// holdBodies keeps the survey's content until ctx ends, for a caller that reads it after the operation.
func (sv *survey) holdBodies(ctx context.Context) {
	var hashes []bodies.Hash
	for _, it := range sv.Items {
		if it.Node != nil && it.Node.Body.Known() {
			hashes = append(hashes, it.Node.Body)
		}
		if it.Base != nil && it.Base.Kept {
			hashes = append(hashes, it.Base.Hash)
		}
	}
	context.AfterFunc(ctx, sv.session.store.shared.Bodies.Hold(hashes...))
}

// HistoryBytes returns the size of the content that the session's history has and its pending changes
// do not. Other sessions may share some of it. History that is damaged counts for nothing.
func (s *Session) HistoryBytes() int64 {
	history := s.retained()
	if len(history) == 0 {
		return 0
	}
	pending := newMarks()
	tally, err := s.store.shared.Bodies.NewTally()
	if err != nil || s.markPending(pending) != nil || tally.Add(pending.used) != nil {
		return 0
	}
	past := pending.next()
	for _, piece := range history {
		_ = piece.mark(past)
	}
	bytes, _ := tally.Measure(past.used)
	return bytes
}
