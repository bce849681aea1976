package overlaystore

import (
	"errors"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// The types that say which changes an operation is about.
type (
	// Selection picks among a session's changes. Its Paths cover what lies below them; with none, and
	// no Choices, all is picked. Ignored adds what git ignores to a commit or diff, and limits a
	// discard to it. Choices picks exactly those changes, in place of Paths; Diff takes none.
	Selection = plan.Selection
	// Choice is a change that was looked at and picked: its Path, the Change.Version that was shown,
	// and a Part, which is nil for the whole change. Unlike a path, it brings no other change along.
	Choice = plan.Choice
	// Part is a file with some of its change: the Content that a commit applies, or that a discard
	// leaves. OldMode gives it the permissions of its base.
	Part = plan.Part
)

func checkPaths(paths []string) error {
	for _, path := range paths {
		if !relpath.Valid(path) {
			return newError(ErrInvalid, "", "%q is not a clean path relative to the workspace", path)
		}
	}
	return nil
}

// checkKnown refuses a path that names nothing, so that a typing error is not an empty result.
func (sv *survey) checkKnown(paths []string, others ...*survey) error {
	for _, path := range paths {
		if _, _, inRoot := RootOf(sv.session.Roots(), path); relpath.Outside(path) && !inRoot {
			return newError(ErrInvalid, "", "%q is outside the workspace, and in no other root of the session", path)
		}
		_, err := sv.session.view.Lstat(path)
		if err != nil && !slices.ContainsFunc(append(others, sv), func(known *survey) bool {
			return known.ByReal[path] != nil || len(known.Below(path)) > 0
		}) {
			return unknownPath(path)
		}
	}
	return nil
}

func unknownPath(path string) error {
	return newError(ErrNotFound, "Run `stagefs status` to see the changed paths.", "%q is neither in the session nor among its changes", path)
}

// Stale is the error for choices whose paths no longer have the version that they name.
func Stale(paths []string) error {
	err := newError(ErrConflict, "Review it again.", "the selection has changed since it was shown; nothing was changed")
	for _, path := range paths {
		err.Failures = append(err.Failures, Failure{path, "changed since it was shown"})
	}
	return err
}

// chosen returns the items that the choices stand for, provided that none is stale.
func (sv *survey) chosen(choices []Choice) (map[*plan.Item]bool, error) {
	chosen, stale := sv.Chosen(choices)
	if stale != nil {
		return nil, Stale(stale)
	}
	return chosen, nil
}

// refuseUnchosen stops an operation that would affect changes which nobody chose.
func (sv *survey) refuseUnchosen(chosen, affected map[*plan.Item]bool) error {
	unchosen := sv.Unchosen(chosen, affected)
	if unchosen == nil {
		return nil
	}
	err := newError(ErrConflict, "Select those too, or leave out the directory that they lie in.",
		"the selection would take other changes along; nothing was changed")
	for _, path := range unchosen {
		err.Failures = append(err.Failures, Failure{path, "cannot be separated from a selected change"})
	}
	return err
}

// parts returns the record of each file that is chosen in part.
func (sv *survey) parts(choices []Choice) (map[*plan.Item]*layer.Record, error) {
	records, err := sv.Parts(sv.session.store.shared.Bodies, choices)
	if errors.Is(err, plan.ErrIndivisible) {
		return nil, newError(ErrInvalid, "", "%v", err)
	}
	return records, err
}
