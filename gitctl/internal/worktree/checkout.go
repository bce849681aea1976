package worktree

import (
	"cmp"
	"context"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// CheckoutOptions says where HEAD goes.
type CheckoutOptions struct {
	// Ref is a branch; with Create a new one, from StartPoint; with Detach any commit.
	Ref, StartPoint string
	Create, Detach  bool
}

// Checkout switches the work tree. It overwrites no local change, nor any ignored file.
func Checkout(ctx context.Context, r *inview.Repository, options CheckoutOptions) (repo.Head, error) {
	if options.Create && options.Detach || options.StartPoint != "" && !options.Create {
		return repo.Head{}, inview.Errorf(overlaystore.ErrInvalid, "start_point needs create, and create cannot go with detach")
	}
	if err := cmp.Or(inview.CheckRevision(options.Ref), checkIdle(ctx, r)); err != nil {
		return repo.Head{}, err
	}
	if !options.Create || options.StartPoint != "" {
		if err := checkNothingLeftBehind(ctx, r); err != nil {
			return repo.Head{}, err
		}
	}
	var target []string
	var err error
	switch {
	case options.Detach:
		var commit string
		commit, err = r.Resolve(ctx, options.Ref, "commit")
		target = []string{"--detach", commit}
	case options.Create:
		target, err = newBranch(ctx, r, options.Ref, options.StartPoint)
	default:
		target, err = existingBranch(ctx, r, options.Ref)
	}
	if err == nil {
		err = move(ctx, r, append([]string{"switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules"}, target...)...)
	}
	if err != nil {
		return repo.Head{}, err
	}
	return r.Head(ctx)
}

// checkNothingLeftBehind refuses what git only warns of, since a caller would not see the warning.
func checkNothingLeftBehind(ctx context.Context, r *inview.Repository) error {
	head, err := r.Head(ctx)
	if err != nil || head.Ref != "" {
		return err
	}
	orphan, err := r.Git().Output(ctx, "", "rev-list", "-1", head.Commit, "--not", "--glob=refs/*")
	if err == nil && orphan != "" {
		err = inview.Errorf(overlaystore.ErrConflict, "no branch or tag has the detached commit %s; make one for it first", head.Commit)
	}
	return err
}

func newBranch(ctx context.Context, r *inview.Repository, name, startPoint string) ([]string, error) {
	if err := checkFree(ctx, r, "branch", repo.BranchPrefix, name); err != nil {
		return nil, err
	}
	if startPoint == "" {
		return []string{"--create=" + name}, nil
	}
	// By its name, so that a remote branch becomes the upstream.
	_, err := r.Resolve(ctx, startPoint, "commit")
	return []string{"--create=" + name, startPoint}, err
}

func existingBranch(ctx context.Context, r *inview.Repository, name string) ([]string, error) {
	refs, err := r.Refs(ctx, repo.BranchPrefix+name, "refs/remotes")
	if err != nil {
		return nil, err
	}
	if branch, exists := refs[repo.BranchPrefix+name]; exists {
		head, err := r.Head(ctx)
		if err == nil && branch.CheckedOut && head.Branch() != name {
			err = inview.Errorf(overlaystore.ErrConflict, "the branch %q is checked out in another work tree", name)
		}
		return []string{"--no-guess", name}, err
	}
	for full := range refs {
		below, isRemote := strings.CutPrefix(full, "refs/remotes/")
		if _, branch, _ := strings.Cut(below, "/"); isRemote && branch == name {
			return []string{"--guess", name}, nil
		}
	}
	if _, err := r.Resolve(ctx, name, "commit"); err == nil {
		return nil, inview.Errorf(overlaystore.ErrInvalid, "%q is not a local branch; set detach to check it out", name)
	}
	return nil, inview.Errorf(overlaystore.ErrNotFound, "there is no branch %q", name)
}

// FastForward moves the current branch and the work tree to a commit, unless they have it already.
func FastForward(ctx context.Context, r *inview.Repository, from repo.Head, commit string) (moved bool, err error) {
	if from.Commit != "" {
		if upToDate, err := r.Contains(ctx, from.Commit, commit); upToDate || err != nil {
			return false, err
		}
		if ahead, err := r.Contains(ctx, commit, from.Commit); !ahead {
			return false, cmp.Or(err, inview.Errorf(overlaystore.ErrConflict,
				"the branch %q and the remote one have diverged, so it was fetched and not pulled; merge or rebase in the view", from.Branch()))
		}
	}
	if err := checkIdle(ctx, r); err != nil {
		return false, err
	}
	if from.Commit == "" {
		// Onto a branch with no commit, merge fails in another way when a file is in the way.
		err = move(ctx, r, "switch", "--quiet", "--no-overwrite-ignore", "--no-recurse-submodules", "--create="+from.Branch(), commit)
	} else {
		err = move(ctx, r, "merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-squash", commit)
	}
	return err == nil, err
}

func checkIdle(ctx context.Context, r *inview.Repository) error {
	operation, err := repo.Unfinished(ctx, r.GitDir, r.Git())
	if err != nil {
		return err
	}
	if operation.Name != "" && operation.Marker != "BISECT_START" {
		return inview.Errorf(overlaystore.ErrConflict, "a %s is under way; finish or abort it first", operation.Name)
	}
	return r.CheckWritable()
}

// move runs a command that changes the work tree. Cancelling would leave that half done, so once it
// has begun it gets time to finish.
func move(ctx context.Context, r *inview.Repository, args ...string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	patient, stop := inview.Linger(ctx)
	defer stop()
	err := r.Git().Run(patient, "", args...)
	if gitcmd.ExitCode(err) == 1 {
		return inview.Errorf(overlaystore.ErrConflict, "%v", err)
	}
	return err
}
