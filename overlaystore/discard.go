package overlaystore

import (
	"context"
	"slices"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Discard drops the selected changes, and returns their paths. Undo brings them back.
func (s *Session) Discard(ctx context.Context, selection Selection) ([]string, error) {
	if err := checkPaths(selection.AllPaths()); err != nil {
		return nil, err
	}
	if s.branch != nil {
		return s.discardInBranch(ctx, selection)
	}
	sc, inPart := plan.ScopeOf(s.wholeRepositories(selection.AllPaths())), relpath.Set{}
	for _, choice := range selection.Choices {
		inPart[choice.Path] = choice.Part != nil
	}
	spared := func(it *plan.Item) bool {
		// A touch stays: with its old time back, a file could look older than what was built since.
		return selection.Ignored && it.Class != plan.Ignored || it.IsTouch()
	}
	chosen := func(it *plan.Item) bool { return sc.Covers(it) && !spared(it) }
	r := rewrite{kind: kindDiscard, takesBack: true, named: sc.Named}
	err := s.rewriteFrozen(ctx, func(sv *survey, it *plan.Item) bool { return listed(sv, it) || chosen(it) }, func(sv *survey) error {
		if err := sv.checkKnown(selection.Paths); err != nil {
			return err
		}
		if err := sv.needGit("discard of what is ignored"); err != nil && selection.Ignored {
			return err
		}
		sv.NameScratch(plan.ScopeOf(selection.Paths))
		picked, err := sv.chosen(selection.Choices)
		if err != nil {
			return err
		}
		dropped := sv.ToDiscard(slices.DeleteFunc(slices.Clone(sv.Items), func(it *plan.Item) bool { return !chosen(it) || inPart[it.Path] }), spared)
		if err := sv.refuseUnchosen(picked, dropped); err != nil {
			return err
		}
		if err := sv.seal(ctx, func(it *plan.Item) bool { return dropped[it] }); err != nil {
			return err
		}
		parts, err := sv.parts(selection.Choices)
		if err != nil {
			return err
		}
		r.next, r.state = sv.WithoutWaypoints(), s.view.State()
		for it := range dropped {
			r.next.Remove(it.Slot)
		}
		for it, record := range parts {
			if dropped[it] {
				return newError(ErrInvalid, "", "%q goes with its directory, so a part of it cannot stay", it.Path)
			}
			r.next.Nodes[it.Path] = record
		}
		return r.apply(ctx, sv)
	})
	return r.paths, err
}

// wholeRepositories widens a path among a repository's HEAD, index and refs to all of its .git,
// since those make sense only together.
func (s *Session) wholeRepositories(paths []string) []string {
	widened := slices.Clone(paths)
	for i, path := range paths {
		for above := range relpath.Above(path) {
			if _, name := relpath.Split(above); name == ".git" && s.role(path) == RoleState {
				widened[i] = above
			}
		}
	}
	return widened
}
