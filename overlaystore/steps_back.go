package overlaystore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/steps"
)

const (
	kindRewind = "rewind"
	kindRevert = "revert"
)

// StepsResult says what Rewind, Revert or RestoreTo did.
type StepsResult struct {
	// Step is the one that it went back to, or took back.
	Step uint64
	// Paths has what changed in the view. Merged are those that kept later edits.
	Paths, Merged []string
	// Kept has what stays as it is, since going back would lose what no step wrote.
	Kept []Failure
	// Git says that git's state went back too. GitLanded says that some of it did not, since a commit
	// has taken it to the real tree.
	Git, GitLanded bool
	// Ignored counts the files that those steps wrote, and that were not kept.
	Ignored int
}

// Rewind makes the view what it was just before a step, or before a prompt. With wholePrompt a step
// stands for its prompt, and no name for the last one.
func (s *Session) Rewind(ctx context.Context, name string, wholePrompt bool) (StepsResult, error) {
	return s.goBack(ctx, kindRewind, nil, func(t timeline, present steps.Present, result *StepsResult) (steps.Return, error) {
		find := t.find
		if wholePrompt {
			find = t.promptOf
		}
		found, err := find(name)
		if err != nil {
			return steps.Return{}, err
		}
		result.Step, result.Ignored = t.entries[found.first].Number, countIgnored(t.entries[found.first:])
		return s.recorder.Rewind(ctx, present, t.entries[found.first:], t.covers)
	})
}

// RestoreTo is Restore that also takes a step, and then gives the state just after it.
func (s *Session) RestoreTo(ctx context.Context, name string, paths []string) (result StepsResult, err error) {
	if !s.isStep(name) {
		result.Paths, err = s.Restore(ctx, name, paths)
		return result, err
	}
	if err := checkPaths(paths); err != nil {
		return result, err
	}
	return s.goBack(ctx, kindRestore, s.wholeRepositories(paths), func(t timeline, present steps.Present, result *StepsResult) (steps.Return, error) {
		found, err := t.find(name)
		if err == nil {
			err = t.checkKnown(paths)
		}
		if err != nil {
			return steps.Return{}, err
		}
		result.Step, result.Ignored = t.entries[found.last].Number, countIgnored(t.entries[found.last+1:])
		return s.recorder.Rewind(ctx, present, t.entries[found.last+1:], t.covers)
	})
}

// checkKnown refuses a path that is neither in the view nor in any entry.
func (t timeline) checkKnown(paths []string) error {
	unknown := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := t.session.view.Lstat(path)
		return err == nil
	})
	for i := 0; i < len(t.entries) && len(unknown) > 0; i++ {
		changes, err := t.session.journal.Changes(t.entries[i])
		if err != nil {
			return err
		}
		known := relpath.Set{}
		for _, change := range changes {
			known[change.Path] = true
			known.AddAbove(change.Path)
		}
		unknown = slices.DeleteFunc(unknown, func(path string) bool { return known[path] })
	}
	if len(unknown) > 0 {
		return unknownPath(unknown[0])
	}
	return nil
}

// Revert takes back one step by a three-way merge, or changes nothing.
func (s *Session) Revert(ctx context.Context, name string) (StepsResult, error) {
	return s.goBack(ctx, kindRevert, nil, func(t timeline, present steps.Present, result *StepsResult) (steps.Return, error) {
		found, err := t.find(name)
		if err != nil {
			return steps.Return{}, err
		}
		rewindInstead := fmt.Sprintf("`stagefs rewind %s` takes it back with all that came later.", name)
		if name[0] != '@' {
			return steps.Return{}, newError(ErrInvalid, rewindInstead, "revert takes one step, and %s is a prompt", name)
		}
		step := t.entries[found.first]
		result.Step, result.Ignored = step.Number, step.Ignored
		back, err := s.recorder.Revert(ctx, present, step, t.entries[found.first+1:])
		switch {
		case err != nil:
			return back, err
		case back.GitChangedLater:
			return back, newError(ErrConflict, "Use git itself in the view, or revert the later steps first. "+rewindInstead,
				"revert refused: %s changed git's state, which has changed again since and is never merged; nothing was changed", name)
		case len(back.Obstacles) > 0:
			refusal := newError(ErrConflict, "Revert the later steps on those paths first. "+rewindInstead,
				"revert refused: later changes build on %s; nothing was changed", name)
			refusal.Failures = failuresOf(back.Obstacles)
			return back, refusal
		}
		return back, nil
	})
}

func failuresOf(reasons map[string]string) (failures []Failure) {
	for _, path := range slices.Sorted(maps.Keys(reasons)) {
		failures = append(failures, Failure{Path: path, Reason: reasons[path]})
	}
	return failures
}

func countIgnored(entries []*steps.Entry) (count int) {
	for _, entry := range entries {
		count += entry.Ignored
	}
	return count
}

// gitLanded returns when a commit that stands last took git's state to the real tree.
func (s *Session) gitLanded() (at time.Time) {
	if commit := s.newest(func(r *historyRecord) bool { return r.Kind == kindCommit && len(r.Git) > 0 }); commit != nil {
		at = commit.Time
	}
	return at
}

// replacedByCommits returns the real files that undo has a copy of. A damaged entry has none.
func (s *Session) replacedByCommits() (replaced []*layer.Base) {
	for _, record := range s.history {
		if record.Kind != kindCommit {
			continue
		}
		committed, _ := s.store.readLayer(record.Saved)
		for _, base := range committed.Bases {
			if base.Kept {
				replaced = append(replaced, base)
			}
		}
	}
	return replaced
}

// wayBack works out a Return, and says in result where it leads.
type wayBack func(t timeline, present steps.Present, result *StepsResult) (steps.Return, error)

func (s *Session) goBack(ctx context.Context, kind string, paths []string, way wayBack) (result StepsResult, err error) {
	notIgnored := func(sv *survey, it *plan.Item) bool { return it.Class == plan.GitState || listed(sv, it) }
	err = s.rewriteFrozen(ctx, notIgnored, func(sv *survey) error {
		t, err := s.timeline(StepQuery{Paths: paths})
		if err != nil {
			return err
		}
		present := steps.Present{Layer: sv.Layer, GitLanded: s.gitLanded(), Replaced: s.replacedByCommits}
		back, err := way(t, present, &result)
		if err != nil {
			return err
		}
		// A path may have come to be ignored since its step, and undo needs what it holds.
		unsealed := func(it *plan.Item) bool {
			return it.Node != nil && it.Node.Work != 0 && back.Next.Nodes[it.Path] != it.Node
		}
		if slices.ContainsFunc(sv.Items, unsealed) {
			if err := sv.seal(ctx, unsealed); err != nil {
				return err
			}
			if back, err = way(t, present, &result); err != nil {
				return err
			}
		}
		result.Merged, result.Kept, result.GitLanded = back.Merged, failuresOf(back.Obstacles), back.GitLanded
		result.Git = s.recorder.ChangesGit(ctx, sv.Layer, back.Next)
		r := rewrite{kind: kind, next: back.Next, state: s.view.State()}
		// Otherwise git's state goes back with the files, and its commits lose the change too.
		r.takesBack = kind == kindRevert || !t.scope.Whole
		if r.state.TakenBack, err = s.store.joinTakenBack(r.state.TakenBack, back.TakenBack); err != nil {
			return err
		}
		if position := s.store.git.Position(relpath.Top); position != "" {
			r.state.Positions = withPositions(r.state.Positions, map[string]string{relpath.Top: position})
		}
		err = r.apply(ctx, sv)
		result.Paths = r.paths
		return err
	})
	return result, err
}
