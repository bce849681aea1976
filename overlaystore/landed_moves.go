package overlaystore

import (
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/view"
)

// hasLanded reports whether the real tree has made a slot's move too: the owner did, or a fork's
// commit, or a commit made after the layer was saved.
func (s *Store) hasLanded(l *layer.Layer, slot *layer.Slot) bool {
	if !slot.Moved() || slot.Path == slot.Node.Origin || l.Bases[slot.Node.Origin] == nil {
		return false
	}
	stat, _ := s.shared.Real.Lstat(slot.Path)
	source, _ := s.shared.Real.Lstat(slot.Node.Origin)
	arrived := stat.IsDir() && stat.Ino == l.Bases[slot.Node.Origin].Ino && source.Ino != stat.Ino
	return arrived && slot.Real == slot.Path && slot.Base == nil
}

// followLandedMoves takes the moves that have landed out of a layer.
func (s *Store) followLandedMoves(l *layer.Layer) {
	moves := map[string]string{}
	for _, slot := range l.Slots() {
		if s.hasLanded(l, slot) {
			moves[slot.Node.Origin] = slot.Path
		}
	}
	l.Relocate(moves)
}

// followLandedMoves does the same for the session, whose directory would otherwise show empty.
func (sv *survey) followLandedMoves() (followed bool, err error) {
	s := sv.session
	if !slices.ContainsFunc(sv.Items, func(it *plan.Item) bool { return s.store.hasLanded(sv.Layer, it.Slot) }) {
		return false, nil
	}
	defer s.view.Freeze()()
	next, _ := s.view.Snapshot()
	s.store.followLandedMoves(next)
	if next.Normalize() != "" {
		return false, nil
	}
	return true, s.install(view.Transition{Next: next, State: s.view.State()})
}
