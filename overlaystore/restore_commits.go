package overlaystore

import (
	"cmp"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// acrossLaterCommits returns a checkpoint's layer as it must be to show the same over the real tree
// that the session's commits, and their undos, have left since.
func (s *Session) acrossLaterCommits(checkpoint *historyRecord, saved *layer.Layer) (*layer.Layer, error) {
	for _, undone := range checkpoint.Undone {
		committed, err := s.store.readLayer(undone)
		if err != nil {
			return nil, err
		}
		saved, _ = plan.NewSurvey(saved).Over(committed)
	}
	omitted := plan.ScopeOf(checkpoint.Omitted).Named
	for _, entry := range s.history {
		if entry.Kind != kindCommit || entry.ID < checkpoint.ID {
			continue
		}
		committed, err := s.store.readLayer(entry.Saved)
		if err != nil {
			return nil, err
		}
		reverse, err := s.store.readLayer(entry.Other)
		if err != nil {
			return nil, err
		}
		s.store.keepLandedGitState(saved, committed, reverse)
		dropPaths(reverse, omitted.Covers)
		saved = plan.AcrossCommit(saved, committed, reverse)
	}
	return saved, nil
}

// checkpointOverSameTree returns the last checkpoint, unless the session has changed the real tree
// since: the same changes then stand for another view.
func (s *Session) checkpointOverSameTree() *historyRecord {
	last := s.newest(func(r *historyRecord) bool { return r.Kind == kindCheckpoint || r.Kind == kindCommit })
	if last == nil || last.Kind == kindCommit || len(last.Undone) > 0 {
		return nil
	}
	return last
}

// undoneInHistory takes a commit out of the history, and gives its changes to the checkpoints that
// showed them through the real tree. Call note once the batch of log is durable.
func (s *Session) undoneInHistory(commit *historyRecord) (log func(*manifest.Batch), note func()) {
	updated := map[*historyRecord]*historyRecord{}
	for _, record := range s.history {
		if record.ID > commit.ID {
			updated[record] = new(*record)
			updated[record].Undone = append(slices.Clone(record.Undone), commit.Saved)
		}
	}
	log = func(batch *manifest.Batch) {
		s.logHistory(nil, commit)(batch)
		for _, record := range updated {
			batch.Put(keyOf(historyPrefix, s.id, record.ID), encode(record))
		}
	}
	return log, func() {
		s.store.mu.Lock()
		for i, record := range s.history {
			s.history[i] = cmp.Or(updated[record], record)
		}
		s.store.mu.Unlock()
		s.noteHistory(nil, commit)
	}
}

// keepLandedGitState leaves a repository as a commit left it, unless its whole work tree goes: commits
// that have landed are the owner's to take back. The files then show as edits on top of them.
func (s *Store) keepLandedGitState(saved, committed, reverse *layer.Layer) {
	landed := relpath.Set{}
	note := func(path string) {
		for above := range relpath.Above(path) {
			workTree, name := relpath.Split(above)
			workTreeGoes := reverse.Bases[workTree] != nil && reverse.Nodes[workTree] == nil
			if name == ".git" && !landed[above] && !workTreeGoes && s.git.Role(path) == RoleState {
				landed[above] = true
			}
		}
	}
	for _, slot := range committed.Slots() {
		note(slot.Path)
	}
	dropPaths(reverse, landed.Covers)
	dropPaths(saved, func(path string) bool {
		return landed.Covers(path) && (committed.Nodes[path] != nil || s.git.Role(path) == RoleState)
	})
}

func dropPaths(l *layer.Layer, drop func(path string) bool) {
	maps.DeleteFunc(l.Nodes, func(path string, _ *layer.Record) bool { return drop(path) })
	maps.DeleteFunc(l.Bases, func(path string, _ *layer.Base) bool { return drop(path) })
}
