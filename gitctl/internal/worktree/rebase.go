package worktree

import (
	"context"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// RebaseOptions says which commits go where.
type RebaseOptions struct {
	// The commits after Base are replayed on Onto. Both are names of commits.
	Base, Onto string
	// Env is the environment of the user who asks, of which git gets only the identity.
	Env []string
}

// Rebased says how a rebase ended.
type Rebased struct {
	// Stopped says that it is still under way.
	Stopped bool
	// Conflicts has the paths that are not merged. If it has not Stopped, those are from putting the
	// uncommitted work back, which then also stays in the stash.
	Conflicts []string
	// Unsigned says that the repository asks for signed commits, which git cannot make in a sandbox.
	Unsigned bool
	// SubmoduleFailure, if set, says why the submodules are not at their new commits.
	SubmoduleFailure string
}

// Rebase rebases the current branch, and keeps the uncommitted work. After an error the work tree may
// be in any state.
func Rebase(ctx context.Context, r *inview.Repository, options RebaseOptions) (result Rebased, err error) {
	git := r.Git().WithConfig("rebase.updateRefs=false", "rebase.backend=merge", "rebase.rebaseMerges=false", "submodule.recurse=false").
		WithEnv(slices.DeleteFunc(slices.Clone(options.Env), func(entry string) bool { return !isIdentity(entry) })...)
	// Given all of Onto as the upstream, git also drops the commits that have been picked into it.
	upstream := options.Base
	if contained, err := r.Contains(ctx, options.Onto, options.Base); err != nil {
		return result, err
	} else if contained {
		upstream = options.Onto
	}
	// Git cannot stash a file that was added with --intent-to-add, so that goes through as an untracked one.
	intended, err := git.Output(ctx, "", "diff", "--name-only", "--no-renames", "--diff-filter=A", "-z")
	if err == nil && intended != "" {
		err = git.Run(ctx, intended, "update-index", "--force-remove", "-z", "--stdin")
	}
	if err != nil {
		return result, err
	}
	failure := git.Run(ctx, "", "rebase", "--quiet", "--autostash", "--no-gpg-sign", "--no-autosquash", "--onto", options.Onto, upstream)
	if gitcmd.ExitCode(failure) < 0 && failure != nil {
		return result, failure
	}
	unmerged, err := git.Output(ctx, "", "diff", "--name-only", "--diff-filter=U", "-z")
	if err != nil {
		return result, err
	}
	result.Conflicts, result.Stopped = gitcmd.Split(unmerged, "\x00"), r.GitDir.Has("rebase-merge")
	if failure != nil && (!result.Stopped || result.Conflicts == nil) {
		return result, &overlaystore.Error{
			Kind: overlaystore.ErrConflict, Message: "sync refused: " + failure.Error() + "\nnothing was changed",
			Remedy: "Remove the cause, and run it again.",
		}
	}
	if intended != "" && !result.Stopped {
		err := git.WithEnv("GIT_LITERAL_PATHSPECS=1").Run(ctx, intended, "add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul")
		if err != nil {
			return result, err
		}
	}
	signs, err := git.Lookup(ctx, "config", "--type=bool", "--get", "commit.gpgSign")
	if result.Unsigned = signs == "true"; !result.Stopped && r.View.Dir(r.Path).Has(".gitmodules") {
		if err := updateSubmodules(ctx, git); err != nil {
			result.SubmoduleFailure = err.Error()
		}
	}
	return result, err
}

func isIdentity(entry string) bool {
	return strings.HasPrefix(entry, "GIT_AUTHOR_") || strings.HasPrefix(entry, "GIT_COMMITTER_") || strings.HasPrefix(entry, "EMAIL=")
}

// updateSubmodules checks out the new commit in each submodule that has stayed at the one that the
// branch had before. One that the session has moved on is left alone.
func updateSubmodules(ctx context.Context, git gitcmd.Git) error {
	out, err := git.Output(ctx, "", "diff-tree", "-r", "-z", "--no-renames", "--diff-filter=M", "ORIG_HEAD", "HEAD")
	for record := range slices.Chunk(gitcmd.Split(out, "\x00"), 2) {
		// The record is ":OLDMODE NEWMODE OLDID NEWID STATUS", then the path.
		fields, inside := strings.Fields(record[0]), git
		if err != nil || fields[1] != repo.ModeSubmodule {
			continue
		}
		inside.Dir += "/" + record[1]
		inside = inside.WithEnv("GIT_CEILING_DIRECTORIES=" + path.Dir(inside.Dir))
		// A submodule that is not checked out has no HEAD.
		if head, _ := inside.Line(ctx, "rev-parse", "HEAD"); head == fields[2] {
			err = inside.Run(ctx, "", "checkout", "--quiet", "--detach", fields[3])
		}
	}
	return err
}
