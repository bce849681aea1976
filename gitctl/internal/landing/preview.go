package landing

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Where a preview cuts its lists.
const (
	mostCommits = 100
	mostPaths   = 200
	// mostExamined is how many of the newest commits are searched for paths that their line of history
	// changes and changes back.
	mostExamined = 2000
)

// Preview says what Prepare and Apply would bring into the real repositories.
func Preview(ctx context.Context, indexes *repo.Indexes, state overlaystore.GitState) ([]overlaystore.Arrivals, error) {
	var all []overlaystore.Arrivals
	groups := groupStaged(indexes.Workspace, state.Staged)
	for _, dir := range slices.Sorted(maps.Keys(groups)) {
		byWorktree := preview{}
		err := withSurvey(ctx, indexes, state, dir, groups[dir], func(s *survey) error { return byWorktree.add(ctx, s) })
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// Status must work whatever the session did to its git directory.
		if err != nil {
			workTree, _, _ := repo.SplitAtGit(dir)
			byWorktree.of(workTree).Problem = err.Error()
		}
		for _, workTree := range slices.Sorted(maps.Keys(byWorktree)) {
			all = append(all, *byWorktree[workTree])
		}
	}
	return all, nil
}

// preview has the arrivals of one repository, by work tree.
type preview map[string]*overlaystore.Arrivals

func (v preview) of(workTree string) *overlaystore.Arrivals {
	if v[workTree] == nil {
		v[workTree] = &overlaystore.Arrivals{Repository: workTree}
	}
	return v[workTree]
}

// nameOf returns the path under which a work tree is reported.
func (s *survey) nameOf(w *worktree) string { return cmp.Or(w.dir, s.worktrees[0].dir, s.dir) }

func (v preview) add(ctx context.Context, s *survey) error {
	if s.removed {
		return nil
	}
	h, err := s.readNewHistory(ctx)
	if err != nil {
		return err
	}
	if err := s.describeCommits(ctx, h.commits[:min(len(h.commits), mostExamined)]); err != nil {
		return err
	}
	p := newPlanner(s, true)
	if err := p.run(ctx); err != nil {
		return err
	}
	v.addMoves(p)
	for i, commit := range h.commits {
		to := v.of(s.nameOf(commit.line.listedIn))
		to.NewCommits++
		if i < mostExamined && len(to.Commits) < mostCommits {
			to.Commits = append(to.Commits, p.arriving(commit))
		}
	}
	for _, l := range h.toKnown {
		takenBack, err := s.findTakenBack(ctx, h, l, nil)
		if err != nil {
			return err
		}
		if takenBack != nil {
			to := v.of(s.nameOf(l.listedIn))
			to.TakenBack = append(to.TakenBack, takenBack...)
		}
	}
	for _, l := range h.lines {
		to := v.of(s.nameOf(l.listedIn))
		net, err := s.netChanges(ctx, h, l)
		if err != nil {
			return err
		}
		takenBack, err := s.findTakenBack(ctx, h, l, net)
		if err != nil {
			return err
		}
		to.TakenBack = append(to.TakenBack, takenBack...)
		if err := s.addUnseen(ctx, to, h, l, net); err != nil {
			return err
		}
	}
	return nil
}

func (v preview) addMoves(p *planner) {
	for _, move := range p.plan.Refs {
		w := p.worktrees[0]
		if at := slices.IndexFunc(p.worktrees, func(w *worktree) bool { return w.view.Ref == string(move.Name) }); at >= 0 {
			w = p.worktrees[at]
		}
		to := v.of(p.nameOf(w))
		to.Refs = append(to.Refs, overlaystore.RefMove{Name: string(move.Name), Old: move.Old, New: move.New})
	}
	value := func(head intent.Head) string { return cmp.Or(string(head.Ref), head.Commit) }
	for _, w := range p.plan.Worktrees {
		if value(w.Old) != value(w.New) {
			to := v.of(cmp.Or(string(w.Dir), p.dir))
			to.Refs = append(to.Refs, overlaystore.RefMove{Name: "HEAD", Old: value(w.Old), New: value(w.New)})
		}
	}
}

// arriving describes a commit, with the ref that the plan gives it.
func (p *planner) arriving(commit *newCommit) overlaystore.ArrivingCommit {
	l := commit.line
	described := commit.describe()
	if tip := cmp.Or(p.view.refs[l.ref], l.tip); p.final.ids[l.ref] != tip {
		described.Ref = cmp.Or(p.keptAt[tip], described.Ref)
	}
	return described
}

func (commit *newCommit) describe() overlaystore.ArrivingCommit {
	l := commit.line
	described := overlaystore.ArrivingCommit{
		ID: commit.id, Subject: commit.subject, Branch: l.branch(), Ref: cmp.Or(l.ref, "HEAD"), PathCount: len(commit.changes),
	}
	for _, change := range commit.changes[:min(len(commit.changes), mostPaths)] {
		described.Paths = append(described.Paths, change.path)
	}
	return described
}
