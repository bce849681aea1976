package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/transaction"
)

// Sync merges the real tree's newer edits into the session, and accepts a switch of branch. Conflict
// markers go into the session only.
func (s *Session) Sync(ctx context.Context) (result SyncResult, err error) {
	if s.branch != nil {
		return result, newError(ErrInvalid, "", "the session %q is on a branch, so it is rebased and not merged", s.Name())
	}
	// A new ignored tree has nothing to merge with.
	relevant := func(_ *survey, it *plan.Item) bool {
		return it.Class != plan.GitState && !it.IsScratch() &&
			(it.IgnoredTree == "" || it.Base != nil && it.Node != nil && s.store.hasChanged(it))
	}
	err = s.rewriteFrozen(ctx, relevant, func(sv *survey) error {
		if err := sv.needGit("sync"); err != nil {
			return err
		}
		selected := map[*plan.Item]bool{}
		for _, it := range sv.Items {
			if it.Kind != "" && relevant(sv, it) {
				selected[it] = true
				if it.Partner != nil {
					selected[it.Partner] = true
				}
			}
		}
		if err := sv.seal(ctx, func(it *plan.Item) bool { return selected[it] }); err != nil {
			return err
		}
		for it := range sv.ToCommit(Selection{}) {
			selected[it] = true
		}
		outcomes, err := sv.checker().Check(ctx, sv.Survey, selected)
		if err != nil {
			return err
		}
		if err := s.store.site.FailPoint("merged"); err != nil {
			return err
		}
		y := syncer{survey: sv, rewrite: rewrite{kind: kindSync, next: sv.WithoutWaypoints(), state: s.view.State()}, ofItem: map[*plan.Item]*plan.Outcome{}}
		for _, o := range outcomes {
			y.ofItem[o.Item] = o
		}
		for _, o := range outcomes {
			if err := y.take(ctx, o); err != nil {
				return err
			}
		}
		y.acceptSwitches()
		result = y.result
		if !y.changed {
			s.view.ForgetReads()
			return nil
		}
		return y.apply(ctx, sv)
	})
	return result, err
}

func (s *Store) hasChanged(it *plan.Item) bool {
	stat, _ := s.shared.Real.Lstat(it.Real)
	return stat.Identity != it.Base.Identity
}

type syncer struct {
	*survey
	rewrite
	ofItem  map[*plan.Item]*plan.Outcome
	result  SyncResult
	changed bool
}

// take brings one outcome into the session.
func (y *syncer) take(ctx context.Context, o *plan.Outcome) (err error) {
	against := o
	if o.Kind == Renamed && !o.IsDir() {
		against = y.ofItem[o.Partner]
	}
	record := o.Result
	switch {
	case o.Strangers && o.Node == nil:
		// The directory comes back, with only its new files in it.
		for above := range relpath.Upward(o.Real) {
			if dir := y.ByReal[above]; dir != nil && dir.Node == nil && !dir.Vacated {
				y.next.Remove(dir.Slot)
			}
		}
	case o.Merged && record == nil:
		y.next.Remove(o.Slot)
	case o.Marked != nil && o.Class == plan.Ignored:
		// Programs read these files. Markers would break them, and nobody is there to resolve them.
		y.result.Kept = append(y.result.Kept, Failure{o.Path, o.Conflict + "; it is ignored, so it gets no markers"})
		return nil
	case o.Marked != nil:
		if record, err = plan.WithContent(y.session.store.shared.Bodies, o.Result, o.Marked); err != nil {
			return err
		}
		y.result.Marked, y.changed = append(y.result.Marked, o.Path), true
		return y.rebase(ctx, o, against, record, true)
	case o.Conflict != "":
		y.result.Kept = append(y.result.Kept, Failure{o.Path, o.Conflict})
		return nil
	case o.Merged:
		err = y.rebase(ctx, o, against, record, false)
	default:
		return nil
	}
	y.result.Merged, y.changed = append(y.result.Merged, o.Path), true
	return err
}

// rebase stages record, with the real file that it was merged with as its base.
func (y *syncer) rebase(ctx context.Context, o, against *plan.Outcome, record *layer.Record, marked bool) error {
	base := new(*against.Current)
	base.ChangedAt, base.Synced, base.Marked = against.ChangedAt(), true, marked
	if base.IsRegular() {
		hash, _, err := y.session.store.keepReal(ctx, against.Real, against.Current)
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
