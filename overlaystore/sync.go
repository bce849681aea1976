package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/transaction"
)

// Sync merges the real tree's newer edits into the session, and accepts a switch of branch. Conflict
// markers go into the session only.
func (s *Session) Sync(ctx context.Context) (result SyncResult, err error) {
	// A new ignored tree has nothing to merge with.
	relevant := func(_ *survey, it *item) bool {
		return it.class != gitState && (it.fold == "" || it.Base != nil && it.Node != nil && s.store.hasChanged(it))
	}
	err = s.rewriteFrozen(ctx, relevant, func(sv *survey) error {
		selected := map[*item]bool{}
		for _, it := range sv.items {
			if it.kind != "" && relevant(sv, it) {
				if selected[it] = true; it.partner != nil {
					selected[it.partner] = true
				}
			}
		}
		if err := sv.seal(ctx, func(it *item) bool { return selected[it] }); err != nil {
			return err
		}
		for it := range sv.toCommit(Selection{}) {
			selected[it] = true
		}
		outcomes, err := checker{sv: sv}.check(ctx, selected)
		if err != nil {
			return err
		}
		if err := s.store.site.FailPoint("merged"); err != nil {
			return err
		}
		y := syncer{survey: sv, rewrite: rewrite{kind: kindSync, next: sv.withoutWaypoints(), state: s.view.State()}, ofItem: map[*item]*outcome{}}
		for _, o := range outcomes {
			y.ofItem[o.item] = o
		}
		for _, o := range outcomes {
			if err := y.take(o); err != nil {
				return err
			}
		}
		y.acceptSwitches()
		if result = y.result; !y.changed {
			s.view.ForgetReads()
			return nil
		}
		return y.apply(ctx, sv)
	})
	return result, err
}

func (s *Store) hasChanged(it *item) bool {
	stat, _ := s.shared.Real.Lstat(it.Real)
	return stat.Identity != it.Base.Identity
}

type syncer struct {
	*survey
	rewrite
	ofItem  map[*item]*outcome
	result  SyncResult
	changed bool
}

// take brings one outcome into the session.
func (y *syncer) take(o *outcome) (err error) {
	against := o
	if o.kind == Renamed && !o.IsDir() {
		against = y.ofItem[o.partner]
	}
	record := o.result
	switch {
	case o.strangers && o.Node == nil:
		// The directory comes back, with only its new files in it.
		for above := range relpath.Upward(o.Real) {
			if dir := y.byReal[above]; dir != nil && dir.Node == nil && !dir.Vacated {
				y.next.Remove(dir.Slot)
			}
		}
	case o.merged && record == nil:
		y.next.Remove(o.Slot)
	case o.marked != nil:
		if record, err = y.session.store.withContent(o.result, o.marked); err != nil {
			return err
		}
		y.result.Marked, y.changed = append(y.result.Marked, o.Path), true
		return y.rebase(o, against, record, true)
	case o.conflict != "":
		y.result.Kept = append(y.result.Kept, Failure{o.Path, o.conflict})
		return nil
	case o.merged:
		err = y.rebase(o, against, record, false)
	default:
		return nil
	}
	y.result.Merged, y.changed = append(y.result.Merged, o.Path), true
	return err
}

// rebase stages record, with the real file that it was merged with as its base.
func (y *syncer) rebase(o, against *outcome, record *layer.Record, marked bool) error {
	base := new(*against.current)
	base.ChangedAt, base.Synced, base.Marked = against.changedAt(), true, marked
	if base.IsRegular() {
		hash, _, err := y.session.store.keepReal(against.Real, against.current)
		if errors.Is(err, transaction.ErrChanged) {
			return newError(ErrConflict, "Run it again.", "sync refused: %q was edited in the real tree while it ran; nothing was changed", against.Real)
		} else if err != nil {
			return fmt.Errorf("read %q: %w", against.Real, err)
		}
		base.Hash, base.Kept = hash, true
	}
	y.next.Nodes[o.Path], y.next.Bases[against.Real] = record, base
	return nil
}

func (y *syncer) acceptSwitches() {
	for _, repository := range slices.DeleteFunc(slices.Clone(y.git.Repositories), func(r Repository) bool { return r.SwitchedTo == "" }) {
		y.rewrite.state.Positions[repository.Path], y.changed = y.session.store.git.Position(repository.Path), true
		y.result.Notes = append(y.result.Notes, fmt.Sprintf("The session now lands on %s, not on %s.", repository.SwitchedTo, repository.SwitchedFrom))
	}
}
