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

// TagOptions describes a new tag. A message makes it annotated; the target defaults to HEAD.
type TagOptions struct{ Name, Target, Message string }

// CreateTag makes a tag, and returns the object that it was put on.
func CreateTag(ctx context.Context, r *inview.Repository, options TagOptions) (string, error) {
	if strings.ContainsRune(options.Message, 0) {
		return "", inview.Errorf(overlaystore.ErrInvalid, "a tag's message cannot hold NUL")
	}
	if err := cmp.Or(r.CheckWritable(), checkFree(ctx, r, "tag", "refs/tags/", options.Name)); err != nil {
		return "", err
	}
	target, err := r.Resolve(ctx, cmp.Or(options.Target, "HEAD"), "object")
	if err != nil {
		return "", err
	}
	// The sandbox reaches no signing agent.
	args, message := []string{"tag", "--no-sign"}, options.Message
	if message != "" {
		args, message = append(args, "--annotate", "--cleanup=verbatim", "--file=-"), strings.TrimSuffix(message, "\n")+"\n"
	}
	return target, r.Git().Run(ctx, message, append(args, "--", options.Name, target)...)
}

// checkFree refuses a new ref's name that is taken, as a name or as a directory of names.
func checkFree(ctx context.Context, r *inview.Repository, kind, prefix, name string) error {
	if err := inview.CheckName(ctx, kind, name); err != nil {
		return err
	}
	first, _, _ := strings.Cut(name, "/")
	refs, err := r.Refs(ctx, prefix+first)
	for full := range refs {
		other := strings.TrimPrefix(full, prefix)
		if strings.HasPrefix(other+"/", name+"/") || strings.HasPrefix(name, other+"/") {
			return inview.Errorf(overlaystore.ErrExists, "there is already a %s %q", kind, other)
		}
	}
	return err
}

// DeleteBranch deletes a local branch, and returns the commit that it was at.
func DeleteBranch(ctx context.Context, r *inview.Repository, name string, force bool) (string, error) {
	if err := cmp.Or(inview.CheckName(ctx, "branch", name), r.CheckWritable()); err != nil {
		return "", err
	}
	refs, err := r.Refs(ctx, repo.BranchPrefix+name)
	branch, exists := refs[repo.BranchPrefix+name]
	switch {
	case err != nil:
		return "", err
	case !exists:
		return "", inview.Errorf(overlaystore.ErrNotFound, "there is no branch %q", name)
	case branch.CheckedOut:
		return "", inview.Errorf(overlaystore.ErrRefused, "the branch %q is checked out; check out another first", name)
	case force:
		return branch.ID, r.Git().Run(ctx, "", "branch", "--delete", "--force", "--", name)
	}
	err = r.Git().Run(ctx, "", "branch", "--delete", "--", name)
	if gitcmd.ExitCode(err) == 1 {
		err = &overlaystore.Error{Kind: overlaystore.ErrRefused, Message: err.Error(), Remedy: "Merge the branch first, or set force."}
	}
	return branch.ID, err
}
