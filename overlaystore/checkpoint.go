package overlaystore

import (
	"context"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
)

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
		record, err := s.saveCheckpoint(ctx, options)
		if err != nil {
			return err
		}
		last := s.checkpointOverSameTree()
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

// saveCheckpoint stores the session's changes. The bundles that earlier checkpoints have cost nothing.
func (s *Session) saveCheckpoint(ctx context.Context, options CheckpointOptions) (*historyRecord, error) {
	saver := bundle.Saver{Index: &s.memory.bundles, Bodies: s.store.shared.Bodies, Light: options.Automatic}
	saver.Index.ForgetLostPieces(s.store.shared.Bodies.Has)
	sv, err := surveyor{
		session: s, leavesOut: saver.Saved,
		seals: func(sv *survey, it *plan.Item) bool { return !options.Automatic || !sv.Loose(it) },
		then:  func(sv *survey) error { return saver.SavePieces(sv.Survey) },
	}.consistent(ctx)
	if err != nil {
		return nil, err
	}
	return sv.saveWith(saver, options)
}

// checkpoint stores a whole survey that was taken for another operation, in one piece.
func (sv *survey) checkpoint(options CheckpointOptions) (*historyRecord, error) {
	return sv.saveWith(bundle.Saver{Index: &bundle.Index{}, Bodies: sv.session.store.shared.Bodies, Light: options.Automatic}, options)
}

func (sv *survey) saveWith(saver bundle.Saver, options CheckpointOptions) (*historyRecord, error) {
	saved, err := saver.Save(sv.Survey, sv.leftOut)
	return sv.session.numbered(historyRecord{
		Kind: kindCheckpoint, Name: options.Name, Automatic: options.Automatic, Label: shortLabel(options.Label), After: shortLabel(options.After),
		Saved: saved.Hash, Omitted: saved.Omitted, Changes: saved.Changes,
	}), err
}
