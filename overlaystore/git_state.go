package overlaystore

import (
	"context"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// viewRules is what version control says about the paths of a session's view.
type viewRules struct {
	session *Session
	// cache may be nil.
	cache RulesCache
}

func (r viewRules) Ignored(ctx context.Context, paths []string) ([]bool, error) {
	if r.cache != nil {
		return r.cache.Ignored(ctx, r.session.Tree(), paths)
	}
	if branch := r.session.branch; branch != nil {
		return branch.git.Ignored(ctx, r.session.Tree(), paths)
	}
	return r.session.store.git.Ignored(ctx, r.session.Tree(), paths)
}

func (r viewRules) UntrackedHooks(ctx context.Context, paths []string) ([]bool, error) {
	if r.cache != nil {
		return r.cache.UntrackedHooks(ctx, paths)
	}
	if settings, ok := r.session.store.git.(GitSettings); ok && r.session.branch == nil {
		return settings.UntrackedHooks(ctx, paths)
	}
	return nil, nil
}

func (r viewRules) ClassInGit(path string) plan.Class {
	switch r.session.role(path) {
	case RoleState:
		return plan.GitState
	case RoleGuarded:
		return plan.Guarded
	default:
		return plan.Plain
	}
}

func (s *Session) role(path string) Role {
	if s.branch != nil {
		return s.branch.git.Role(path)
	}
	return s.store.git.Role(path)
}

func (s *Session) ignoredAmong(ctx context.Context, paths []string) (relpath.Set, error) {
	return plan.IgnoredAmong(ctx, viewRules{session: s}, paths)
}

// classify is for a survey of a stored or edited layer. A surveyor classifies its own.
func (sv *survey) classify(ctx context.Context) error {
	if err := sv.Classify(ctx, sv.lenientRules()); err != nil {
		return err
	}
	sv.MarkScratch(sv.session.recheckScratch())
	return nil
}

func (sv *survey) gitState() GitState {
	s := sv.session
	state := GitState{
		Session: s.Name(), Roots: s.Roots(), Published: s.record.Published, Positions: maps.Clone(s.view.State().Positions),
		View: &unmovedTree{Tree: s.Tree(), mapping: sv.Layer.Mapping()}, Base: newPinnedTree(s, sv.Layer),
		AsMoved: s.Tree(), Moves: map[string]string{},
		IsIgnored: func(path string) bool { return sv.ByPath[path] != nil && sv.ByPath[path].Class == plan.Ignored },
	}
	absorbed := plan.ScopeOf(sv.git.Absorbed).Named
	for _, it := range sv.Items {
		if it.Moved() {
			state.Moves[it.Node.Origin] = it.Path
		}
		switch {
		case !it.SeenByGit():
		case it.Class == plan.GitState && !absorbed.Covers(it.Real):
			state.Staged = append(state.Staged, it.Real)
		default:
			state.Changed = append(state.Changed, it.Real)
		}
	}
	// The changed paths matter only beside git's own state, and there may be very many.
	if len(sv.Summaries) > 0 && slices.ContainsFunc(sv.Items, isPinnedOrStagedState) {
		for _, summary := range sv.Summaries {
			state.Changed = append(state.Changed, summary.SeenByGit...)
		}
	}
	slices.Sort(state.Staged)
	slices.Sort(state.Changed)
	return state
}

func isPinnedOrStagedState(it *plan.Item) bool {
	return it.Base != nil && it.Base.Pinned || it.Kind != "" && relpath.InGit(it.Path)
}

func (sv *survey) inspectGit(ctx context.Context) (err error) {
	if sv.session.branch != nil {
		return sv.inspectBranch(ctx)
	}
	state := sv.gitState()
	if sv.git, err = sv.session.store.git.Inspect(ctx, state); err != nil {
		sv.git = GitReport{}
		// What cannot be read counts as work, so that the session is not removed with it.
		if len(state.Staged) > 0 {
			sv.git.Digest = "unreadable"
		}
		return sv.noteGitFailure(ctx, err)
	}
	for _, path := range sv.git.Absorbed {
		if it := sv.ByReal[path]; it != nil {
			sv.Reclassify(it.Path, plan.GitState)
		}
	}
	for _, path := range sv.git.Withheld {
		sv.Reclassify(path, plan.Ignored)
	}
	if sv.git.Vouched == nil {
		return nil
	}
	for _, path := range sv.git.Vouched {
		sv.Reclassify(path, plan.Plain)
	}
	vouched := plan.ScopeOf(sv.git.Vouched).Named
	return sv.seal(ctx, func(it *plan.Item) bool { return vouched.Covers(it.Path) })
}
