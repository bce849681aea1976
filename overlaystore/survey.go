package overlaystore

import (
	"slices"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/bundle"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/view"
)

// survey is a plan.Survey of a session, with what git says about it.
type survey struct {
	*plan.Survey
	session  *Session
	revision uint64
	git      GitReport
	// overtaken has the staged refs of a branch session that should give way to the real ones.
	overtaken []string
	// gitFailure says why the classes, or the report, may be wrong.
	gitFailure error
	// leftOut has the bundles that it passes over. Its Summaries are theirs.
	leftOut []*bundle.Bundle
	// rules, if set, answers in place of git.
	rules RulesCache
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
	return plan.Checker{Real: store.shared.Real, Bodies: store.shared.Bodies, Merger: store.git, Drivers: drivers, Ancestors: sv.git.Ancestors,
		Integrated: plan.ScopeOf(sv.git.Integrated).Named, Merges: sv.git.Merges, Refreshed: store.onlyRefreshed,
	}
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
	bundled := slices.ContainsFunc(sv.Summaries, func(summary *plan.Summary) bool { return summary.HasWork })
	return sv.git.Digest != "" || bundled || slices.ContainsFunc(sv.Items, (*plan.Item).IsWork)
}

// state returns the view's state, corrected by what is really pending.
func (sv *survey) state() view.State {
	state := sv.session.view.State()
	state.Since = 0
	for _, it := range sv.Items {
		if it.IsWork() {
			state.Since = plan.Earlier(state.Since, it.ChangedAt())
		}
	}
	for _, summary := range sv.Summaries {
		state.Since = plan.Earlier(state.Since, summary.OldestWork)
	}
	if !sv.hasWork() {
		state.Positions = nil
	}
	if !hasGitState(sv.Survey) {
		state.TakenBack = bodies.Hash{}
	}
	return state
}

// abridgedLayer returns the survey's layer if that is only a part of the session, and nil if it is all.
func (sv *survey) abridgedLayer() *layer.Layer {
	if len(sv.leftOut) == 0 {
		return nil
	}
	return sv.Layer
}
