package task

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"

	"stagefs/gitctl/internal/landing"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Status implements overlaystore.Branch.
func (t *Task) Status(ctx context.Context, state overlaystore.BranchState, uncommitted bool) (status overlaystore.Status, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		return status, err
	}
	changes, loose := rv.changes(uncommitted), rv.changes(true)
	if status.Changes, err = rv.describe(ctx, changes); err != nil {
		return status, err
	}
	for _, c := range changes {
		if file := c.tree.files[c.new.Path]; file.Version != nil {
			status.BytesPending += file.Size
		}
	}
	arrivals, err := rv.arrivals(ctx)
	if err != nil {
		return status, err
	}
	status.Repositories = []overlaystore.Repository{{Path: ".", Branch: rv.top.head.Branch(), NewCommits: arrivals.NewCommits}}
	if status.GitPending = rv.hasCommitsToLand(); status.GitPending {
		status.Arrivals = []overlaystore.Arrivals{arrivals}
	}
	status.Digest = rv.digest(wholePicks(loose))
	status.Branch = rv.position()
	status.Branch.Uncommitted = pathsOf(loose)
	if status.Branch.Obstacle, err = rv.obstacle(ctx, false); err != nil {
		return status, err
	}
	status.Branch.Behind, status.Branch.RebaseConflicts, err = rv.forecastRebase(ctx, loose)
	return status, err
}

// pathsOf lists changes as status does: a rename by its new name.
func pathsOf(changes []*change) (paths []string) {
	for _, c := range changes {
		if c.renamedTo == nil {
			paths = append(paths, c.path)
		}
	}
	return paths
}

// replaced returns the change whose old side a change is compared with.
func (c *change) replaced() *change { return cmp.Or(c.renamedFrom, c) }

func (c *change) version() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", c.path, fmt.Sprint(c.replaced().old), fmt.Sprint(c.new)))
	return fmt.Sprintf("%x", sum[:16])
}

func (c *change) kind() overlaystore.Kind {
	switch {
	case c.renamedFrom != nil:
		return overlaystore.Renamed
	case c.old.ID == "":
		return overlaystore.Added
	case c.new.ID == "":
		return overlaystore.Deleted
	case kindOf(c.old) != kindOf(c.new):
		return overlaystore.TypeChange
	}
	return overlaystore.Modified
}

// whyStuck says why an uncommitted change cannot go into a commit on the branch; "" if it can.
func (c *change) whyStuck() string {
	switch indexed := c.tree.currentIndex().At(c.new.Path); {
	case len(indexed) > 0 && indexed[0].Stage != 0:
		return "its conflict is not resolved in the session's index"
	case !c.isUncommitted():
	case c.tree.Dir != ".":
		return "it belongs to a submodule, and is not committed there"
	case c.tree.foreign[c.new.Path]:
		return "it belongs to a nested repository"
	}
	return ""
}

type byteCounts struct{ added, removed int64 }

func (rv *review) describe(ctx context.Context, changes []*change) (described []overlaystore.Change, err error) {
	rv.sizes.startCall()
	listed := slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return c.renamedTo != nil })
	var uncounted []*change
	for _, c := range listed {
		if _, known := rv.sizes.get(c.version()); !known && c.replaced().old.ID != c.new.ID {
			uncounted = append(uncounted, c)
		}
	}
	comparisons, err := rv.compare(ctx, uncounted)
	if err != nil {
		return nil, err
	}
	for _, comparison := range comparisons {
		rv.sizes.put(comparison.Version, countBytes(comparison.Old, comparison.New))
	}
	for _, c := range listed {
		counts := rv.sizes.current[c.version()]
		line := overlaystore.Change{
			Path: c.path, Kind: c.kind(), Dir: cmp.Or(c.new.Mode, c.old.Mode) == repo.ModeSubmodule, Version: c.version(),
			BytesAdded: counts.added, BytesRemoved: counts.removed, Conflict: c.whyStuck(),
		}
		if c.renamedFrom != nil {
			line.OldPath = c.renamedFrom.path
		}
		described = append(described, line)
	}
	return described, nil
}

// maxText is the largest file that is compared by lines.
const maxText = 8 << 20

// countBytes counts, for text, what lies between the first difference and the last.
func countBytes(old, now *overlaystore.Version) (counts byteCounts) {
	if old != nil {
		counts.removed = old.Size
	}
	if now != nil {
		counts.added = now.Size
	}
	if old == nil || now == nil || max(old.Size, now.Size) > maxText {
		return counts
	}
	// What cannot be read counts as empty.
	before, _ := readAll(old)
	after, _ := readAll(now)
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	return byteCounts{added: int64(len(after)), removed: int64(len(before))}
}

// compare returns both sides of each change, the old one of a rename being from its old name.
func (rv *review) compare(ctx context.Context, changes []*change) ([]overlaystore.Comparison, error) {
	replaced := make([]*change, len(changes))
	for i, c := range changes {
		replaced[i] = c.replaced()
	}
	old, err := rv.oldVersions(ctx, replaced)
	if err != nil {
		return nil, err
	}
	comparisons := make([]overlaystore.Comparison, len(changes))
	for i, c := range changes {
		now, err := rv.newVersion(c)
		if err != nil {
			return nil, err
		}
		before := old[c.replaced()]
		bothFiles := before != nil && now != nil && before.Mode.IsRegular() && now.Mode.IsRegular()
		comparisons[i] = overlaystore.Comparison{Path: c.path, Version: c.version(), Old: before, New: now, Divisible: bothFiles}
	}
	return comparisons, nil
}

// Compare implements overlaystore.Branch.
func (t *Task) Compare(ctx context.Context, state overlaystore.BranchState, paths []string, uncommitted bool) ([]overlaystore.Comparison, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		return nil, err
	}
	return rv.compare(ctx, slices.DeleteFunc(rv.changes(uncommitted), func(c *change) bool { return !slices.Contains(paths, c.path) }))
}

// Diff implements overlaystore.Branch.
func (t *Task) Diff(ctx context.Context, state overlaystore.BranchState, paths []string) ([]overlaystore.FileDiff, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		return nil, err
	}
	changes := covered(rv.changes(false), paths)
	old, err := rv.oldVersions(ctx, changes)
	if err != nil {
		return nil, err
	}
	var diffs []overlaystore.FileDiff
	for _, c := range changes {
		now, err := rv.newVersion(c)
		if err != nil {
			return nil, err
		}
		if old[c] != nil || now != nil {
			diffs = append(diffs, overlaystore.FileDiff{Path: c.path, Old: old[c], New: now})
		}
	}
	return diffs, nil
}

// covered returns the changes at or below paths, with the other ends of their renames. No paths cover all.
func covered(changes []*change, paths []string) []*change {
	named := map[string]bool{".": len(paths) == 0}
	for _, name := range paths {
		named[name] = true
	}
	isCovered := func(c *change) bool {
		if c == nil {
			return false
		}
		above := c.path
		for above != "." && !named[above] {
			above = path.Dir(above)
		}
		return named[above]
	}
	return slices.DeleteFunc(slices.Clone(changes), func(c *change) bool { return !isCovered(c) && !isCovered(c.renamedFrom) && !isCovered(c.renamedTo) })
}

// line returns the session's commits that the real branch lacks.
func (rv *review) line(w *workTree) landing.Line {
	return landing.Line{
		Workspace: rv.workspace, Real: w.Real, Format: w.Format, GitDir: w.gitDir, Staged: w.staged, Objects: rv.objects[w.Repository].Shadow,
		Ref: rv.targetRef(), Tip: rv.tip, Known: distinct([]string{rv.expected, rv.fork}),
	}
}

func (rv *review) arrivals(ctx context.Context) (overlaystore.Arrivals, error) {
	if !rv.hasCommitsToLand() {
		return overlaystore.Arrivals{Repository: "."}, nil
	}
	shown := map[string]bool{}
	for _, c := range rv.changes(false) {
		shown[c.path] = true
	}
	arrivals, err := rv.line(rv.top).Arrivals(ctx, func(name string, addsIt bool) string {
		w := rv.top
		switch inHead := w.entry(w.inHead, name); {
		case shown[name]:
			return ""
		case inHead != w.entry(w.inReference, name):
			return "committed, and taken back since; a commit with -m takes it back on the branch"
		case inHead.ID == "" && addsIt:
			return "added and removed again"
		case inHead == entryIn(w.Index(), name) && rv.expected == "":
			return "changed and changed back again"
		}
		return ""
	})
	arrivals.Refs = []overlaystore.RefMove{{Name: rv.targetRef(), Old: rv.real, New: rv.tip}}
	return arrivals, err
}

// Patches calls emit for each commit that the real branch lacks, newest first.
func (t *Task) Patches(ctx context.Context, state overlaystore.BranchState, request landing.PatchRequest, emit func(landing.CommitPatch) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil || !rv.hasCommitsToLand() {
		return err
	}
	return rv.line(rv.top).Patches(ctx, request, emit)
}
