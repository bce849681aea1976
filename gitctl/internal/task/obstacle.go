package task

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// unsettled says why the session is not simply on its branch; nil if it is.
func (rv *review) unsettled() *overlaystore.Error {
	w, name := rv.top, rv.spec.Branch
	switch operation := w.unfinished.Name; {
	case operation == "rebase":
		return refuse(overlaystore.ErrConflict, "Resolve its conflicts in the session, add the files, and run `stagefs run -- git rebase --continue`. "+
			"`stagefs run -- git rebase --abort` gives it up.", "a rebase is under way in the session")
	case operation != "":
		return refuse(overlaystore.ErrConflict, "Finish or abort it in the session. `stagefs run -- git status` says how.", "a %s is under way in the session", operation)
	case w.head.Ref != rv.ref() || rv.tip == "":
		where := "detached"
		if w.head.Ref != "" {
			where = fmt.Sprintf("on %q", w.head.Branch())
		}
		return refuse(overlaystore.ErrConflict,
			fmt.Sprintf("Go back with `stagefs run -- git switch %q`, or move that branch to where HEAD is with `stagefs run -- git switch -C %q`.", name, name),
			"the session's HEAD is %s, and not on its branch %q", where, name)
	}
	return nil
}

// obstacle says why the real branch cannot move; nil if it can. With force, others' commits on it do not count.
func (rv *review) obstacle(ctx context.Context, force bool) (*overlaystore.Error, error) {
	name := rv.target
	if unsettled := rv.unsettled(); unsettled != nil {
		return unsettled, nil
	}
	if rv.real != "" && rv.expected == "" && !rv.isOwnBranch() {
		return refuse(overlaystore.ErrExists, "Choose another name.", "the branch %q exists, and this session did not make it", name), nil
	}
	if rv.real != rv.expected && !force {
		return refuse(overlaystore.ErrConflict,
			fmt.Sprintf("Take its commits in with `stagefs run -- git rebase %s`, or replace them with `stagefs commit --force`.", short(rv.real)),
			"someone else has moved the branch %q, to %s", name, short(rv.real)), nil
	}
	for _, tree := range repo.Worktrees(rv.top.Real.CommonDir) {
		gitDir := repo.Disk(tree.GitDir)
		head, err := repo.ReadHead(ctx, gitDir, tree.Git(), nil)
		if err != nil {
			return nil, err
		}
		operation, err := repo.Unfinished(ctx, gitDir, tree.Git())
		if err != nil {
			return nil, err
		}
		if head.Ref == rv.targetRef() || operation.Ref == rv.targetRef() {
			return refuse(overlaystore.ErrConflict, "Switch to another branch there, and commit again.",
				"the branch %q is checked out in %q", name, cmp.Or(tree.WorkTree, path.Dir(tree.GitDir))), nil
		}
	}
	return nil, nil
}

// CheckRebase implements overlaystore.Branch.
func (t *Task) CheckRebase(ctx context.Context, state overlaystore.BranchState) (*overlaystore.BranchStatus, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rv, err := t.review(ctx, state)
	if err != nil {
		return nil, err
	}
	status, refusal := rv.position(), rv.unsettled()
	switch {
	case refusal != nil:
	case slices.ContainsFunc(rv.top.currentIndex(), func(entry repo.Entry) bool { return entry.Stage != 0 }):
		refusal = refuse(overlaystore.ErrConflict, "Resolve them, and add the files with git.", "the session's index has unresolved conflicts")
	case rv.onto == "":
		refusal = refuse(overlaystore.ErrNotFound, "Rebase on another branch with git in the session.", "%q, which the session came from, no longer exists", status.From)
	default:
		status.Behind, err = rv.countBehind(ctx)
		return status, err
	}
	refusal.Message = "sync refused: " + refusal.Message + "; nothing was changed"
	return nil, refusal
}

func (rv *review) position() *overlaystore.BranchStatus {
	return &overlaystore.BranchStatus{Branch: rv.spec.Branch, From: ShortName(rv.spec.From), Base: rv.fork, Onto: rv.onto}
}
