package intent

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// mover takes one repository through a plan, in one direction.
type mover struct {
	indexes   *repo.Indexes
	plan      Repository
	real      repo.Repository
	direction direction
	// mark is in the name of every file of ours; reason goes into the reflog.
	mark, reason string
}

func (m *mover) abs(path Bytes) string { return m.indexes.Workspace.Abs(string(path)) }

// movers also returns the repositories that have gone.
func movers(indexes *repo.Indexes, stored []byte, d direction) (all []*mover, gone []overlaystore.Failure, err error) {
	intent, err := decode(stored)
	if err != nil {
		return nil, nil, err
	}
	_, verb := ends(d, "undo", "commit")
	for _, plan := range intent.Repositories {
		repository, ok := repo.Open(indexes.Workspace.Abs(string(plan.Dir)))
		if !ok {
			gone = append(gone, overlaystore.Failure{Path: string(plan.Dir), Reason: "is no longer a git directory"})
			continue
		}
		all = append(all, &mover{
			indexes: indexes, plan: plan, real: repository, direction: d,
			mark: "stagefs-" + intent.Token, reason: fmt.Sprintf("stagefs %s: session %s", verb, intent.Session),
		})
	}
	return all, gone, nil
}

// Apply makes the moves that are left. After an error, Revert takes back those that were made.
func Apply(ctx context.Context, indexes *repo.Indexes, stored []byte) error {
	all, gone, err := movers(indexes, stored, forward)
	if err != nil {
		return err
	}
	if gone != nil {
		return errMoved(gone)
	}
	for _, m := range all {
		if err := m.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Revert takes back the moves that were made and that the owner has not built on.
func Revert(ctx context.Context, indexes *repo.Indexes, stored []byte) error {
	all, _, err := movers(indexes, stored, backward)
	for _, m := range slices.Backward(all) {
		err = errors.Join(err, m.run(ctx))
	}
	return err
}

// CheckRevert returns what Revert would have to leave.
func CheckRevert(ctx context.Context, indexes *repo.Indexes, stored []byte) ([]overlaystore.Failure, error) {
	all, failures, err := movers(indexes, stored, backward)
	if err != nil {
		return nil, err
	}
	for _, m := range all {
		left, err := m.compare(ctx)
		if err != nil {
			return nil, err
		}
		failures = append(failures, left.blocked...)
	}
	return failures, nil
}

func errMoved(failures []overlaystore.Failure) error {
	return &overlaystore.Error{
		Kind: overlaystore.ErrConflict, Failures: failures,
		Message: "the real repository changed during the commit; nothing was written",
		Remedy:  "Run it again.",
	}
}

func (m *mover) run(ctx context.Context) error {
	err := m.lockAndMove(ctx)
	if _, explained := errors.AsType[*overlaystore.Error](err); err == nil || explained || ctx.Err() != nil {
		return err
	}
	return &overlaystore.Error{
		Kind: overlaystore.ErrWrite, Message: "cannot update the real repository",
		Failures: []overlaystore.Failure{{Path: string(m.plan.Dir), Reason: err.Error()}},
		Remedy:   "Remove the cause, then try again. The session keeps its changes.",
	}
}

func (m *mover) lockAndMove(ctx context.Context) (err error) {
	if err := m.clearLeftovers(ctx); err != nil {
		return err
	}
	// Taking back a plan that never began must work while the owner holds the lock that stopped it.
	if m.direction == backward {
		if left, err := m.compare(ctx); err != nil || left.empty() {
			return err
		}
	}
	defer func() { err = errors.Join(err, m.unlock()) }()
	if err := m.lock(ctx); err != nil {
		return err
	}
	left, err := m.compare(ctx)
	if err != nil {
		return err
	}
	if m.direction == forward && left.blocked != nil {
		return errMoved(left.blocked)
	}
	// In this order HEAD never names a branch that does not exist.
	steps := []func(context.Context, *remainder) error{m.moveRefs, m.moveHeads, m.moveIndexes, m.moveSettings}
	if m.direction == backward {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(ctx, left); err != nil {
			return err
		}
	}
	return nil
}

// Durable makes git sync what it writes, whatever the repository's own setting.
func Durable(git gitcmd.Git) gitcmd.Git { return git.WithConfig("core.fsync=all") }

func (m *mover) moveRefs(ctx context.Context, left *remainder) error {
	if left.refs == nil {
		return nil
	}
	var commands strings.Builder
	for _, move := range left.refs {
		switch {
		case move.Old == "":
			fmt.Fprintf(&commands, "create %s\x00%s\x00", move.Name, move.New)
		case move.New == "":
			fmt.Fprintf(&commands, "delete %s\x00%s\x00", move.Name, move.Old)
		default:
			fmt.Fprintf(&commands, "update %s\x00%s\x00%s\x00", move.Name, move.New, move.Old)
		}
	}
	return Durable(m.real.Git()).Run(ctx, commands.String(), "update-ref", "-m", m.reason, "--no-deref", "-z", "--stdin")
}

// moveHeads needs no comparison of its own: a checkout cannot pass the index lock.
func (m *mover) moveHeads(ctx context.Context, left *remainder) error {
	for _, worktree := range left.worktrees {
		if worktree.head == nil {
			continue
		}
		args := []string{"symbolic-ref", "-m", m.reason, "HEAD", string(worktree.head.Ref)}
		if worktree.head.Ref == "" {
			args = []string{"update-ref", "-m", m.reason, "--no-deref", "HEAD", worktree.head.Commit}
		}
		if err := Durable(worktree.repository.Git()).Run(ctx, "", args...); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) moveSettings(ctx context.Context, left *remainder) error {
	for _, setting := range left.settings {
		args := []string{"--", string(setting.Key), string(setting.Value)}
		if m.direction == backward {
			args = []string{"--unset-all", "--", string(setting.Key)}
		}
		args = slices.Concat([]string{"config", "--file", filepath.Join(m.real.CommonDir, "config")}, args)
		if err := m.real.Git().Run(ctx, "", args...); err != nil {
			return err
		}
	}
	return nil
}
