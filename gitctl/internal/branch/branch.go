// Package branch writes a session's changes as a commit on a new branch.
//
// It works in a private index. Both the base and the session's version of each file are first
// stored as git add would store them, so they compare with HEAD whatever the filters and line ends.
package branch

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Request describes the commit.
type Request struct {
	Name, Message string
	Env           []string
}

type builder struct {
	workspace repo.Workspace
	real      repo.Repository
	// git has the user's environment, and a private index that starts as head.
	git     gitcmd.Git
	scratch string
	format  repo.Format
	head    repo.Index
}

// Commit makes the commit and its branch, and returns the commit's name.
func Commit(ctx context.Context, workspace repo.Workspace, diffs []overlaystore.FileDiff, request Request) (string, error) {
	repository, err := Repository(ctx, workspace, request.Name)
	if err != nil {
		return "", err
	}
	// Left to find the repository by itself, git checks who owns it before it runs its filters.
	git := gitcmd.Git{Dir: workspace.Root, Inherit: request.Env}.WithConfig("core.fsync=all")
	head, err := repository.Head(ctx)
	if err != nil {
		return "", err
	}
	ref := repo.BranchPrefix + request.Name
	if err := checkRequest(ctx, git, request, head); err != nil {
		return "", err
	}
	if diffs, err = ownFiles(workspace, diffs); err != nil {
		return "", err
	}

	scratch, remove, err := workspace.TempDir()
	if err != nil {
		return "", err
	}
	defer remove()
	b := &builder{workspace: workspace, real: repository, git: repo.OwnIndex(git, filepath.Join(scratch, "index")), scratch: scratch}
	tree, err := b.buildTree(ctx, head, diffs)
	if err != nil {
		return "", err
	}

	commit, err := CommitTree(ctx, git, tree, head.Commit, request.Message)
	if err != nil {
		return "", err
	}
	return commit, git.Run(ctx, "", "update-ref", "-m", "stagefs commit --branch", "--no-deref", ref, commit, "")
}

// CommitTree makes a commit, and signs it if the configuration asks for that. parent may be empty.
func CommitTree(ctx context.Context, git gitcmd.Git, tree, parent, message string) (string, error) {
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	// Unlike git commit, commit-tree does not look at this setting.
	if sign, err := git.Lookup(ctx, "config", "--type=bool", "--get", "commit.gpgSign"); err != nil {
		return "", err
	} else if sign == "true" {
		args = append(args, "--gpg-sign")
	}
	out, err := git.Output(ctx, strings.TrimSpace(message)+"\n", args...)
	return strings.TrimSpace(out), err
}

func refuse(kind error, remedy, format string, args ...any) *overlaystore.Error {
	return &overlaystore.Error{Kind: kind, Message: fmt.Sprintf(format, args...) + "; no branch was made", Remedy: remedy}
}

// Repository returns the workspace's own repository, if it has one and a branch there can have the name.
func Repository(ctx context.Context, workspace repo.Workspace, name string) (repo.Repository, error) {
	repository, ok := workspace.At(".")
	if !ok {
		return repository, refuse(overlaystore.ErrInvalid, "Run `stagefs commit` without --branch.", "the workspace is not a git repository")
	}
	invalid := refuse(overlaystore.ErrInvalid, "See `git help check-ref-format`.", "%q is not a valid branch name", name)
	if name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") || strings.Contains(name, "\x00") {
		return repository, invalid
	}
	err := repository.Git().Run(ctx, "", "check-ref-format", repo.BranchPrefix+name)
	if gitcmd.ExitCode(err) == 1 {
		return repository, invalid
	}
	return repository, err
}

func checkRequest(ctx context.Context, git gitcmd.Git, request Request, head repo.Head) error {
	if strings.TrimSpace(request.Message) == "" || strings.Contains(request.Message, "\x00") {
		return refuse(overlaystore.ErrInvalid, "Give one with -m.", "the commit needs a message in plain text")
	}
	ref := repo.BranchPrefix + request.Name
	refs, err := repo.ReadRefs(ctx, git)
	if err != nil {
		return err
	}
	// The current branch counts even before its first commit.
	refs[head.Ref] = head.Commit
	for taken := range refs {
		if taken == ref || strings.HasPrefix(taken, ref+"/") || strings.HasPrefix(ref, taken+"/") {
			return refuse(overlaystore.ErrExists, "Choose another name.", "the branch %q already exists", strings.TrimPrefix(taken, repo.BranchPrefix))
		}
	}
	return nil
}

// ownFiles sorts diffs, leaves out git directories, and refuses the files of a nested repository.
func ownFiles(workspace repo.Workspace, diffs []overlaystore.FileDiff) ([]overlaystore.FileDiff, error) {
	var own []overlaystore.FileDiff
	var foreign []overlaystore.Failure
	nested := map[string]bool{".": false}
	var inNested func(dir string) bool
	inNested = func(dir string) bool {
		if _, known := nested[dir]; !known {
			_, here := workspace.At(dir)
			nested[dir] = here && repo.Disk(workspace.Root).HasDir(dir) || inNested(path.Dir(dir))
		}
		return nested[dir]
	}
	for _, diff := range diffs {
		if _, _, inGitDir := repo.SplitAtGit(diff.Path); inGitDir {
			continue
		}
		if repo.Outside(diff.Path) {
			foreign = append(foreign, overlaystore.Failure{Path: diff.Path, Reason: "belongs to another root"})
		} else if inNested(path.Dir(diff.Path)) {
			foreign = append(foreign, overlaystore.Failure{Path: diff.Path, Reason: "belongs to a submodule or nested repository"})
		}
		own = append(own, diff)
	}
	if foreign != nil {
		err := refuse(overlaystore.ErrInvalid, "Name the paths to put on the branch.", "a branch cannot hold changes to another repository")
		err.Failures = foreign
		return nil, err
	}
	slices.SortFunc(own, func(a, b overlaystore.FileDiff) int { return strings.Compare(a.Path, b.Path) })
	return own, nil
}

func (b *builder) buildTree(ctx context.Context, head repo.Head, diffs []overlaystore.FileDiff) (string, error) {
	config, err := repo.ReadConfig(ctx, repo.Disk(b.real.CommonDir))
	if err != nil {
		return "", err
	}
	b.format = config.Format()
	start := head.Commit
	if start == "" {
		start = "--empty"
	}
	if err := b.git.Run(ctx, "", "read-tree", start); err != nil {
		return "", err
	}
	if b.head, err = repo.ListIndex(ctx, b.git); err != nil {
		return "", err
	}
	before, err := b.store(ctx, "base", diffs, func(diff overlaystore.FileDiff) *overlaystore.Version { return diff.Old })
	if err != nil {
		return "", err
	}
	after, err := b.store(ctx, "session", diffs, func(diff overlaystore.FileDiff) *overlaystore.Version { return diff.New })
	if err != nil {
		return "", err
	}
	edits, err := b.edits(ctx, diffs, before, after)
	if err != nil {
		return "", err
	}
	if edits == nil {
		return "", refuse(overlaystore.ErrInvalid, "", "the changes leave HEAD's files as they are")
	}
	if err := repo.SetEntries(ctx, b.git, edits); err != nil {
		return "", err
	}
	// A partial clone lacks blobs, and must not fetch them for this.
	return b.git.Line(ctx, "write-tree", "--missing-ok")
}

func copyFile(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return repo.WriteFile(to, file, 0o600)
}
