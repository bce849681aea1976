package overlaystore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// In a branch session the changes that a commit can land come from the Branch, which compares the view
// with the real branch. The ignored files, and hooks and configuration in .git, are compared with what
// lies under the view, as in a live session.

// reviewBranch runs an operation that only looks at a branch session.
func (s *Session) reviewBranch(ctx context.Context, seals depth, look func(*survey, BranchState) error) error {
	return s.operate(ctx, func() error {
		sv, err := s.consistentSurvey(ctx, seals)
		if err != nil {
			return err
		}
		sv.holdBodies(ctx)
		state, err := sv.branchState(ctx)
		if err != nil {
			return err
		}
		return look(sv, state)
	})
}

// Uncommitted is Status for only the changes of a branch session that are in none of its git commits.
func (s *Session) Uncommitted(ctx context.Context) (status Status, err error) {
	if s.branch == nil {
		return s.Status(ctx, false)
	}
	err = s.reviewBranch(ctx, listed, func(_ *survey, state BranchState) (err error) {
		status, err = s.branch.git.Status(ctx, state, true)
		return err
	})
	return status, err
}

// CompareUncommitted is Compare for those changes.
func (s *Session) CompareUncommitted(ctx context.Context, paths []string) (comparisons []Comparison, err error) {
	if err := checkPaths(paths); err != nil || s.branch == nil {
		return s.Compare(ctx, paths)
	}
	err = s.reviewBranch(ctx, listed, func(_ *survey, state BranchState) (err error) {
		comparisons, err = s.branch.git.Compare(ctx, state, paths, true)
		return err
	})
	return comparisons, err
}

func (sv *survey) branchStatus(ctx context.Context, all bool) (status Status, err error) {
	state, err := sv.branchState(ctx)
	if err == nil {
		status, err = sv.session.branch.git.Status(ctx, state, false)
	}
	items := sv.notBranchWork()
	// Without git, what differs from the base is the nearest thing to show.
	if err != nil {
		if err := sv.noteGitFailure(ctx, err); err != nil {
			return status, err
		}
		status, items = Status{GitPending: true}, sv.Items
	}
	if status.Revision = sv.revision; sv.gitFailure != nil {
		status.GitFailure = sv.gitFailure.Error()
	}
	part, againstBase := *sv, *sv.Survey
	part.Survey, againstBase.Items = &againstBase, items
	var rest Status
	part.listChanges(&rest, nil, all)
	status.Changes, status.BytesPending = append(status.Changes, rest.Changes...), status.BytesPending+rest.BytesPending
	for _, change := range status.Changes {
		if it := sv.ByPath[change.Path]; it != nil && (status.Oldest.IsZero() || it.ChangedAt() < status.Oldest.UnixNano()) {
			status.Oldest = time.Unix(0, it.ChangedAt())
		}
	}
	slices.SortStableFunc(status.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return status, nil
}

func (sv *survey) notBranchWork() []*plan.Item {
	return slices.DeleteFunc(slices.Clone(sv.Items), isBranchWork)
}

// checkKnownInBranch is checkKnown, and also knows the paths that only the real branch has.
func (sv *survey) checkKnownInBranch(paths, changed []string) error {
	known := relpath.Set{}
	for _, path := range changed {
		known[path] = true
		known.AddAbove(path)
	}
	return sv.checkKnown(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return known[path] }))
}

func (s *Session) diffBranch(ctx context.Context, selection Selection) ([]FileDiff, error) {
	sc, files := plan.ScopeOf(selection.Paths), fileDiffs{}
	asked := func(it *plan.Item) bool {
		return sc.Covers(it) && (it.Class == plan.Guarded || it.Class == plan.Ignored && sc.Asks(it, selection.Ignored))
	}
	seals := func(sv *survey, it *plan.Item) bool { return listed(sv, it) || asked(it) }
	err := s.reviewBranch(ctx, seals, func(sv *survey, state BranchState) error {
		if err := sv.needGit("diff"); err != nil {
			return err
		}
		for _, it := range slices.DeleteFunc(sv.notBranchWork(), func(it *plan.Item) bool { return !asked(it) }) {
			if err := sv.addDiffs(ctx, files, it, selection.Ignored); err != nil {
				return err
			}
		}
		diffs, err := s.branch.git.Diff(ctx, state, selection.Paths)
		var changed []string
		for _, diff := range diffs {
			files[diff.Path], changed = diff, append(changed, diff.Path)
		}
		return cmp.Or(err, sv.checkKnownInBranch(selection.Paths, changed))
	})
	return files.sorted(), err
}

// compareInBranch puts the Branch's comparisons in place of those that are against the base.
func (sv *survey) compareInBranch(ctx context.Context, paths []string, againstBase []Comparison) ([]Comparison, error) {
	state, err := sv.branchState(ctx)
	if err != nil {
		return nil, err
	}
	comparisons, err := sv.session.branch.git.Compare(ctx, state, paths, false)
	for _, comparison := range againstBase {
		if sv.isOutsideBranch(comparison.Path) {
			comparisons = append(comparisons, comparison)
		}
	}
	slices.SortStableFunc(comparisons, func(a, b Comparison) int { return slices.Index(paths, a.Path) - slices.Index(paths, b.Path) })
	return comparisons, err
}

// isOutsideBranch reports a path at which status lists only ignored files or git's own.
func (sv *survey) isOutsideBranch(path string) bool {
	items := sv.Below(path)
	return len(items) > 0 && !slices.ContainsFunc(items, func(it *plan.Item) bool { return isBranchWork(it) && it.Kind != "" })
}

func (s *Session) discardInBranch(ctx context.Context, selection Selection) ([]string, error) {
	sc := plan.ScopeOf(s.wholeRepositories(selection.AllPaths()))
	everything := sc.Whole && !selection.Ignored
	inPart := relpath.Set{}
	for _, choice := range selection.Choices {
		inPart[choice.Path] = choice.Part != nil
	}
	spared := func(it *plan.Item) bool {
		return it.IsTouch() || !everything && isBranchWork(it) || selection.Ignored && it.Class != plan.Ignored
	}
	chosen := func(it *plan.Item) bool { return sc.Covers(it) && !spared(it) }
	r := rewrite{kind: kindDiscard}
	err := s.rewriteFrozen(ctx, func(sv *survey, it *plan.Item) bool { return listed(sv, it) || chosen(it) }, func(sv *survey) error {
		if err := sv.needGit("discard of some of the changes"); err != nil && !everything {
			return err
		}
		sv.NameScratch(plan.ScopeOf(selection.Paths))
		outside := slices.DeleteFunc(slices.Clone(selection.Choices), func(c Choice) bool { return !sv.isOutsideBranch(c.Path) })
		if _, err := sv.chosen(outside); err != nil {
			return err
		}
		parts, err := sv.parts(outside)
		if err != nil {
			return err
		}
		dropped := sv.ToDiscard(slices.DeleteFunc(slices.Clone(sv.Items), func(it *plan.Item) bool { return !chosen(it) || inPart[it.Path] }), spared)
		if err := sv.seal(ctx, func(it *plan.Item) bool { return dropped[it] }); err != nil {
			return err
		}
		r.next, r.state = sv.WithoutWaypoints(), s.view.State()
		for it := range dropped {
			r.next.Remove(it.Slot)
		}
		for it, record := range parts {
			r.next.Nodes[it.Path] = record
		}
		paths, writes, err := sv.discardedWork(ctx, selection, everything)
		if err != nil {
			return err
		}
		if err := cmp.Or(sv.checkKnownInBranch(selection.Paths, append(paths, pathsOf(writes)...)), s.store.write(s.branch, r.next, writes)); err != nil {
			return err
		}
		sv.keepUnchanged(r.next)
		rest := slices.DeleteFunc(sv.notBranchWork(), func(it *plan.Item) bool { return !dropped[it] && parts[it] == nil })
		r.shown = append(plan.PathsOf(plan.List(rest, true)), paths...)
		return r.apply(ctx, sv)
	})
	return r.paths, err
}

func pathsOf(diffs []FileDiff) []string {
	paths := make([]string, len(diffs))
	for i, diff := range diffs {
		paths[i] = diff.Path
	}
	return paths
}

// discardedWork asks the Branch for its part of a discard.
func (sv *survey) discardedWork(ctx context.Context, selection Selection, everything bool) ([]string, []FileDiff, error) {
	git := sv.session.branch.git
	state, err := sv.branchState(ctx)
	switch {
	case everything:
		return git.Reset(ctx, state) // also if a file cannot be read
	case err != nil || selection.Ignored:
		return nil, nil, err
	}
	selection.Choices = slices.DeleteFunc(slices.Clone(selection.Choices), func(c Choice) bool { return sv.isOutsideBranch(c.Path) })
	return git.Discard(ctx, state, selection)
}

// hasUnlandedWork is hasWork for either kind of session.
func (sv *survey) hasUnlandedWork(ctx context.Context) (bool, error) {
	if sv.session.branch == nil {
		return sv.hasWork(), nil
	}
	state, err := sv.branchState(ctx)
	if err != nil {
		return true, err
	}
	return sv.session.branch.git.Unlanded(ctx, state)
}

// pathsBeyondDiff returns where the view may differ from that of another session although the Diff
// of neither has the path.
func (s *Session) pathsBeyondDiff(ctx context.Context, other *Session) (paths []string, err error) {
	if s.branch == nil {
		return nil, nil
	}
	var theirs Branch
	if other.branch != nil {
		theirs = other.branch.git
	}
	err = s.reviewBranch(ctx, listed, func(_ *survey, state BranchState) (err error) {
		paths, err = s.branch.git.Differing(ctx, theirs)
		paths = slices.AppendSeq(paths, maps.Keys(state.Files))
		return err
	})
	return paths, err
}
