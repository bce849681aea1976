package overlaystore

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/view"
)

// rewrite is an operation that changes the session and not the real tree.
type rewrite struct {
	// kind is that of its history entry.
	kind  string
	next  *layer.Layer
	state view.State
	// paths are those that it changes; set by apply.
	paths []string
}

// withoutWaypoints returns the survey's layer, ready to be edited and normalized again.
func (sv *survey) withoutWaypoints() *layer.Layer {
	edited := layer.New()
	for _, it := range sv.items {
		edited.Add(it.Slot)
	}
	return edited
}

// differsFrom reports whether another layer has something else in the item's place.
func (it *item) differsFrom(other *layer.Layer) bool {
	node, base := other.Nodes[it.Path], other.Bases[it.Real]
	if it.Buried || node != nil && (node.Soft || node.IsDir() && node.Origin == it.Real && base == nil) {
		node = nil
	}
	if (node == nil) != (it.Node == nil) || (base == nil) != (it.Base == nil) {
		return true
	}
	return node != nil && (node.Meta != it.Node.Meta || !node.SameContent(it.Node) || node.IsDir() && node.Origin != it.Node.Origin) ||
		base != nil && (base.Identity != it.Base.Identity || base.Synced != it.Base.Synced)
}

// differences returns the items of a survey that another layer does not have, soft ones aside.
func (sv *survey) differences(other *layer.Layer) (items []*item) {
	for _, it := range sv.items {
		if (it.Node == nil || !it.Node.Soft) && it.differsFrom(other) {
			items = append(items, it)
		}
	}
	return items
}

// sharingKeys adds to the items of two surveys those of the other that have the same node or base,
// so that swapping one list for the other loses neither. They differ where a directory was moved.
func sharingKeys(before, after *survey, replaced, added []*item) (_, _ []*item) {
	set := newItemSet()
	for _, it := range slices.Concat(replaced, added) {
		set.add(it)
	}
	set.close(func(it *item) {
		for _, sv := range []*survey{before, after} {
			if twin := sv.byPath[it.Path]; twin != nil && it.Node != nil && twin.Node != nil && !twin.Node.Soft {
				set.add(twin)
			}
			if twin := sv.byReal[it.Real]; twin != nil && it.Base != nil && twin.Base != nil {
				set.add(twin)
			}
		}
	})
	unchosen := func(it *item) bool { return !set.has[it] }
	return slices.DeleteFunc(slices.Clone(before.items), unchosen), slices.DeleteFunc(slices.Clone(after.items), unchosen)
}

func layerOf(sv *survey, items []*item) *layer.Layer {
	set := map[*item]bool{}
	for _, it := range items {
		set[it] = true
	}
	return sv.extract(func(it *item) bool { return set[it] })
}

// fit makes an edited layer ready to install.
func (sv *survey) fit(ctx context.Context, operation string, next *layer.Layer) error {
	if err := sv.retime(ctx, next); err != nil {
		return err
	}
	// The waypoints that are still needed keep their times.
	mapping := next.Mapping()
	for path, record := range sv.layer.Nodes {
		if sv.byPath[path] == nil && next.Nodes[path] == nil && mapping.Real(path) == record.Origin &&
			next.Bases[record.Origin] == nil && !underFile(next, path) {
			next.Nodes[path] = record
		}
	}
	if misfit := next.Normalize(); misfit != "" {
		err := newError(ErrConflict, "Discard or move that path first.", "%s refused: it does not fit the session's later changes; nothing was changed", operation)
		err.Failures = []Failure{{misfit, "it has since been moved, or replaced by another kind of file"}}
		return err
	}
	return nil
}

// apply installs a rewrite in the frozen session, with the history entry that can take it back.
// What it replaces must be sealed.
func (r *rewrite) apply(ctx context.Context, sv *survey) error {
	s := sv.session
	after := newSurvey(s, r.next.Clone())
	replaced, added := sv.differences(r.next), after.differences(sv.layer)
	if err := after.classify(ctx); err != nil {
		return err
	}
	r.paths = mergePaths(pathsOf(list(replaced, true)), pathsOf(list(added, true)))
	if slices.ContainsFunc(replaced, func(it *item) bool { return it.Node != nil && it.Node.Work != 0 && it.lost == "" }) {
		return errors.New("a file that would be replaced was not saved for undo; nothing was changed")
	}
	var entry *historyRecord
	if len(replaced)+len(added) > 0 || r.kind == kindSync {
		var err error
		replaced, added = sharingKeys(sv, after, replaced, added)
		if entry, err = s.newHistory(historyRecord{Kind: r.kind, Changes: len(r.paths)}, layerOf(sv, replaced), layerOf(after, added)); err != nil {
			return err
		}
	}
	if err := sv.fit(ctx, r.kind, r.next); err != nil {
		return err
	}
	err := s.install(view.Transition{Next: r.next, State: r.state, ForgetReads: r.kind == kindSync, Also: s.logHistory(entry, nil)})
	if err == nil {
		s.noteHistory(entry, nil)
	}
	return err
}

// afterChange brings the mount up to date, and the session's state in line with what is left.
func (s *Session) afterChange(ctx context.Context) {
	err := s.operate(func() error {
		_, err := s.survey(context.WithoutCancel(ctx), listed)
		return err
	})
	if err != nil {
		slog.Warn("cannot look at the session after a change", "session", s.name, "error", err)
		s.view.Settle()
	}
}

// rewriteFrozen runs an operation that is given a survey of the frozen session.
func (s *Session) rewriteFrozen(ctx context.Context, seals depth, work func(*survey) error) error {
	err := s.operate(s.unlessHeld(func() error {
		sv, thaw, err := s.frozenSurvey(ctx, seals)
		if err != nil {
			return err
		}
		defer thaw()
		return work(sv)
	}))
	if err == nil {
		s.afterChange(ctx)
	}
	return err
}
