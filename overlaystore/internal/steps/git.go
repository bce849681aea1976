package steps

import (
	"context"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Git's state makes sense only as a whole, so it is never merged: it goes back to exactly what it was.
// The owner cannot have edited it meanwhile, since the session's first change pins it. An operation can
// take the pins away, so its entry keeps them in GitBefore. A commit ends the way back.

// gitSlots returns the part of a layer that is git's state, outside ignored directories.
func (r *Recorder) gitSlots(ctx context.Context, l *layer.Layer) *layer.Layer {
	slots := layer.New()
	var questions []string
	for path, record := range l.Nodes {
		if r.isGitState(path) && !record.Soft {
			slots.Nodes[path], questions = record, append(questions, path)
		}
	}
	for path, base := range l.Bases {
		if r.isGitState(path) {
			slots.Bases[path] = base
		}
	}
	if len(questions) > 0 {
		r.learn(ctx, questions)
	}
	maps.DeleteFunc(slots.Nodes, func(path string, record *layer.Record) bool {
		isWaypoint := record.IsDir() && record.Origin != "" && l.Bases[record.Origin] == nil
		return isWaypoint || r.verdicts.ignores(path, false)
	})
	return slots
}

// ChangesGit reports whether two layers differ in git's state.
func (r *Recorder) ChangesGit(ctx context.Context, before, after *layer.Layer) bool {
	return !sameSlots(r.gitSlots(ctx, before), r.gitSlots(ctx, after))
}

func sameSlots(a, b *layer.Layer) bool {
	return maps.EqualFunc(a.Nodes, b.Nodes, func(x, y *layer.Record) bool { return x.Meta == y.Meta && x.SameContent(y) }) &&
		maps.EqualFunc(a.Bases, b.Bases, func(x, y *layer.Base) bool { return x.Identity == y.Identity })
}

// noticeLandedRepository sees a commit that history does not tell of: that of a repository which the
// session made. What the last step of git's state wrote is then no longer the session's own.
func (b *returning) noticeLandedRepository() error {
	for _, entry := range slices.Backward(b.entries) {
		if !entry.Git {
			continue
		}
		changes, err := b.Changes(entry)
		wrote := func(change Change) bool { return change.Git && change.After != nil && change.After.IsRegular() }
		if at := slices.IndexFunc(changes, wrote); at >= 0 && b.Nodes[changes[at].Path] == nil {
			b.gitLanded = latest(b.gitLanded, entry.Time)
		}
		return err
	}
	return nil
}

// rewindGit wants git's state as it was before the entries, or just after its last commit.
func (b *returning) rewindGit(ctx context.Context, entries []*Entry, covers func(path string) bool) error {
	for _, entry := range entries {
		if !entry.Git {
			continue
		}
		changes, err := b.changes(entry)
		if err != nil {
			return err
		}
		changes = slices.DeleteFunc(changes, func(change Change) bool { return !change.Git || !covers(change.Path) })
		switch {
		case !entry.Time.After(b.gitLanded):
			b.result.GitLanded = b.result.GitLanded || len(changes) > 0
		case entry.GitBefore.Known():
			return b.restoreGitSlots(ctx, entry, covers)
		default:
			for _, change := range changes {
				if _, earlier := b.wanted[change.Path]; !earlier {
					b.wanted[change.Path] = change.Before
				}
			}
		}
	}
	return nil
}

func (b *returning) restoreGitSlots(ctx context.Context, entry *Entry, covers func(path string) bool) error {
	saved, err := b.gitBefore(entry)
	if err != nil {
		return err
	}
	current := b.gitSlots(ctx, b.Layer)
	maps.DeleteFunc(b.Nodes, func(path string, record *layer.Record) bool {
		return covers(path) && (current.Nodes[path] != nil || record.Soft && relpath.InGit(path))
	})
	maps.DeleteFunc(b.Bases, func(path string, _ *layer.Base) bool { return covers(path) && current.Bases[path] != nil })
	maps.DeleteFunc(saved.Nodes, func(path string, _ *layer.Record) bool { return !covers(path) })
	maps.DeleteFunc(saved.Bases, func(path string, _ *layer.Base) bool { return !covers(path) })
	maps.Copy(b.Nodes, saved.Nodes)
	maps.Copy(b.Bases, saved.Bases)
	b.children, b.result.TakenBack = nil, entry.TakenBack
	return nil
}

func everywhere(string) bool { return true }

// revertGit wants git's state as it was before a step, if it is still as that left it.
func (b *returning) revertGit(ctx context.Context, present Present, step *Entry, later []*Entry) error {
	if step.Git && step.Time.After(b.gitLanded) {
		then, err := b.newReturning(present)
		if err == nil {
			err = then.rewindGit(ctx, later, everywhere)
		}
		if err == nil {
			err = then.run(ctx)
		}
		if err != nil {
			return err
		}
		b.result.GitChangedLater = !b.sameGitState(ctx, then.tree)
	}
	return b.rewindGit(ctx, []*Entry{step}, everywhere)
}

// sameGitState compares git's files with those of another tree. A refreshed index is the same.
func (b *returning) sameGitState(ctx context.Context, other *tree) bool {
	ours, theirs := b.gitSlots(ctx, b.Layer), b.gitSlots(ctx, other.Layer)
	for _, nodes := range []map[string]*layer.Record{ours.Nodes, theirs.Nodes} {
		for path := range nodes {
			now, then := b.at(path), other.at(path)
			if !b.content.sameFile(ctx, now, then) && (now == nil || then == nil || !b.refreshes(b.content, path, then, now)) {
				return false
			}
		}
	}
	return true
}

// refreshes reports whether a path is an index, of which after has only newer stat data than before.
func (r *Recorder) refreshes(content *Content, path string, before, after *layer.Record) bool {
	old, err := content.Open(before)
	if err != nil {
		return false
	}
	defer old.Close()
	replacement, err := content.Open(after)
	if err != nil {
		return false
	}
	defer replacement.Close()
	return r.git.Refreshes(path, old, replacement)
}
