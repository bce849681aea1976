package landing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// planner decides what becomes of the session's work in one repository.
type planner struct {
	*survey
	dryRun bool

	plan  intent.Repository
	notes []string
	// final holds the refs as they will be.
	final *refNames
	// keptAt maps an object to the ref that keeps it aside.
	keptAt map[string]string
}

func newPlanner(s *survey, dryRun bool) *planner {
	return &planner{survey: s, dryRun: dryRun, plan: intent.Repository{Dir: intent.Bytes(s.dir)}, final: newRefNames(s.realRefs), keptAt: map[string]string{}}
}

// Prepare imports the session's objects, unless dryRun is set, and plans the moves.
func Prepare(ctx context.Context, indexes *repo.Indexes, state overlaystore.GitState, dryRun bool) (overlaystore.GitPlan, error) {
	var result overlaystore.GitPlan
	var plans []intent.Repository
	groups := groupStaged(indexes.Workspace, state.Staged)
	for _, dir := range slices.Sorted(maps.Keys(groups)) {
		err := withSurvey(ctx, indexes, state, dir, groups[dir], func(s *survey) error {
			p := newPlanner(s, dryRun)
			err := p.run(ctx)
			plans, result.Notes = append(plans, p.plan), append(result.Notes, p.notes...)
			return err
		})
		if err != nil {
			return overlaystore.GitPlan{}, errors.Join(ctx.Err(), &overlaystore.Error{
				Kind:     overlaystore.ErrWrite,
				Message:  "cannot bring the session's git changes into the real repository; no file, ref or index was changed",
				Failures: []overlaystore.Failure{{Path: dir, Reason: err.Error()}},
				Remedy:   "Remove the cause and commit again, or run `stagefs commit --no-git` to land the files alone.",
			})
		}
	}
	var err error
	result.Intent, err = intent.Encode(state.Session, plans)
	return result, err
}

func (p *planner) run(ctx context.Context) error {
	if p.removed {
		// A repository whose work tree has gone too is deleted with it, like any directory.
		if main := p.worktrees[0]; main.dir != "" && (repo.Dir{Tree: p.view.dir.Tree, Path: "."}).HasDir(main.dir) && p.dir == path.Join(main.dir, ".git") {
			p.note(main, "The session removed the git directory; the real one is kept.")
		}
		return nil
	}
	if err := p.copyObjects(); err != nil {
		return err
	}
	if !p.dryRun {
		if err := p.importObjects(ctx); err != nil {
			return err
		}
		if err := errors.Join(p.importShallow(ctx), p.importLFS()); err != nil {
			return err
		}
	}

	verdicts, err := p.judgeRefs(ctx)
	if err != nil {
		return err
	}
	heads := p.chooseHeads(verdicts)
	p.planRefs(verdicts, heads)
	for i, w := range p.worktrees {
		if err := p.planWorktree(ctx, w, heads[i]); err != nil {
			return err
		}
	}
	if err := p.planArriving(ctx); err != nil {
		return err
	}
	if err := p.keepStashes(ctx); err != nil {
		return err
	}
	if p.migrated() {
		p.note(p.worktrees[0], "The real repository keeps its ref format; `git refs migrate` there changes it.")
	}
	// A configuration file that lands as a whole has the upstreams in it.
	if !slices.Contains(p.state.Landing, path.Join(p.dir, "config")) {
		p.plan.Settings, err = p.upstreams(ctx)
	}
	if err != nil || p.dryRun {
		return err
	}
	return p.checkComplete(ctx, p.plan)
}

// note adds a sentence about a work tree, and says which one unless it is the workspace's own.
func (p *planner) note(w *worktree, format string, args ...any) {
	sentence := fmt.Sprintf(format, args...)
	switch {
	case w.dir == ".":
	case w.dir != "":
		sentence = printable(w.dir) + ": " + sentence
	default:
		sentence = printable(path.Join(p.dir, w.inCommon)) + ": " + sentence
	}
	p.notes = append(p.notes, sentence)
}
