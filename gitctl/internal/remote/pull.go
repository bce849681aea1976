package remote

import (
	"context"

	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/worktree"
	"stagefs/overlaystore"
)

// Pulled says what a pull did.
type Pulled struct {
	Fetched
	Head  repo.Head
	Moved bool
}

// Pull fetches, and fast-forwards the current branch to a branch of the remote: by default its upstream.
func Pull(ctx context.Context, r *inview.Repository, options Options, branch string) (Pulled, error) {
	if err := r.CheckWritable(); err != nil {
		return Pulled{}, err
	}
	l, err := prepare(ctx, r, options.Remote)
	if err != nil {
		return Pulled{}, err
	}
	source := l.ofBranch(l.head.Branch(), "merge")
	switch {
	case l.head.Ref == "":
		return Pulled{}, inview.Errorf(overlaystore.ErrInvalid, "HEAD is detached; check out a branch to pull into")
	case branch != "":
		source = repo.BranchPrefix + branch
		if err := inview.CheckName(ctx, "branch", branch); err != nil {
			return Pulled{}, err
		}
	case source == "" || l.remote != l.ofBranch(l.head.Branch(), "remote"):
		return Pulled{}, inview.Errorf(overlaystore.ErrInvalid, "the branch %q has no upstream on that remote; say which branch to pull", l.head.Branch())
	}
	from, err := l.connect(ctx, uploadPack, options.Credentials)
	if err != nil {
		return Pulled{}, err
	}
	tip, exists := from.References[source]
	if !exists {
		return Pulled{}, from.finish(ctx, inview.Errorf(overlaystore.ErrNotFound, "the remote %q has no %q", l.remote, source))
	}
	f := &fetch{local: l, from: from, also: tip.String()}
	if err := from.finish(ctx, f.run(ctx)); err != nil {
		return Pulled{}, err
	}
	// The download may have taken a while.
	now, err := r.Head(ctx)
	if err == nil && now.Ref != l.head.Ref {
		err = inview.Errorf(overlaystore.ErrConflict, "another branch was checked out meanwhile, so the remote was fetched and not pulled")
	}
	pulled := Pulled{Fetched: f.Fetched}
	if err == nil {
		pulled.Moved, err = worktree.FastForward(ctx, r, now, f.also)
	}
	if err == nil {
		pulled.Head, err = r.Head(ctx)
	}
	return pulled, err
}
