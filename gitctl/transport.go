package gitctl

import (
	"context"

	"stagefs/gitctl/internal/remote"
)

// The types through which a caller reaches the remotes of a view's repositories.
type (
	// Credentials are a login for one origin. They appear in no result, error or file.
	Credentials = remote.Credentials
	// RemoteOptions names a remote.
	RemoteOptions = remote.Options
	// CloneOptions says what to clone.
	CloneOptions = remote.CloneOptions
	// PushOptions says what to push.
	PushOptions = remote.PushOptions
	// RefUpdate is a ref's move.
	RefUpdate = remote.Update
	// Fetched says what a fetch did.
	Fetched = remote.Fetched
	// Pulled says what a pull did.
	Pulled = remote.Pulled
	// Pushed says what a push did.
	Pushed = remote.Pushed
)

// Clone makes a repository in dir, which must be missing or empty.
func (v View) Clone(ctx context.Context, dir string, options CloneOptions) (Head, error) {
	return remote.Clone(ctx, v.view, dir, options)
}

// Fetch updates what is known of a remote. With prune it forgets the branches that have gone.
func (r Repository) Fetch(ctx context.Context, from RemoteOptions, prune bool) (Fetched, error) {
	return remote.Fetch(ctx, r.found, from, prune)
}

// Pull fetches, and fast-forwards the current branch to a remote's branch: by default its upstream.
func (r Repository) Pull(ctx context.Context, from RemoteOptions, branch string) (Pulled, error) {
	return remote.Pull(ctx, r.found, from, branch)
}

// Push updates a ref of a remote. That is not staged, so the caller must have the owner's leave.
func (r Repository) Push(ctx context.Context, options PushOptions) (Pushed, error) {
	return remote.Push(ctx, r.found, options)
}

// DeleteRemoteBranch is a Push that deletes a branch. It returns the commit that the branch was at.
func (r Repository) DeleteRemoteBranch(ctx context.Context, at RemoteOptions, name string, force bool) (string, error) {
	return remote.DeleteBranch(ctx, r.found, at, name, force)
}
