package overlaystore

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// rewrite is an operation that changes the session and not the real tree.
type rewrite struct {
	// kind is that of its history entry.
	kind  string
	next  *layer.Layer
	state view.State
	// takesBack says that the owner rejects what it replaces, so that git commits must not bring it in.
	takesBack bool
	// named has the paths that the owner gave. Ignored files are taken back only by name.
	named relpath.Set
	// shown, if set, takes the place of paths: a branch session does not compare with what lies under it.
	shown []string
	// paths are those that it changes; set by apply.
	paths []string
}

// fit makes an edited layer ready to install.
func (sv *survey) fit(ctx context.Context, operation string, next *layer.Layer) error {
	if err := sv.retime(ctx, next); err != nil {
		return err
	}
	// The waypoints that are still needed keep their times.
	mapping := next.Mapping()
	for path, record := range sv.Layer.Nodes {
		missingWaypoint := sv.ByPath[path] == nil && next.Nodes[path] == nil
		if missingWaypoint && mapping.Real(path) == record.Origin && next.Bases[record.Origin] == nil && !next.UnderFile(path) {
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
	replaced, added := sv.Differences(r.next), after.Differences(sv.Layer)
	if err := after.classify(ctx); err != nil {
		return err
	}
	if r.paths = plan.ChangedPaths(sv.Survey, after.Survey); r.shown != nil {
		r.paths = slices.Compact(slices.Sorted(slices.Values(r.shown)))
	}
	if slices.ContainsFunc(replaced, (*plan.Item).Unsealed) {
		return errors.New("a file that would be replaced was not saved for undo; nothing was changed")
	}
	if r.takesBack && s.branch == nil {
		var err error
		if r.state.TakenBack, err = s.store.noteTakenBack(r.state.TakenBack, sv, after, r.named); err != nil {
			return err
		}
	}
	var entry *historyRecord
	if len(replaced)+len(added) > 0 || r.kind == kindSync {
		var err error
		replaced, added = plan.SharingKeys(sv.Survey, after.Survey, replaced, added)
		if entry, err = s.newHistory(historyRecord{Kind: r.kind, Changes: len(r.paths)}, sv.LayerOf(replaced), after.LayerOf(added)); err != nil {
			return err
		}
	}
	if err := sv.fit(ctx, r.kind, r.next); err != nil {
		return err
	}
	err := sv.installRewrite(ctx, r.kind, view.Transition{Next: r.next, State: r.state, ForgetReads: r.kind == kindSync, Also: s.logHistory(entry, nil)})
	if err == nil {
		s.noteHistory(entry, nil)
	}
	return err
}

// afterChange brings the mount up to date, and the session's state in line with what is left.
func (s *Session) afterChange(ctx context.Context) {
	err := s.operate(ctx, func() error {
		_, err := surveyor{session: s, seals: listed, leavesOut: bundle.All}.live(context.WithoutCancel(ctx))
		return err
	})
	if err != nil {
		slog.Warn("cannot look at the session after a change", "session", s.Name(), "error", err)
		s.view.Settle()
	}
}

// rewriteFrozen runs an operation that is given a survey of the frozen session.
func (s *Session) rewriteFrozen(ctx context.Context, seals depth, work func(*survey) error) error {
	err := s.operate(ctx, s.unlessHeld(func() error {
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
