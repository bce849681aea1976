package overlaystore

import (
	"context"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/plan"
)

// Hide keeps the paths that rule picks from the session's mount and from the methods named InRun,
// until reveal is called. Nothing done there can change them. All else still has them. rule must
// pick what lies in a directory that it picks; it is called with the view locked.
func (s *Session) Hide(rule func(path string, isDir bool) bool) (reveal func()) {
	s.view.Settle()
	return s.view.Hide(rule)
}

// Hides reports whether any Hide is in force.
func (s *Session) Hides() bool { return s.view.Hides() }

// ViewInRun is View without what is hidden.
func (s *Session) ViewInRun() View { return s.View().InRun() }

// StatusInRun is Status without what is hidden.
func (s *Session) StatusInRun(ctx context.Context, all bool) (status Status, err error) {
	err = s.operate(ctx, func() error {
		sv, err := s.consistentSurvey(ctx, listed)
		if err != nil {
			return err
		}
		sv.dropHidden()
		status, err = sv.status(ctx, all)
		return err
	})
	for i := range status.Changes {
		// The details can name real files.
		status.Changes[i].Conflict, _, _ = strings.Cut(status.Changes[i].Conflict, ": ")
	}
	for i, arrivals := range status.Arrivals {
		// The reasons come from reading real files.
		status.Arrivals[i].Unseen = slices.DeleteFunc(arrivals.Unseen, func(unseen Failure) bool { return s.view.ConcealsPast(unseen.Path, false) })
	}
	return status, err
}

func (sv *survey) dropHidden() {
	view := sv.session.view
	hidden := func(it *plan.Item) bool {
		return it != nil && (view.Conceals(it.Path) || it.Base.Exists() && view.ConcealsPast(it.Real, it.Base.IsDir()))
	}
	sv.Items = slices.DeleteFunc(sv.Items, func(it *plan.Item) bool {
		if !hidden(it) && !hidden(it.Partner) {
			return false
		}
		delete(sv.ByPath, it.Path)
		delete(sv.ByReal, it.Real)
		return true
	})
}

// DiffInRun takes what is hidden out of the diff of a selection.
func (s *Session) DiffInRun(files []FileDiff, selection Selection) ([]FileDiff, error) {
	var shown []FileDiff
	for _, file := range files {
		if file.Old != nil && s.view.ConcealsPast(file.Path, false) {
			file.Old = nil
		}
		if (file.Old != nil || file.New != nil) && !s.view.Conceals(file.Path) {
			shown = append(shown, file)
		}
	}
	for _, path := range selection.Paths {
		if _, absent := s.view.Lstat(path); s.view.Conceals(path) || absent != nil && s.view.ConcealsPast(path, false) {
			return nil, unknownPath(path)
		}
	}
	return shown, nil
}
