package overlaystore

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/progress"
	"stagefs/overlaystore/internal/view"
)

// survey is a plan.Survey of a session, with what git says about it.
type survey struct {
	*plan.Survey
	session  *Session
	revision uint64
	git      GitReport
	// gitFailure says why the classes, or the report, may be wrong.
	gitFailure error
	// raced says that a file was removed while it was being sealed.
	raced bool
}

func newSurvey(session *Session, l *layer.Layer) *survey {
	return &survey{Survey: plan.NewSurvey(l), session: session}
}

// checker returns what compares the survey's items with the real tree.
func (sv *survey) checker() plan.Checker {
	store := sv.session.store
	drivers, _ := store.git.(plan.Drivers)
	return plan.Checker{Real: store.shared.Real, Bodies: store.shared.Bodies, Merger: store.git, Drivers: drivers, Ancestors: sv.git.Ancestors, Integrated: plan.ScopeOf(sv.git.Integrated).Named}
}

// depth says which items a survey seals.
type depth func(*survey, *plan.Item) bool

func everything(*survey, *plan.Item) bool { return true }

// listed leaves out what is ignored, unless only its hash can tell whether it has changed.
func listed(_ *survey, it *plan.Item) bool {
	loneIgnoredFile := it.Class == plan.Ignored && it.IgnoredTree == ""
	return it.Class == plan.Plain || it.Class == plan.Guarded || loneIgnoredFile && keepsSize(it)
}

// keepsSize reports whether the item is as long as its base, so that it may have the same content.
func keepsSize(it *plan.Item) bool {
	return it.Node != nil && it.Base != nil && it.Node.Size == it.Base.Size
}

// needsBaseHash reports whether the content of the item's base is unknown, and needed to merge or compare it.
func needsBaseHash(it *plan.Item) bool {
	unhashed := it.Base != nil && it.Base.IsRegular() && !it.Base.Hash.Known()
	mayMerge := it.Class != plan.Ignored && it.Class != plan.GitState
	return unhashed && (mayMerge || keepsSize(it))
}

// survey looks at the session while programs go on using it.
func (s *Session) survey(ctx context.Context, seals depth) (*survey, error) {
	if err := s.view.Flush(); err != nil {
		return nil, err
	}
	s.view.Settle()
	sv, err := s.look(ctx, seals)
	changed := false
	if err == nil {
		changed, err = sv.followLandedMoves()
	}
	if err == nil && (changed || sv.releaseUnchanged()) {
		s.view.Settle()
		sv, err = s.look(ctx, seals)
	}
	if err != nil {
		return nil, err
	}
	if !sv.raced {
		s.view.CorrectState(sv.revision, sv.state())
		s.view.Deliver()
	}
	return sv, nil
}

// frozenSurvey also freezes the view, until the caller thaws it. The slow part is done before that.
func (s *Session) frozenSurvey(ctx context.Context, seals depth) (sv *survey, thaw func(), err error) {
	if sv, err = s.survey(ctx, seals); err != nil {
		return nil, nil, err
	}
	thaw = s.view.Freeze()
	if sv.raced || s.view.Revision() != sv.revision {
		if sv, err = s.look(ctx, seals); err != nil {
			thaw()
			return nil, nil, err
		}
	}
	return sv, thaw, nil
}

// consistentSurvey has the content of every file that it seals.
func (s *Session) consistentSurvey(ctx context.Context, seals depth) (*survey, error) {
	sv, thaw, err := s.frozenSurvey(ctx, seals)
	if err == nil {
		thaw()
	}
	return sv, err
}

func (s *Session) look(ctx context.Context, seals depth) (*survey, error) {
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

// seal turns the content of the wanted items into bodies, and completes their bases.
func (sv *survey) seal(ctx context.Context, wanted func(*plan.Item) bool) error {
	var mu sync.Mutex // guards the survey
	sealed, lost := map[*layer.Record]*layer.Record{}, map[*layer.Record]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	started := map[*layer.Record]bool{}
	for i, it := range sv.Items {
		if it.IsSoft() || !wanted(it) {
			continue
		}
		if node := it.Node; node != nil && (node.Work != 0 || node.Borrowed) && !started[node] {
			progress.Report(ctx, "seal", i, len(sv.Items))
			started[node] = true
			group.Go(func() error {
				record, reason, err := sv.sealNode(ctx, node)
				mu.Lock()
				defer mu.Unlock()
				sealed[node], lost[node] = record, reason
				sv.raced = sv.raced || reason == removedMeanwhile
				return err
			})
		}
		if needsBaseHash(it) {
			group.Go(func() error {
				it.Base = sv.session.view.CompleteBase(ctx, it.Real, it.Base, keepsSize(it))
				mu.Lock()
				defer mu.Unlock()
				sv.Layer.Bases[it.Real] = it.Base
				return ctx.Err()
			})
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, it := range sv.Items {
		if record := sealed[it.Node]; record != nil {
			it.Node, sv.Layer.Nodes[it.Path] = record, record
		} else if reason := lost[it.Node]; reason != "" {
			it.Lost = reason
		}
	}
	sv.Reassess()
	return nil
}

const removedMeanwhile = "it was removed while it was being read"

func (sv *survey) sealNode(ctx context.Context, node *layer.Record) (record *layer.Record, lost string, err error) {
	if err := ctx.Err(); err != nil {
		return nil, "", err
	}
	now, err := sv.session.view.Seal(ctx, node.ID)
	var damage *bodies.DamageError
	switch {
	case errors.Is(err, view.ErrGone):
		return nil, removedMeanwhile, nil
	case errors.As(err, &damage):
		return nil, damage.Error(), nil
	case node.Borrowed && errors.Is(err, unix.ESTALE):
		return nil, "moved or changed here, but the real file that held its content has gone", nil
	case node.Borrowed && errors.Is(err, unix.EACCES):
		return nil, "the real file that holds its content cannot be read", nil
	case err != nil:
		return nil, "", err
	}
	record = new(*node)
	record.Body, record.Size, record.Mtime, record.Seen = now.Body, now.Size, now.Mtime, now.Seen
	record.Work, record.Under, record.Borrowed, record.Written = 0, bodies.Hash{}, false, false
	return record, "", nil
}

// releaseUnchanged lets the files that have no net change follow the real tree again.
func (sv *survey) releaseUnchanged() (released bool) {
	for _, it := range sv.Items {
		isFile := it.Node != nil && !it.Node.IsDir()
		if isFile && it.Kind == "" && it.Class != plan.GitState && !it.Inert() {
			released = sv.session.view.Release(it.Node, it.Real) || released
		}
	}
	return released
}

// hasWork reports whether anything but ignored files is pending.
func (sv *survey) hasWork() bool {
	return sv.git.Digest != "" || slices.ContainsFunc(sv.Items, (*plan.Item).IsWork)
}

// state returns the view's state, corrected by what is really pending.
func (sv *survey) state() view.State {
	state := sv.session.view.State()
	state.Since = 0
	for _, it := range sv.Items {
		if at := it.ChangedAt(); it.IsWork() && (state.Since == 0 || at < state.Since) {
			state.Since = at
		}
	}
	if !sv.hasWork() {
		state.Positions = nil
	}
	if !hasGitState(sv.Survey) {
		state.TakenBack = bodies.Hash{}
	}
	return state
}
