package overlaystore

import (
	"context"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// A commit of a branch session goes through the journal like any other, with no file to swap. The
// session keeps its changes: they still lie on its base, and only stop differing from the real branch.

// planBranchCommit checks a commit of the frozen session. Unless it is a dry run, it imports the objects.
func (sv *survey) planBranchCommit(ctx context.Context, options CommitOptions) (planned BranchPlan, err error) {
	if err := sv.needGit("commit"); err != nil {
		return planned, err
	}
	if outside := slices.DeleteFunc(options.AllPaths(), func(path string) bool { return path == relpath.Top || !sv.isOutsideBranch(path) }); options.Ignored || len(outside) > 0 {
		refusal := newError(ErrInvalid, "To put an ignored file on the branch, add it in the session with git's --force.",
			"commit refused: a branch session lands only its branch, and no ignored file, hook or configuration; nothing was written")
		for _, path := range outside {
			refusal.Failures = append(refusal.Failures, Failure{path, "cannot be on a branch"})
		}
		return planned, refusal
	}
	state, err := sv.branchState(ctx)
	if err != nil {
		return planned, err
	}
	if len(options.Paths) > 0 {
		diffs, err := sv.session.branch.git.Diff(ctx, state, options.Paths)
		if err == nil {
			err = sv.checkKnownInBranch(options.Paths, pathsOf(diffs))
		}
		if err != nil {
			return planned, err
		}
	}
	if planned, err = sv.session.branch.git.Commit(ctx, state, options); err != nil {
		return planned, err
	}
	return planned, checkDigest(options.Expect, planned.Result.Digest)
}

func (s *Session) commitToBranch(ctx context.Context, options CommitOptions) (CommitResult, error) {
	sv, thaw, err := s.frozenSurvey(ctx, func(sv *survey, it *plan.Item) bool { return listed(sv, it) || isRewrittenByCommit(it) })
	if err != nil {
		return CommitResult{}, err
	}
	defer thaw()
	options.Check = nil // it has passed
	planned, err := sv.planBranchCommit(ctx, options)
	if err != nil || planned.Intent == nil {
		return planned.Result, err
	}
	next := sv.Layer.Clone()
	if err := s.store.write(s.branch, next, planned.Writes); err != nil {
		return planned.Result, err
	}
	next.Normalize()
	written := pathsOf(planned.Writes)
	record := historyRecord{Kind: kindCommit, Changes: len(planned.Result.Committed), Git: planned.Intent, Landed: planned.Result.Committed}
	entry, err := s.newHistory(record, filesAt(sv.Layer, written), filesAt(next, written))
	if err != nil {
		return planned.Result, err
	}
	built, err := s.build(ctx, nil, &journal{Git: planned.Intent})
	if err == nil {
		err = built.land(ctx, view.Transition{Next: next, State: s.view.State(), Also: s.logHistory(entry, nil)})
	}
	if err == nil {
		s.noteHistory(entry, nil)
	}
	return planned.Result, err
}

// isRewrittenByCommit reports the files of git that a commit with a message may replace.
func isRewrittenByCommit(it *plan.Item) bool {
	_, isBranch := relpath.Below(".git/refs/heads", it.Path)
	return isBranch || it.Path == ".git/index"
}

// filesAt returns what a layer has at some paths that no move has touched.
func filesAt(l *layer.Layer, paths []string) *layer.Layer {
	part := layer.New()
	for _, path := range paths {
		part.Add(&layer.Slot{Path: path, Real: path, Node: l.Nodes[path], Base: l.Bases[path]})
	}
	return part
}

// branchTrial makes the throwaway session for a check, whose view is what the branch will hold.
func (s *Session) branchTrial(ctx context.Context, options CommitOptions) (trial *Session, digest string, err error) {
	sv, thaw, err := s.frozenSurvey(ctx, everything)
	if err != nil {
		return nil, "", err
	}
	defer thaw()
	planned, err := sv.planBranchCommit(ctx, options)
	if err != nil {
		return nil, "", err
	}
	landing := sv.Extract(func(*plan.Item) bool { return true })
	if err := s.store.write(s.branch, landing, planned.LeftOut); err != nil {
		return nil, "", err
	}
	if err := sv.fit(ctx, "commit", landing); err != nil {
		return nil, "", err
	}
	trial, err = s.store.createOver(s.branch, sessionRecord{Throwaway: true}, &view.Transition{Next: landing, State: s.view.State()})
	return trial, planned.Result.Digest, err
}

// undoBranchCommit moves the real branch back. A commit that was made from uncommitted work is taken
// out of the session too, unless the session has built on it.
func (u *undoing) undoBranchCommit(ctx context.Context) error {
	s := u.session
	stuck, err := s.store.git.CheckRevert(ctx, u.entry.Git)
	if err != nil {
		return err
	}
	if err := refuseConflicts("undo", "Put the branch back, or switch away from it, and run it again.", nil, stuck...); err != nil {
		return err
	}
	if err := u.seal(ctx, isRewrittenByCommit); err != nil {
		return err
	}
	next := u.Layer.Clone()
	isAsWritten := func(path string) bool {
		now, written := next.Nodes[path], u.other.Nodes[path]
		return now != nil && (now.SameContent(written) || s.store.isRefreshOf(path, written, now))
	}
	// A HEAD that is elsewhere, as during a rebase, may stand on the commit.
	head, _ := readFile(s.Tree(), ".git/HEAD")
	builtOn := strings.TrimSpace(string(head)) != "ref: refs/heads/"+s.Branch().Branch
	for path := range u.other.Nodes {
		builtOn = builtOn || path != ".git/index" && !isAsWritten(path)
	}
	for path := range u.other.Nodes {
		// An index that has changed since may hold what no file does, so it stays.
		if !builtOn && isAsWritten(path) {
			next.Remove(&layer.Slot{Path: path, Real: path, Node: next.Nodes[path], Base: next.Bases[path]})
			next.Add(&layer.Slot{Path: path, Real: path, Node: u.saved.Nodes[path], Base: u.saved.Bases[path]})
		}
	}
	next.Normalize()
	u.result.Paths = u.entry.Landed
	built, err := s.build(ctx, nil, &journal{Git: u.entry.Git, Undo: true})
	if err == nil {
		err = built.land(ctx, view.Transition{Next: next, State: s.view.State(), Also: s.logHistory(nil, u.entry)})
	}
	if err == nil {
		s.noteHistory(nil, u.entry)
	}
	return err
}

// isRefreshOf reports two sealed versions of git's index that differ only in their cached stat data.
func (s *Store) isRefreshOf(path string, earlier, later *layer.Record) bool {
	before, err := s.openBody(earlier.Body, earlier.Size)
	if err != nil {
		return false
	}
	defer before.Close()
	after, err := s.openBody(later.Body, later.Size)
	if err != nil {
		return false
	}
	defer after.Close()
	return s.git.Cosmetic(path, before, after)
}
