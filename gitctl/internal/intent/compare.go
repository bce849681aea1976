package intent

import (
	"context"
	"path"
	"slices"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// direction tells Apply from Revert.
type direction bool

const (
	forward  direction = true
	backward direction = false
)

// ends returns a move's values in the order of travel.
func ends[T any](d direction, before, after T) (from, to T) {
	if d == forward {
		return before, after
	}
	return after, before
}

// remainder is what is left to do in one repository. Its moves all go from Old to New.
type remainder struct {
	format    repo.Format
	refs      []RefMove
	worktrees []worktreeRemainder
	settings  []Setting
	// blocked holds the moves that cannot be made, because the owner has changed something since.
	blocked []overlaystore.Failure
}

type worktreeRemainder struct {
	repository repo.Repository
	// head is nil if HEAD itself stays, even though its branch may move.
	head  *Head
	index []IndexChange
}

func (r *remainder) empty() bool { return len(r.refs)+len(r.worktrees)+len(r.settings) == 0 }

func (r *remainder) block(where Bytes, name, reason string) {
	r.blocked = append(r.blocked, overlaystore.Failure{Path: path.Join(string(where), name), Reason: reason})
}

// compare holds the plan against the real repository, and changes nothing.
func (m *mover) compare(ctx context.Context) (*remainder, error) {
	config, err := repo.ReadConfig(ctx, repo.Disk(m.real.CommonDir))
	if err != nil {
		return nil, err
	}
	refs, err := repo.ReadRefs(ctx, m.real.Git())
	if err != nil {
		return nil, err
	}
	left := &remainder{format: config.Format()}
	held, err := m.compareWorktrees(ctx, left, refs)
	if err != nil {
		return nil, err
	}
	for _, move := range m.plan.Refs {
		name := string(move.Name)
		from, to := ends(m.direction, move.Old, move.New)
		switch {
		case refs[name] == to:
		case refs[name] != from:
			left.block(m.plan.Dir, name, "has moved in the real repository meanwhile")
		case held[name]:
			left.block(m.plan.Dir, name, "is in use in a real work tree")
		default:
			left.refs = append(left.refs, RefMove{move.Name, from, to})
		}
	}
	for _, setting := range m.plan.Settings {
		// A value that the owner has set stays, in both directions.
		if from, _ := ends(m.direction, "", setting.Value); config.Get(string(setting.Key)) == string(from) {
			left.settings = append(left.settings, setting)
		}
	}
	return left, nil
}

// compareWorktrees returns the branches that must not move, because a work tree would not follow.
func (m *mover) compareWorktrees(ctx context.Context, left *remainder, refs repo.Refs) (map[string]bool, error) {
	held := map[string]bool{}
	for _, repository := range repo.Worktrees(m.real.CommonDir) {
		if slices.ContainsFunc(m.plan.Arriving, func(dir Bytes) bool { return m.abs(dir) == repository.GitDir }) {
			continue
		}
		gitDir := repo.Disk(repository.GitDir)
		head, err := repo.ReadHead(ctx, gitDir, repository.Git(), refs)
		if err != nil {
			return nil, err
		}
		operation, err := repo.Unfinished(ctx, gitDir, repository.Git())
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(m.plan.Worktrees, func(w Worktree) bool { return m.abs(w.GitDir) == repository.GitDir })
		if at >= 0 {
			planned := m.plan.Worktrees[at]
			if m.onCourse(planned, head, refs) && (operation.Name == "" || planned.Old == planned.New) {
				if err := m.compareWorktree(ctx, left, planned, repository, head); err != nil {
					return nil, err
				}
				continue
			}
			left.block(planned.GitDir, "HEAD", "has moved in the real repository meanwhile")
		}
		held[head.Ref], held[operation.Ref] = true, true
	}
	return held, nil
}

// onCourse reports whether a work tree stands where the plan starts or ends, or between the two.
func (m *mover) onCourse(planned Worktree, head repo.Head, refs repo.Refs) bool {
	for _, end := range []Head{planned.Old, planned.New} {
		now := refs[string(end.Ref)]
		byPlan := func(move RefMove) bool { return move.Name == end.Ref && (now == move.Old || now == move.New) }
		if end.Ref != "" && now != end.Commit && !slices.ContainsFunc(m.plan.Refs, byPlan) {
			return false
		}
	}
	return planned.Old.is(head) || planned.New.is(head)
}

// is compares what HEAD itself holds: a branch's name, or a detached commit.
func (h Head) is(head repo.Head) bool {
	return string(h.Ref) == head.Ref && (h.Ref != "" || h.Commit == head.Commit)
}

func (m *mover) compareWorktree(ctx context.Context, left *remainder, planned Worktree, repository repo.Repository, head repo.Head) error {
	if planned.Dir != "" {
		repository.WorkTree = m.abs(planned.Dir)
	}
	todo := worktreeRemainder{repository: repository}
	if _, to := ends(m.direction, planned.Old, planned.New); !to.is(head) {
		todo.head = &to
	}
	index, err := m.indexes.Of(ctx, repo.Disk(repository.GitDir), left.format)
	if err == nil {
		index, err = index.Expand(ctx, repository.Git(), Holding(planned.Index))
	}
	if err != nil {
		return err
	}
	for _, change := range planned.Index {
		from, to := ends(m.direction, change.Old, change.New)
		switch now := Entries(index, change.Path); {
		case slices.Equal(now, to):
		case SameContent(now, from):
			todo.index = append(todo.index, IndexChange{change.Path, now, to})
		case !SameContent(now, to):
			left.block(planned.Dir, string(change.Path), "has changed in the real index meanwhile")
		}
	}
	if todo.head != nil || todo.index != nil {
		left.worktrees = append(left.worktrees, todo)
	}
	return nil
}
