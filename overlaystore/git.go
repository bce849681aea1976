package overlaystore

import (
	"context"
	"io"
	"io/fs"

	"stagefs/overlaystore/internal/plan"
)

// Tree reads a directory tree without a mount. Paths are relative to the workspace, separated by
// slashes, and may hold any bytes; "." is the top. No method follows a symbolic link.
type Tree interface {
	Lstat(path string) (fs.FileInfo, error)
	// ReadDir gives the entries sorted by name.
	ReadDir(path string) ([]fs.FileInfo, error)
	Open(path string) (File, error)
	Readlink(path string) (string, error)
}

// File is an open regular file of a Tree.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Git is all that the store asks of version control. Its methods are called concurrently, often
// while programs in the view wait, so they must never touch a mount.
type Git interface {
	Ignorer
	Merger
	Repositories
}

// GitSettings is what a Git may also know of the real repositories' settings.
type GitSettings interface {
	// MergeDriver returns "text" to merge a path by lines, "union" for MergeUnion, or the name of
	// another driver. With that, a file changed on both sides is a conflict.
	MergeDriver(ctx context.Context, path string) (string, error)
	// MergeUnion merges by lines, and keeps those of both sides where they conflict.
	MergeUnion(ctx context.Context, base, session, realTree []byte) ([]byte, error)
	// UntrackedHooks answers for each path outside .git whether it decides which hooks run, and is
	// not tracked. Such a path is guarded. A directory's path ends in a slash.
	UntrackedHooks(ctx context.Context, paths []string) ([]bool, error)
}

// Ignorer says which paths are ignored. A tracked file, or a directory that holds one, never is.
type Ignorer interface {
	// Ignored answers for each path by the rules of the view. A directory's path ends in a slash.
	Ignored(ctx context.Context, view Tree, paths []string) ([]bool, error)
	// IgnoredInRealTree answers for one real file while a stat call waits, so it must be quick.
	IgnoredInRealTree(path string) bool
}

// RulesCache remembers which paths are ignored, and which are hooks, for one view. A Git that has the method
// NewRulesCache() RulesCache lets the store pass over the untouched parts of a large session.
// A cache is used by one goroutine at a time.
type RulesCache interface {
	Ignored(ctx context.Context, view Tree, paths []string) ([]bool, error)
	// UntrackedHooks is as in GitSettings. Ignored must have been asked about the paths' directories.
	UntrackedHooks(ctx context.Context, paths []string) ([]bool, error)
	// Forget drops the answers at and below the paths. The caller does that for each directory of the
	// view that comes or goes, and for each in which a .gitignore or a .git has changed.
	Forget(paths []string)
	// Recheck looks at all else that the answers depend on, such as the index and the settings. It
	// forgets the paths at and below which they may have changed, and returns them.
	Recheck(ctx context.Context, view Tree) []string
}

// Merger merges text three ways and keeps every byte outside the changed lines.
type Merger interface {
	Merge(ctx context.Context, base, session, realTree []byte) (Merged, error)
}

// Merged is the result of a merge: its Content has conflict markers unless Conflicts is empty.
type Merged = plan.Merged

// Lines is a range of lines, First to Last, in the session's version of a file, counted from 1.
type Lines = plan.Lines

// Role says how commit treats a path that has a ".git" component.
type Role uint8

// The roles.
const (
	// RoleOrdinary is a file like any other, as in a repository that the session created.
	RoleOrdinary Role = iota
	// RoleState is never listed or copied. Repositories.Prepare imports what it means.
	RoleState
	// RoleGuarded can run code, as hooks and config do. It is listed, and applied only when named.
	RoleGuarded
)

// Repositories takes part in status and commit for the repositories of the real tree.
type Repositories interface {
	// Role classifies a path that has a ".git" component.
	Role(path string) Role
	// Unit returns the files and directories to pin before the session changes path, which has a
	// ".git" component; nil if changing it pins nothing. Members need not exist. The first member
	// is always pinned, and stands for the unit.
	Unit(path string) []string
	// Cosmetic reports whether replacing a unit's member changes nothing but cached stat data.
	Cosmetic(path string, before, after io.Reader) bool
	// Position describes where HEAD is in the real repository whose work tree is dir ("." for the
	// top), or returns "". The store keeps it from the session's first change there.
	Position(dir string) string
	// Inspect reports on each repository that matters to the session, and changes nothing.
	Inspect(ctx context.Context, state GitState) (GitReport, error)
	// Prepare imports the session's objects, and plans the moves of refs, HEAD and index. With
	// dryRun it writes nothing.
	Prepare(ctx context.Context, state GitState, dryRun bool) (GitPlan, error)
	// Apply carries out a plan's Intent by compare-and-swap. Revert takes back whatever part of it
	// was carried out and has not moved since, and clears the locks that Apply left. Either may be
	// killed at any moment and called again, in any order, by another process. Undo calls Revert.
	Apply(ctx context.Context, intent []byte) error
	Revert(ctx context.Context, intent []byte) error
	// CheckRevert says, for undo, why an Intent can no longer be taken back whole.
	CheckRevert(ctx context.Context, intent []byte) ([]Failure, error)
}

// GitState is a session as version control sees it.
type GitState struct {
	Session string
	// Roots are the session's other roots. Paths outside the workspace are in one of them.
	Roots []Root
	// View is the session's view, with each moved directory under its real name. Base is the real
	// tree, except that pinned units, and other files of a .git, are as the session found them.
	View, Base Tree
	// AsMoved is the view under its own names, and Moves maps each moved directory to its name there.
	AsMoved Tree
	Moves   map[string]string
	// IsIgnored says whether the session's change to a path of the view is ignored. It may be nil.
	IsIgnored func(path string) bool
	// Staged holds the RoleState files that the session added, changed or removed, sorted.
	Staged []string
	// Changed holds the real paths of the other pending changes that are not ignored, sorted.
	Changed []string
	// Positions maps a work tree to its Position at the session's first change there.
	Positions map[string]string
	// Published has, for each real branch, the commits that Session.Publish has put it at.
	Published map[string][]string

	// Branch is set for a branch session, with its State, in place of all the rest.
	Branch      Branch
	BranchState BranchState

	// The rest is given only where a commit is previewed or prepared.

	// Landing holds the real paths in a .git that the commit writes as files.
	Landing []string
	// Shows says whether the pending diff has a path. It may be nil.
	Shows     func(path string) bool
	TakenBack []TakenBack
}

// GitReport is the result of Repositories.Inspect.
type GitReport struct {
	Repositories []Repository
	// Ancestors maps each Changed path that real commits newer than the pinned HEAD have changed to
	// its version in the pinned commit, as checkout would write it; nil where it had none.
	Ancestors map[string]*Version
	// Integrated holds the Ancestors that come from a newer commit than the pinned one, because the
	// session has merged it or rebased on it. They take the place of the base.
	Integrated []string
	// Absorbed holds the real paths whose whole change Prepare imports or drops, such as a config file
	// that only gained the upstream of a new branch. The store treats them as RoleState.
	Absorbed []string
	// Vouched holds paths of the view that land like ordinary files, whatever their Role. Withheld holds
	// those that stay staged like ignored ones. In all three lists a directory stands for all in it.
	Vouched, Withheld []string
	// Merges has the files that are better merged by their meaning than by lines.
	Merges     []ReadyMerge
	Operations []Operation
	// Digest covers what Prepare would import. It is empty when there is nothing to import.
	Digest string
}

// ReadyMerge is the session's change to a file, made in the content that the real file has now.
type ReadyMerge = plan.ReadyMerge

// Repository is the state of one repository in a session.
type Repository struct {
	// Path is the work tree; "." for the top.
	Path string
	// Branch is the view's branch; empty when HEAD is detached.
	Branch string
	// NewCommits counts the commits that exist only in the session.
	NewCommits int
	// HeadMoved is set when the real HEAD has moved since the session pinned it.
	HeadMoved bool
	// SwitchedFrom and SwitchedTo are set when the owner has gone to another branch at another
	// commit since the session's first change. Commit refuses until sync accepts that.
	SwitchedFrom, SwitchedTo string
}

// GitPlan is the result of Repositories.Prepare.
type GitPlan struct {
	// Intent goes into the commit's journal and undo record, so later releases must read it. It is
	// empty when nothing moves.
	Intent []byte
	// Notes tells the owner, a sentence each, what moved and what was kept aside.
	Notes []string
}

// Version is the content of a regular file, or the target of a symbolic link: its Size, and Open to
// read it. Its Mode has the permissions, and fs.ModeSymlink for a link.
type Version = plan.Version

// FileDiff is one path before and after the session's changes. Old or New is nil where no regular
// file or link is there. A rename is two of these.
type FileDiff struct {
	Path     string
	Old, New *Version
}
