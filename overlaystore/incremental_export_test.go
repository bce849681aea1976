package overlaystore

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/plan"
)

// BundleEagerly makes even a tiny session have bundles, of at most the given size.
func (s *Session) BundleEagerly(most int) {
	s.memory.bundles.Sizes = bundle.Sizes{Session: 1, Least: 1, Usual: max(1, most/2), Most: most}
}

// SetScratch replaces Options.Scratch.
func (s *Store) SetScratch(load func() (func(string, bool) bool, string)) { s.scratch = load }

// ItemsSurveyed says how many items a survey has that leaves out all it can.
func (s *Session) ItemsSurveyed(ctx context.Context) (items, bundles int, err error) {
	err = s.operate(ctx, func() error {
		sv, err := surveyor{session: s, seals: listed, leavesOut: bundle.All}.live(ctx)
		if err == nil {
			items, bundles = len(sv.Items), len(sv.leftOut)
		}
		return err
	})
	return items, bundles, err
}

// surveyAfresh uses no bundle and no cached answer, and leaves the session's as they are.
func (s *Session) surveyAfresh(ctx context.Context, seals depth) (*survey, error) {
	snapshot, revision := s.view.Snapshot()
	sv := newSurvey(s, snapshot)
	sv.revision = revision
	if err := sv.classify(ctx); err != nil {
		return nil, err
	}
	if err := sv.seal(ctx, func(it *plan.Item) bool { return seals(sv, it) }); err != nil {
		return nil, err
	}
	return sv, sv.inspectGit(ctx)
}

// StatusAfresh is Status and Summary by a full survey. It fails if the view's state is not what that finds.
func (s *Session) StatusAfresh(ctx context.Context, all bool) (status Status, summary Summary, err error) {
	err = s.operate(ctx, func() error {
		sv, err := s.surveyAfresh(ctx, listed)
		if err != nil {
			return err
		}
		if got, want := s.view.State(), sv.state(); got.Since != want.Since || len(got.Positions) != len(want.Positions) {
			return fmt.Errorf("the state is %+v, and a full survey finds %+v", got, want)
		}
		summary = sv.summary(sv.Items)
		status, err = sv.status(ctx, all)
		return err
	})
	return status, summary, err
}

// CheckCheckpoint compares a checkpoint that was just taken with the one that a full survey gives.
func (s *Session) CheckCheckpoint(ctx context.Context, id uint64, automatic bool, since time.Time) error {
	return s.operate(ctx, func() error {
		sv, err := s.surveyAfresh(ctx, func(sv *survey, it *plan.Item) bool { return !automatic || !sv.Loose(it) })
		if err != nil {
			return err
		}
		want, err := sv.checkpoint(CheckpointOptions{Automatic: automatic})
		if err != nil {
			return err
		}
		got := s.newest(func(r *historyRecord) bool { return r.ID == id })
		// An identical earlier one is used again, with the count of its time.
		if !reflect.DeepEqual(got.Omitted, want.Omitted) || got.Changes != want.Changes && got.Time.After(since) {
			return fmt.Errorf("it omits %q and counts %d, want %q and %d", got.Omitted, got.Changes, want.Omitted, want.Changes)
		}
		gotLayer, err := s.store.readLayer(got.Saved)
		if err != nil {
			return err
		}
		wantLayer, err := s.store.readLayer(want.Saved)
		if err != nil {
			return err
		}
		gotSlots, wantSlots := gotLayer.Slots(), wantLayer.Slots()
		for i := range min(len(gotSlots), len(wantSlots)) {
			a, b := gotSlots[i], wantSlots[i]
			// A directory follows the times of its real one, which is no change to the session.
			sameDir := a.Node != nil && a.Node.IsDir() && a.Node.Origin != "" && plan.SameFile(a.Node, b.Node)
			if a.Path != b.Path || !reflect.DeepEqual(a.Base, b.Base) || !sameDir && !reflect.DeepEqual(a.Node, b.Node) {
				return fmt.Errorf("it has %q\n%+v\n%+v\nwant %q\n%+v\n%+v", a.Path, a.Node, a.Base, b.Path, b.Node, b.Base)
			}
		}
		if len(gotSlots) != len(wantSlots) {
			return fmt.Errorf("it has %q, want %q", gotLayer.Paths(), wantLayer.Paths())
		}
		return nil
	})
}
