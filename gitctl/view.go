package gitctl

import (
	"context"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/history"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/worktree"
	"stagefs/overlaystore"
)

// The types through which a caller uses the repositories of a view. All paths in them are relative
// to the workspace.
type (
	// Runner runs a program in the session's sandbox, confined and without network.
	Runner = gitcmd.Runner
	// Command is what a Runner runs.
	Command = gitcmd.Command
	// Summary names a repository.
	Summary = inview.Summary
	// Head is where a work tree stands.
	Head = repo.Head
	// Status is what `git status` says.
	Status = worktree.Status
	// FileStatus is one path of a Status.
	FileStatus = worktree.FileStatus
	// DiffOptions says what to compare.
	DiffOptions = worktree.DiffOptions
	// DiffFormat says how much of a difference to give.
	DiffFormat = worktree.Format
	// FileDiff is the difference in one file.
	FileDiff = worktree.FileDiff
	// Hunk is a part of a FileDiff.
	Hunk = worktree.Hunk
	// Line is a line of a Hunk.
	Line = worktree.Line
	// CheckoutOptions says where HEAD goes.
	CheckoutOptions = worktree.CheckoutOptions
	// TagOptions describes a new tag.
	TagOptions = worktree.TagOptions
	// LogOptions selects commits.
	LogOptions = history.LogOptions
	// Commit describes a commit.
	Commit = history.Commit
	// FileOptions selects a part of a file at a revision.
	FileOptions = history.FileOptions
	// File is a part of a file at a revision.
	File = history.File
	// Branch is a local or a remote branch.
	Branch = history.Branch
	// Tag is a tag.
	Tag = history.Tag
)

// ErrNoRepository is a directory that lies in no repository. It is an overlaystore.ErrNotFound.
var ErrNoRepository = inview.ErrNoRepository

// View is the repositories of one session's view.
type View struct{ view inview.View }

// View reads a view through tree, and changes it only through programs that run runs.
func (w *Workspace) View(tree overlaystore.Tree, run Runner) View {
	return View{inview.View{Workspace: w.paths, Tree: tree, Run: run}}
}

// Repositories lists those at most depth levels below dir, and says whether the search was cut short.
func (v View) Repositories(ctx context.Context, dir string, depth int) (found []Summary, truncated bool, err error) {
	return v.view.List(ctx, dir, depth)
}

// Repository is one work tree of a View.
type Repository struct{ found *inview.Repository }

// Find returns the repository around a directory.
func (v View) Find(dir string) (Repository, error) {
	found, err := v.view.Find(dir)
	return Repository{found}, err
}

// Path returns the top of the work tree.
func (r Repository) Path() string { return r.found.Path }

// Status compares HEAD, the index and the work tree.
func (r Repository) Status(ctx context.Context) (Status, error) {
	return worktree.ReadStatus(ctx, r.found)
}

// Diff compares the work tree, the index and revisions.
func (r Repository) Diff(ctx context.Context, options DiffOptions) ([]FileDiff, error) {
	return worktree.Diff(ctx, r.found, options)
}

// Log lists commits, newest first, and says whether more follow.
func (r Repository) Log(ctx context.Context, options LogOptions) (commits []Commit, more bool, err error) {
	return history.Log(ctx, r.found, options)
}

// Show returns a commit, and what it changed since its first parent.
func (r Repository) Show(ctx context.Context, revision string, format DiffFormat) (Commit, []FileDiff, error) {
	commit, err := history.ReadCommit(ctx, r.found, revision)
	if err != nil {
		return Commit{}, nil, err
	}
	files, err := worktree.DiffCommit(ctx, r.found, commit.ID, commit.Parents, format)
	return commit, files, err
}

// ReadFile reads a file out of a commit.
func (r Repository) ReadFile(ctx context.Context, options FileOptions) (File, error) {
	return history.ReadFile(ctx, r.found, options)
}

// Branches lists the local and the remote branches.
func (r Repository) Branches(ctx context.Context) ([]Branch, error) {
	return history.Branches(ctx, r.found)
}

// Tags lists the tags.
func (r Repository) Tags(ctx context.Context) ([]Tag, error) { return history.Tags(ctx, r.found) }

// Checkout switches the work tree, and overwrites nothing that git does not have.
func (r Repository) Checkout(ctx context.Context, options CheckoutOptions) (Head, error) {
	return worktree.Checkout(ctx, r.found, options)
}

// CreateTag makes a tag, and returns the object that it was put on.
func (r Repository) CreateTag(ctx context.Context, options TagOptions) (string, error) {
	return worktree.CreateTag(ctx, r.found, options)
}

// DeleteBranch deletes a local branch, and returns the commit that it was at.
func (r Repository) DeleteBranch(ctx context.Context, name string, force bool) (string, error) {
	return worktree.DeleteBranch(ctx, r.found, name, force)
}
