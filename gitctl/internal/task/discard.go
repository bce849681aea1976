package task

import (
	"cmp"
	"context"
	"path"
	"slices"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Discard implements overlaystore.Branch. The files get the reference's content, so a change that is
// committed is then taken back by uncommitted work.
func (t *Task) Discard(ctx context.Context, state overlaystore.BranchState, selection overlaystore.Selection) ([]string, []overlaystore.FileDiff, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		return nil, nil, err
	}
	all := rv.changes(false)
	shown := byPath(all)
	var writes []overlaystore.FileDiff
	var stale, inPart []string
	whole := slices.Clone(selection.Paths)
	for _, choice := range selection.Choices {
		switch c := shown[choice.Path]; {
		case c == nil || c.version() != choice.Version:
			stale = append(stale, choice.Path)
		case choice.Part == nil:
			whole = append(whole, c.path)
		default:
			left, _, err := rv.versionOfPart(ctx, c, choice.Part)
			if err != nil {
				return nil, nil, err
			}
			writes, inPart = append(writes, overlaystore.FileDiff{Path: c.path, New: left}), append(inPart, c.path)
		}
	}
	if stale != nil {
		return nil, nil, overlaystore.Stale(stale)
	}
	var dropped []*change
	if len(whole) > 0 {
		dropped = covered(all, whole)
	}
	restored, err := rv.takeBack(ctx, dropped)
	return distinct(append(pathsOf(dropped), inPart...)), append(writes, restored...), err
}

// takeBack returns the writes that give files their old side again.
func (rv *review) takeBack(ctx context.Context, changes []*change) (writes []overlaystore.FileDiff, err error) {
	old, err := rv.oldVersions(ctx, changes)
	for _, c := range changes {
		if hasContent(c.old) || hasContent(c.new) {
			writes = append(writes, overlaystore.FileDiff{Path: c.path, New: old[c]})
		}
	}
	return writes, err
}

// Reset implements overlaystore.Branch. The session goes back to what it has landed, or else to the
// commit of From that it builds on.
func (t *Task) Reset(ctx context.Context, state overlaystore.BranchState) (paths []string, writes []overlaystore.FileDiff, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		// Discarding must work whatever the session has done to its git directory.
		bare := overlaystore.BranchState{View: state.Base, Base: state.Base}
		if rv, err = t.review(ctx, bare); err != nil {
			return nil, nil, err
		}
	}
	paths = pathsOf(rv.changes(false))
	for _, w := range rv.trees {
		target := w.reference
		if w == rv.top {
			target = cmp.Or(rv.expected, rv.fork)
		}
		more, err := rv.resetTo(ctx, w, target)
		if err != nil {
			return nil, nil, err
		}
		writes = append(writes, more...)
	}
	return paths, writes, nil
}

// resetTo returns the writes that take the base to a commit which the real repository has.
func (rv *review) resetTo(ctx context.Context, w *workTree, commit string) ([]overlaystore.FileDiff, error) {
	if missing, err := w.missingInReal(ctx, []string{commit}); err != nil || missing != nil || commit == w.Commit {
		return nil, err
	}
	differing, err := w.differences(ctx, w.Commit, commit)
	if err != nil {
		return nil, err
	}
	var changes []*change
	var edits []repo.Entry
	for name, entry := range differing {
		edits = append(edits, entry)
		changes = append(changes, &change{tree: w, path: path.Join(w.Dir, name), old: entry, new: entryIn(w.Index(), name), oldTree: commit})
	}
	writes, err := rv.takeBack(ctx, changes)
	if err != nil {
		return nil, err
	}
	index, err := w.writeIndex(ctx, repo.Dir{Tree: rv.state.Base, Path: w.GitDir}, edits)
	ref := "HEAD"
	if w == rv.top {
		ref = rv.ref()
	}
	return append(writes, index, w.write(ref, commit+"\n")), err
}
