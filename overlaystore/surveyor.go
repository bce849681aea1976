package overlaystore

import (
	"context"
	"maps"
	"slices"
	"sync"

	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/steps"
	"stagefs/overlaystore/internal/view"
)

// surveyor takes the surveys of one operation.
type surveyor struct {
	session *Session
	seals   depth
	// leavesOut picks the bundles whose summaries are enough for the operation; nil for none.
	leavesOut bundle.Choice
	// selects says that the operation works out what a commit takes.
	selects bool
	// closesStep is for an operation that installs another layer, which no step may span.
	closesStep bool
	// then, if set, is called with each survey. Slow work is best done on the first, before the view is frozen.
	then func(*survey) error
}

// surveyMemory is what the surveys of a large session keep for the next one. The session's turn guards it.
type surveyMemory struct {
	bundles bundle.Index
	// rules is nil in a small session.
	rules RulesCache
	// scratchVersion is that of the rule by which the bundles' caches were found.
	scratchVersion string
}

// survey looks at the whole session while programs go on using it.
func (s *Session) survey(ctx context.Context, seals depth) (*survey, error) {
	return surveyor{session: s, seals: seals}.live(ctx)
}

// frozenSurvey also closes the open step and freezes the view, until the caller thaws it. The slow part is done before that.
func (s *Session) frozenSurvey(ctx context.Context, seals depth) (sv *survey, thaw func(), err error) {
	return surveyor{session: s, seals: seals, closesStep: true}.frozen(ctx)
}

// consistentSurvey has the content of every file that it seals.
func (s *Session) consistentSurvey(ctx context.Context, seals depth) (*survey, error) {
	return surveyor{session: s, seals: seals}.consistent(ctx)
}

func (y surveyor) live(ctx context.Context) (*survey, error) {
	s := y.session
	if err := s.view.Flush(); err != nil {
		return nil, err
	}
	s.view.Settle()
	sv, err := y.look(ctx)
	changed := false
	if err == nil && s.branch != nil {
		changed, err = sv.followRealRefs(ctx)
	} else if err == nil {
		changed, err = sv.followLandedMoves()
	}
	if err == nil && (changed || sv.releaseUnchanged()) {
		s.view.Settle()
		sv, err = y.look(ctx)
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

func (y surveyor) frozen(ctx context.Context) (sv *survey, thaw func(), err error) {
	closeStep := func() (sealedFiles bool) { return y.closesStep && y.session.catchSteps(ctx, steps.All) }
	closeStep()
	if sv, err = y.live(ctx); err != nil {
		return nil, nil, err
	}
	thaw = y.session.view.Freeze()
	if closeStep() || sv.raced || y.session.view.Revision() != sv.revision {
		if sv, err = y.look(ctx); err != nil {
			thaw()
			return nil, nil, err
		}
	}
	return sv, thaw, nil
}

func (y surveyor) consistent(ctx context.Context) (*survey, error) {
	sv, thaw, err := y.frozen(ctx)
	if err == nil {
		thaw()
	}
	return sv, err
}

// unraced is live, unless a file was removed while it was being sealed.
func (y surveyor) unraced(ctx context.Context) (*survey, error) {
	sv, err := y.live(ctx)
	if err == nil && sv.raced {
		return y.consistent(ctx)
	}
	return sv, err
}

// look takes one survey.
func (y surveyor) look(ctx context.Context) (*survey, error) {
	s := y.session
	scratch := s.recheckScratch()
	sv := y.snapshot(ctx)
	if err := sv.Classify(ctx, sv.lenientRules()); err != nil {
		return nil, err
	}
	sv.MarkScratch(scratch)
	if err := sv.seal(ctx, func(it *plan.Item) bool { return y.seals(sv, it) }); err != nil {
		return nil, err
	}

	// What was classified without git's help must not be kept. Then the next survey starts afresh.
	if sv.rules != nil && sv.gitFailure == nil {
		s.memory.bundles.Finish(bundle.Surveyed{
			Survey: sv.Survey, Sealed: s.view.Acknowledge(sv.Layer), Real: s.view.Real,
			Unfinished: func(it *plan.Item) bool { return listed(sv, it) && !y.seals(sv, it) },
		})
	} else if len(sv.leftOut) > 0 {
		return y.look(ctx)
	} else {
		s.memory.bundles.Clear()
	}

	if err := sv.inspectGit(ctx); err != nil {
		return nil, err
	}
	// A git operation lands whole, and can take any path along.
	if y.selects && len(sv.git.Operations) > 0 && len(sv.leftOut) > 0 {
		y.leavesOut = nil
		return y.look(ctx)
	}
	if y.then == nil {
		return sv, nil
	}
	return sv, y.then(sv)
}

// snapshot starts a survey of the session, less the bundles that are still valid and not needed.
func (y surveyor) snapshot(ctx context.Context) *survey {
	s, memory := y.session, &y.session.memory
	var stale []string
	if memory.rules != nil {
		stale = memory.rules.Recheck(ctx, s.Tree())
	}
	var changes view.Changes
	var extent bundle.Extent
	snapshot, revision := s.view.SnapshotChanges(func(found view.Changes) ([]string, bool) {
		changes, extent = found, memory.bundles.Begin(found, stale, y.leavesOut)
		return extent.Paths, extent.Whole
	})
	s.updateRulesCache(changes, snapshot)

	sv := newSurvey(s, snapshot)
	sv.revision, sv.rules, sv.leftOut = revision, memory.rules, extent.LeftOut
	sv.LeaveOut(bundle.Summaries(extent.LeftOut))
	return sv
}

// updateRulesCache makes the cache forget what the changes affect, and drops it from a small session.
func (s *Session) updateRulesCache(changes view.Changes, snapshot *layer.Layer) {
	memory := &s.memory
	git, caches := s.store.git.(interface{ NewRulesCache() RulesCache })
	switch {
	case !caches || s.branch != nil || !memory.bundles.Worthwhile(snapshot):
		memory.rules = nil
	case memory.rules == nil || changes.Unknown:
		memory.rules = git.NewRulesCache()
	default:
		memory.rules.Forget(slices.Collect(maps.Keys(changes.Trees)))
	}
}

// recheckScratch dissolves the bundles if the rule for caches has changed, and returns what loads that rule.
func (s *Session) recheckScratch() func() plan.ScratchRule {
	if s.store.scratch == nil {
		return nil
	}
	load := sync.OnceValue(func() plan.ScratchRule {
		rule, version := s.store.scratch()
		if version != s.memory.scratchVersion && s.memory.bundles.HasIgnored() {
			s.memory.bundles.Clear()
		}
		s.memory.scratchVersion = version
		return rule
	})
	if s.memory.bundles.HasIgnored() {
		load()
	}
	return load
}
