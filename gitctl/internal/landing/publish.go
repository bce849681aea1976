package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/branch"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// publisher plans the move of one real branch to a line of the session's history.
type publisher struct {
	*planner
	request overlaystore.PublishRequest
	// ref is the branch, and old its real tip; empty if it is new.
	ref, old string
	top      *worktree
	result   overlaystore.PublishPlan
}

// Publish plans a branch with the session's commits in the workspace's own repository.
func Publish(ctx context.Context, indexes *repo.Indexes, state overlaystore.GitState, request overlaystore.PublishRequest) (result overlaystore.PublishPlan, err error) {
	repository, err := branch.Repository(ctx, indexes.Workspace, request.Branch)
	if err != nil {
		return result, err
	}
	dir, inside := indexes.Workspace.Rel(repository.CommonDir)
	staged := groupStaged(indexes.Workspace, state.Staged)[dir]
	if !inside || staged == nil {
		return result, errNoCommits()
	}
	err = withSurvey(ctx, indexes, state, dir, staged, func(s *survey) error {
		p := &publisher{planner: newPlanner(s, request.DryRun), request: request, ref: repo.BranchPrefix + request.Branch}
		p.old, p.top = s.realRefs[p.ref], s.worktrees[max(0, slices.IndexFunc(s.worktrees, func(w *worktree) bool { return w.dir == "." }))]
		if err := p.publish(ctx); err != nil {
			return err
		}
		result = p.result
		result.Notes = p.notes
		result.Intent, err = intent.Encode(state.Session, []intent.Repository{p.plan})
		return err
	})
	return result, err
}

func refusePublish(kind error, remedy, format string, args ...any) *overlaystore.Error {
	return &overlaystore.Error{Kind: kind, Message: "commit refused: " + fmt.Sprintf(format, args...) + "; nothing was written", Remedy: remedy}
}

func errNoCommits() error {
	return refusePublish(overlaystore.ErrRefused, "Add -m with a message to make one of its changes.", "the session has no git commit of its own")
}

func (p *publisher) publish(ctx context.Context) error {
	if begun := p.top.begun.Name; begun != "" {
		return refusePublish(overlaystore.ErrConflict, "Finish or abort it there first.", "the session has not finished its %s", begun)
	}
	l, err := p.chooseLine(ctx)
	if err != nil {
		return err
	}
	p.result.Tip, p.result.Arrivals.Repository = l.tip, "."
	if l.tip == p.old {
		return nil
	}
	if err := p.refuseOthersBranch(); err != nil {
		return err
	}
	if err := p.describe(ctx, l); err != nil {
		return err
	}
	p.move(p.ref, l.tip)
	if p.dryRun {
		return nil
	}
	if err := p.importObjects(ctx); err != nil {
		return err
	}
	if err := errors.Join(p.importShallow(ctx), p.importLFS()); err != nil {
		return err
	}
	return p.checkComplete(ctx, p.plan)
}

// ownHistory is all the session's commits on some lines, whether or not a real branch has them by now.
func (p *publisher) ownHistory(ctx context.Context, lines []*line) (*newHistory, error) {
	return p.historyOf(ctx, lines, p.knownTips(nil))
}

// chooseLine prefers the session's branch of the same name, then its HEAD, and then its only branch with commits.
func (p *publisher) chooseLine(ctx context.Context) (*line, error) {
	lines := slices.DeleteFunc(p.lines(), func(l *line) bool { return l.branch() == "" && l.ref != "" })
	h, err := p.ownHistory(ctx, slices.Clone(lines))
	if err != nil {
		return nil, err
	}
	// Commits that the owner has merged from the branch are no longer new, but are still on it.
	lines = slices.DeleteFunc(lines, func(l *line) bool { return h.byID[l.tip] == nil && l.tip != p.old })
	for _, preferred := range []func(*line) bool{
		func(l *line) bool { return l.ref == p.ref },
		func(l *line) bool { return l.checkedOut && l.dir == "." },
		func(*line) bool { return len(lines) == 1 },
	} {
		if at := slices.IndexFunc(lines, preferred); at >= 0 {
			return lines[at], nil
		}
	}
	if len(lines) == 0 {
		return nil, errNoCommits()
	}
	titles := make([]string, len(lines))
	for i, l := range lines {
		titles[i] = l.title()
	}
	return nil, refusePublish(overlaystore.ErrRefused, "Give the branch the name of one of them, or switch to one in the session.",
		"the session's HEAD has no commit of its own, and there are some on each of %s", list(titles, printable))
}

func (p *publisher) refuseOthersBranch() error {
	const remedy = "Choose another name."
	name := p.request.Branch
	inUse := func(w *worktree) bool { return w.real.Ref == p.ref || w.busy.Ref == p.ref }
	switch at := slices.IndexFunc(p.worktrees, inUse); {
	case p.old != "" && len(p.request.OwnTips) == 0:
		return refusePublish(overlaystore.ErrExists, remedy, "the branch %q already exists, and this session did not make it", name)
	case p.old != "" && !slices.Contains(p.request.OwnTips, p.old):
		return refusePublish(overlaystore.ErrConflict, remedy, "the branch %q has moved since this session last did so", name)
	case p.old == "" && !p.final.free(p.ref):
		return refusePublish(overlaystore.ErrExists, remedy, "a branch already exists that is above or below %q", name)
	case at >= 0:
		return refusePublish(overlaystore.ErrConflict, "Switch to another branch there, or choose another name.",
			"the branch %q is checked out in %s", name, printable(p.worktrees[at].WorkTree))
	}
	return nil
}

// describe fills in what the move brings, and refuses one that would leave the branch incomplete.
func (p *publisher) describe(ctx context.Context, l *line) error {
	own, err := p.ownHistory(ctx, []*line{l})
	if err != nil {
		return err
	}
	if err := p.describeCommits(ctx, own.commits[:min(len(own.commits), mostExamined)]); err != nil {
		return err
	}
	net, err := p.netChanges(ctx, own, l)
	if err != nil {
		return err
	}
	if err := p.refuseStagedSubmodules(ctx, net); err != nil {
		return err
	}
	to := &p.result.Arrivals
	if to.TakenBack, err = p.findTakenBack(ctx, own, l, net); err != nil {
		return err
	}
	if err := p.addUnseen(ctx, to, own, l, net); err != nil {
		return err
	}

	added, err := p.commitsBetween(ctx, []string{l.tip}, append(p.knownTips(nil), cmp.Or(p.old, p.format.EmptyID("tree"))))
	if err != nil {
		return err
	}
	to.NewCommits, to.Refs = len(added), []overlaystore.RefMove{{Name: p.ref, Old: p.old, New: l.tip}}
	for _, id := range added[:min(len(added), mostCommits)] {
		commit := p.arriving(own.byID[id])
		commit.Branch, commit.Ref = p.request.Branch, p.ref
		to.Commits = append(to.Commits, commit)
	}
	if p.old != "" {
		if net, err = p.treeChanges(ctx, l.dir, p.old, l.tip); err != nil {
			return err
		}
	}
	p.result.Paths = slices.Sorted(maps.Keys(net))
	return p.noteWhatStays(ctx, l)
}

// refuseStagedSubmodules keeps the branch from naming a submodule's commit that only the session has.
func (p *publisher) refuseStagedSubmodules(ctx context.Context, net map[string]treeChange) error {
	var failures []overlaystore.Failure
	for _, name := range slices.Sorted(maps.Keys(net)) {
		submodule, checkedOut := p.workspace.At(name)
		if net[name].after.Mode != repo.ModeSubmodule || !checkedOut {
			continue
		}
		dir, _ := p.workspace.Rel(submodule.CommonDir)
		staged := groupStaged(p.workspace, p.state.Staged)[dir]
		if staged == nil {
			continue
		}
		err := withSurvey(ctx, p.indexes, p.state, dir, staged, func(s *survey) error {
			if err := s.copyObjects(); err != nil {
				return err
			}
			// What a remote-tracking ref has, anyone can fetch.
			known := slices.Collect(maps.Values(s.realRefs))
			for ref, id := range s.view.refs {
				if strings.HasPrefix(ref, remotePrefix) {
					known = append(known, id)
				}
			}
			only, err := s.commitsBetween(ctx, []string{net[name].after.ID}, append(known, s.knownTips(nil)...))
			if len(only) > 0 {
				failures = append(failures, overlaystore.Failure{Path: name, Reason: "at commit " + short(only[0]) + ", which only the session has"})
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if failures == nil {
		return nil
	}
	err := refusePublish(overlaystore.ErrConflict, "Push the submodule's commits from the session, or land everything with `stagefs commit`.",
		"the branch would need commits of a submodule that stay staged")
	err.Failures = failures
	return err
}

func (p *publisher) noteWhatStays(ctx context.Context, l *line) error {
	if p.old != "" {
		dropped, err := p.commitsBetween(ctx, []string{p.old}, []string{l.tip})
		if err != nil {
			return err
		}
		if len(dropped) > 0 {
			p.note(p.top, "The session rewrote the branch, which was at %s.", short(p.old))
		}
	}
	if !l.checkedOut || l.dir != "." {
		return nil
	}
	uncommitted, err := p.uncommitted(ctx, l)
	if len(uncommitted) > 0 {
		p.note(p.top, "Not in those commits, and so not on the branch: changes to %s.", list(uncommitted, strconv.Quote))
	}
	return err
}

// uncommitted returns the pending paths that the line's commits do not have as the view does.
// It compares the content of the first few only.
func (p *publisher) uncommitted(ctx context.Context, l *line) (paths []string, err error) {
	committed, err := p.treeChanges(ctx, l.dir, p.top.base.Commit, l.tip)
	if err != nil {
		return nil, err
	}
	compared := 0
	for _, name := range p.state.Changed {
		change, inCommits := committed[name]
		switch _, _, inGitDir := repo.SplitAtGit(name); {
		case inGitDir:
		case !inCommits:
			paths = append(paths, name)
		case compared < mostPaths:
			compared++
			inView, err := p.fileContent(p.inView(), name)
			if err != nil {
				return nil, err
			}
			if same, err := p.matches(ctx, inView, change.after); err != nil {
				return nil, err
			} else if !same {
				paths = append(paths, name)
			}
		}
	}
	return paths, nil
}
