package overlaystore

import (
	"context"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Previewer is a Git that can say beforehand what a commit brings into the real repositories.
type Previewer interface {
	// Preview has an entry for each work tree in which something arrives. It changes nothing.
	Preview(ctx context.Context, state GitState) ([]Arrivals, error)
}

// Arrivals is what a commit of everything brings into one work tree's repository.
type Arrivals struct {
	// Repository is the work tree, as in Repository.Path.
	Repository string
	// Commits has the newest of the NewCommits, newest first.
	Commits    []ArrivingCommit
	NewCommits int
	// Refs has the real refs that are created or moved. HEAD is among them if it changes branch or
	// is detached.
	Refs []RefMove
	// Unseen has the first of the UnseenCount paths whose change in the commits is not in the pending
	// diff, each with the reason.
	Unseen      []Failure
	UnseenCount int
	// TakenBack has paths in which the commits hold what the owner took back.
	TakenBack []Failure
	// Problem says why the git state cannot land; the other fields may then be incomplete.
	Problem string
}

// ArrivingCommit is a git commit that the session made or merged.
type ArrivingCommit struct {
	ID, Subject string
	// Branch is the session's branch that has it; empty if only a tag or a detached HEAD does.
	Branch string
	// Ref is the real ref that will have it: that branch, or one that keeps it aside.
	Ref string
	// Paths has the first of the PathCount paths that it changes, relative to the workspace.
	Paths     []string
	PathCount int
}

// RefMove is a real ref that a commit creates or moves. Old is empty for a new one. For HEAD, a
// value may be the full name of a branch.
type RefMove struct{ Name, Old, New string }

// TakenBack is a change that the owner dropped while git in the session may have had it.
type TakenBack struct {
	Path string
	// Dropped is what the view had, and Kept what it had afterwards. Either is nil for no file.
	Dropped, Kept *Version
	// Whole says that no change to the path was left.
	Whole bool
	// Dir says that Path is one end of a directory's move. It has no versions.
	Dir bool
}

// gitStateToLand is gitState for a commit that has these outcomes.
func (sv *survey) gitStateToLand(outcomes []*plan.Outcome) (state GitState, err error) {
	state = sv.gitState()
	shown, movedDirs, effects := relpath.Set{}, relpath.Set{}, plan.EffectsOf(outcomes)
	for _, o := range outcomes {
		switch {
		case relpath.InGit(o.Path) && o.Write:
			state.Landing = append(state.Landing, o.Real)
		case o.Moved():
			movedDirs[o.Path], movedDirs[o.Node.Origin] = true, true
		}
	}
	for _, it := range sv.Items {
		if it.IsWork() && !effects.Idle(it) {
			shown[it.Path], shown[it.Real] = true, true
			shown.AddAbove(it.Path)
		}
	}
	state.Shows = func(path string) bool { return shown[path] || movedDirs.Covers(path) }
	state.TakenBack, err = sv.session.takenBack()
	return state, err
}

// arrivals previews the git state that a commit with these outcomes brings.
func (sv *survey) arrivals(ctx context.Context, outcomes []*plan.Outcome) ([]Arrivals, error) {
	previewer, previews := sv.session.store.git.(Previewer)
	if !previews || sv.git.Digest == "" {
		return nil, nil
	}
	state, err := sv.gitStateToLand(outcomes)
	if err != nil {
		return []Arrivals{{Repository: relpath.Top, Problem: err.Error()}}, nil
	}
	return previewer.Preview(ctx, state)
}

// refuseTakenBack stops a commit whose git commits hold what the owner took back, or may.
func (s *Session) refuseTakenBack(all []Arrivals) error {
	var failures []Failure
	for _, arrivals := range all {
		failures = append(failures, arrivals.TakenBack...)
		if arrivals.Problem != "" && s.view.State().TakenBack.Known() {
			failures = append(failures, Failure{arrivals.Repository, "its commits cannot be read: " + arrivals.Problem})
		}
	}
	if failures == nil {
		return nil
	}
	err := newError(ErrConflict, "Take that out of the commits in the session. Or run `stagefs commit --no-git` to land the files alone, "+
		"or `stagefs commit --force` to land the commits as they are.",
		"commit refused: the session's git commits hold what was taken back; nothing was written")
	err.Failures = failures
	return err
}

// ReadGit calls read with the session as version control sees it. No other operation runs meanwhile.
func (s *Session) ReadGit(ctx context.Context, read func(GitState) error) error {
	return s.operate(ctx, func() error {
		sv, err := s.survey(ctx, listed)
		if err != nil {
			return err
		}
		if s.branch != nil {
			return read(GitState{Session: s.Name(), Branch: s.branch.git, BranchState: sv.gitOnlyState()})
		}
		return read(sv.gitState())
	})
}
