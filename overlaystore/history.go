package overlaystore

import (
	"cmp"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
)

const (
	kindCheckpoint = "checkpoint"
	kindCommit     = "commit"
	kindDiscard    = "discard"
	kindSync       = "sync"
	kindRestore    = "restore"
)

// historyRecord is an entry of a session's history, as it is stored.
type historyRecord struct {
	Session, ID       uint64
	Kind, Name, Label string
	After             string
	Automatic         bool
	Time              time.Time
	Changes           int
	// Saved and Other are bodies that hold layers. A checkpoint has its changes in Saved. For a
	// commit, Saved has what was committed and Other the changes that take the real tree back. For
	// the other operations, Saved has what they replaced and Other what they put in its place.
	Saved, Other bodies.Hash
	// Undone has the Saved of each commit that came before a checkpoint and was undone after it, newest first.
	Undone []bodies.Hash
	// Omitted has the ignored trees whose new files a checkpoint leaves out.
	Omitted []string
	// Positions and TakenBack are those of the session before it.
	Positions map[string]string
	TakenBack bodies.Hash
	// Git is the intent of a commit's GitPlan.
	Git []byte
	// Branch is set for a commit that only moved this real branch.
	Branch string
	// Twins maps each real file that a commit displaced to a name of it that the commit left.
	Twins map[string]string
	// Landed has the paths of a branch session's commit. Saved and Other then have the files of git that it rewrote.
	Landed []string
	// Forced is set for a commit to the real tree that was made with force.
	Forced bool
	// Migrated is when the store left format 1, if the entry is from before. Its age counts from then.
	Migrated time.Time
}

// layers returns the stored layers that the entry needs.
func (r *historyRecord) layers() []bodies.Hash {
	return append([]bodies.Hash{r.Saved, r.Other}, r.Undone...)
}

func (r *historyRecord) entry() HistoryEntry {
	return HistoryEntry{
		ID: r.ID, Kind: r.Kind, Name: cmp.Or(r.Name, r.Branch), Label: r.Label, After: r.After, Automatic: r.Automatic,
		Time: r.Time, Changes: r.Changes, Forced: r.Forced,
	}
}

// Log returns the session's history, newest first.
func (s *Session) Log() []HistoryEntry {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	entries := make([]HistoryEntry, 0, len(s.history))
	for _, record := range slices.Backward(s.history) {
		entries = append(entries, record.entry())
	}
	return entries
}

// newHistory completes an entry and stores its layers. It is not in the history until logHistory's
// batch is durable, after which the caller tells noteHistory.
func (s *Session) newHistory(record historyRecord, saved, other *layer.Layer) (_ *historyRecord, err error) {
	if record.Saved, err = s.store.shared.Bodies.Put(saved.Encode()); err == nil && other != nil {
		record.Other, err = s.store.shared.Bodies.Put(other.Encode())
	}
	return s.numbered(record), err
}

// numbered makes an entry the next of the history.
func (s *Session) numbered(record historyRecord) *historyRecord {
	record.Session, record.ID, record.Time = s.id, s.record.LastHistory+1, time.Now()
	state := s.view.State()
	record.Positions, record.TakenBack = state.Positions, state.TakenBack
	return &record
}

// logHistory returns the batch changes that add one entry and drop another. Either may be nil.
func (s *Session) logHistory(added, dropped *historyRecord) func(*manifest.Batch) {
	return func(batch *manifest.Batch) {
		if added != nil {
			record := s.record
			record.LastHistory = added.ID
			batch.Put(keyOf(sessionPrefix, s.id), encode(&record))
			batch.Put(keyOf(historyPrefix, s.id, added.ID), encode(added))
		}
		if dropped != nil {
			batch.Delete(keyOf(historyPrefix, s.id, dropped.ID))
		}
	}
}

func (s *Session) noteHistory(added, dropped *historyRecord) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	s.history = slices.DeleteFunc(s.history, func(record *historyRecord) bool { return record == dropped })
	if added != nil {
		s.history, s.record.LastHistory = append(s.history, added), added.ID
	}
}

// newest returns the last entry of the history that matches, or nil.
func (s *Session) newest(matches func(*historyRecord) bool) *historyRecord {
	for _, record := range slices.Backward(s.history) {
		if matches(record) {
			return record
		}
	}
	return nil
}

func (s *Store) storedLayers() layer.Reader { return s.shared.Bodies.Read }

func (s *Store) readLayer(hash bodies.Hash) (*layer.Layer, error) { return s.storedLayers().Load(hash) }
