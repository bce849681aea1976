package overlaystore

import (
	"context"
	"maps"
	"strconv"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

// Restore makes the session's changes, or those at the given paths, what they were at a checkpoint,
// and returns the paths that changed. The real tree is not touched.
func (s *Session) Restore(ctx context.Context, idOrName string, paths []string) ([]string, error) {
	if err := checkPaths(paths); err != nil {
		return nil, err
	}
	sc, r := scopeOf(s.store.wholeRepositories(paths)), rewrite{kind: kindRestore}
	err := s.rewriteFrozen(ctx, listed, func(sv *survey) error {
		checkpoint, saved, err := s.openCheckpoint(idOrName)
		if err != nil {
			return err
		}
		if err := sv.checkKnown(paths, saved); err != nil {
			return err
		}
		omitted := scopeOf(checkpoint.Omitted).named
		spared := func(it *item) bool {
			return it.Node != nil && it.Node.Soft && it.Node.Borrowed || omitted[it.fold] && sv.loose(it)
		}
		if err := sv.seal(ctx, func(it *item) bool {
			return !spared(it) || saved.byPath[it.Path] != nil || saved.byReal[it.Real] != nil
		}); err != nil {
			return err
		}
		r.next, r.state = sv.restored(saved, sc, spared), s.view.State()
		r.state.Positions = withPositions(r.state.Positions, checkpoint.Positions)
		return r.apply(ctx, sv)
	})
	return r.paths, err
}

// withPositions adds the positions of work that comes back. Those of work that is there win.
func withPositions(current, returning map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, returning)
	maps.Copy(merged, current)
	return merged
}

func (s *Session) openCheckpoint(idOrName string) (*historyRecord, *survey, error) {
	id, _ := strconv.ParseUint(idOrName, 10, 64)
	checkpoint := s.newest(func(r *historyRecord) bool {
		return r.Kind == kindCheckpoint && (r.ID == id || r.Name != "" && r.Name == idOrName)
	})
	if checkpoint == nil {
		var names []string
		for _, entry := range s.Log() {
			names = append(names, entry.Name)
		}
		return nil, nil, newError(ErrNotFound, didYouMean(idOrName, names)+"Run `stagefs log` to see its checkpoints.",
			"the session %q has no checkpoint %q", s.name, idOrName)
	}
	saved, err := s.store.readLayer(checkpoint.Saved)
	if err != nil {
		return nil, nil, err
	}
	s.store.followLandedMoves(saved)
	return checkpoint, newSurvey(s, saved), nil
}

// restored returns the session's layer with what the scope covers taken from saved.
func (sv *survey) restored(saved *survey, sc scope, spared func(*item) bool) *layer.Layer {
	if sc.whole {
		next := saved.layer.Clone()
		for _, it := range sv.items {
			if spared(it) && next.Nodes[it.Path] == nil && next.Bases[it.Real] == nil && !underFile(next, it.Path) {
				next.Add(it.Slot)
			}
		}
		return next
	}
	returning, moves := newItemSet(), saved.moves()
	for _, it := range saved.differences(sv.layer) {
		if sc.covers(it) {
			returning.add(it)
		}
	}
	returning.close(func(it *item) {
		add := func(other *item) {
			if other != nil && other.differsFrom(sv.layer) {
				returning.add(other)
			}
		}
		saved.otherEnds(it, moves, add)
		for above := range relpath.Above(it.Path) {
			if dir := saved.byPath[above]; dir != nil && dir.Node != nil && (dir.Moved() || dir.Node.Origin == "") {
				add(dir)
			}
		}
		if it.Moved() {
			for _, inner := range saved.below(it.Path) {
				add(inner)
			}
		}
	})

	var seeds []*item
	for _, it := range sv.items {
		inTheWay := returning.has[saved.byPath[it.Path]] || returning.has[saved.byReal[it.Real]]
		if inTheWay || sc.covers(it) && !spared(it) && (it.Node != nil && it.Node.Soft || it.differsFrom(saved.layer)) {
			seeds = append(seeds, it)
		}
	}
	next := sv.withoutWaypoints()
	for it := range sv.toDiscard(seeds, spared) {
		if it.differsFrom(saved.layer) || it.Node != nil && it.Node.Soft {
			next.Remove(it.Slot)
		}
	}
	// A removal may have taken a base that the checkpoint has too, under another path in the view.
	for _, it := range saved.items {
		if returning.has[it] || (sc.covers(it) || sv.layer.Bases[it.Real] != nil) && it.Node == nil && !it.Vacated && next.Bases[it.Real] == nil {
			next.Add(it.Slot)
		}
	}
	return next
}
