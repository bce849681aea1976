package overlaystore

import (
	"context"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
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
	// Omitted has the ignored trees whose new files a checkpoint leaves out.
	Omitted []string
	// Positions and TakenBack are those of the session before it.
	Positions map[string]string
	TakenBack bodies.Hash
	// Git is the intent of a commit's GitPlan.
	Git []byte
	// Twins maps each real file that a commit displaced to a name of it that the commit left.
	Twins map[string]string
	// Migrated is when the store left format 1, if the entry is from before. Its age counts from then.
	Migrated time.Time
}

func (r *historyRecord) entry() HistoryEntry {
	return HistoryEntry{ID: r.ID, Kind: r.Kind, Name: r.Name, Label: r.Label, After: r.After, Automatic: r.Automatic, Time: r.Time, Changes: r.Changes}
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
	record.Session, record.ID, record.Time = s.id, s.record.LastHistory+1, time.Now()
	state := s.view.State()
	record.Positions, record.TakenBack = state.Positions, state.TakenBack
	if record.Saved, err = s.store.shared.Bodies.Put(saved.Encode()); err == nil && other != nil {
		record.Other, err = s.store.shared.Bodies.Put(other.Encode())
	}
	return &record, err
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

func (s *Store) readLayer(hash bodies.Hash) (*layer.Layer, error) {
	if !hash.Known() {
		return layer.New(), nil
	}
	data, err := s.shared.Bodies.Read(hash)
	if err != nil {
		return nil, err
	}
	return layer.Decode(data)
}

// CheckpointOptions describes a checkpoint to take.
type CheckpointOptions struct {
	// Name may be empty. If several checkpoints have one name, it means the newest.
	Name string
	// Label says what an automatic checkpoint comes before, and After what it comes after.
	Label, After string
	// Automatic leaves out new ignored trees, and takes no checkpoint if the last is identical.
	Automatic bool
}

const maxLabel = 200

func checkCheckpointName(name string) error {
	_, isNumber := strconv.ParseUint(name, 10, 64)
	if isNumber == nil || len(name) > maxLabel || !utf8.ValidString(name) || slices.ContainsFunc([]rune(name), unicode.IsControl) {
		return newError(ErrInvalid, "Use one line of up to 200 bytes that is not a number.",
			"%q cannot be the name of a checkpoint", name[:min(len(name), maxLabel)])
	}
	return nil
}

// Checkpoint saves the session's changes.
func (s *Session) Checkpoint(ctx context.Context, options CheckpointOptions) (entry HistoryEntry, err error) {
	if err := checkCheckpointName(options.Name); err != nil {
		return entry, err
	}
	err = s.operate(ctx, func() error {
		sv, err := s.consistentSurvey(ctx, func(sv *survey, it *plan.Item) bool { return !options.Automatic || !sv.Loose(it) })
		if err != nil {
			return err
		}
		record, err := sv.checkpoint(options)
		if err != nil {
			return err
		}
		last := s.newest(func(r *historyRecord) bool { return r.Kind == kindCheckpoint })
		if options.Automatic && last != nil && last.Saved == record.Saved && slices.Equal(last.Omitted, record.Omitted) {
			s.labelIfUnlabelled(last, record.Label)
			entry = last.entry()
			return nil
		}
		var batch manifest.Batch
		s.logHistory(record, nil)(&batch)
		// A run should not wait for the disk: the log keeps the checkpoint ahead of what follows it.
		if !options.Automatic {
			err = s.store.shared.Manifest.Commit(&batch)
		} else if err = s.store.shared.Manifest.Ready(true); err == nil {
			s.store.shared.Manifest.Append(&batch)
		}
		if err == nil {
			s.noteHistory(record, nil)
			entry = record.entry()
		}
		return err
	})
	return entry, err
}

// labelIfUnlabelled lets the checkpoint at the end of one run say which run came next.
func (s *Session) labelIfUnlabelled(record *historyRecord, label string) {
	if !record.Automatic || record.Label != "" || label == "" || s.store.shared.Manifest.Ready(true) != nil {
		return
	}
	s.store.mu.Lock()
	record.Label = label
	s.store.mu.Unlock()
	var batch manifest.Batch
	batch.Put(keyOf(historyPrefix, s.id, record.ID), encode(record))
	s.store.shared.Manifest.Append(&batch)
}

func shortLabel(label string) string {
	if len(label) > maxLabel {
		return string([]rune(label[:maxLabel])) + "…"
	}
	return label
}

func (sv *survey) checkpoint(options CheckpointOptions) (*historyRecord, error) {
	record := historyRecord{Kind: kindCheckpoint, Name: options.Name, Automatic: options.Automatic, Label: shortLabel(options.Label), After: shortLabel(options.After)}
	var kept []*plan.Item
	saved := sv.Extract(func(it *plan.Item) bool {
		if options.Automatic && sv.Loose(it) {
			if last := len(record.Omitted) - 1; last < 0 || record.Omitted[last] != it.IgnoredTree {
				record.Omitted = append(record.Omitted, it.IgnoredTree)
			}
			return false
		}
		kept = append(kept, it)
		return !it.IsSoft()
	})
	record.Changes = len(plan.List(kept, false))
	return sv.session.newHistory(record, saved, nil)
}
