package overlaystore

import (
	"context"

	"stagefs/overlaystore/internal/ground"
)

// BranchSpec says what a branch session was made from. Its field names are part of the store's format.
type BranchSpec struct {
	// Branch is the short name of the session's branch.
	Branch string
	// From is the full name of the ref that it came from, or a commit if it was given no ref.
	From string
	// Base is the commit under the view. It never changes: later commits are changes on top of it.
	Base string
	// Tip is the real branch that the session continues; empty if there was none.
	Tip string
	// InheritsCommits is set in a fork of such a session, whose Base has that branch's commits too.
	InheritsCommits bool
	// Token tells the refs that are kept for this session from those of another with its name.
	Token string
	// Since is when it was made, in nanoseconds since 1970.
	Since int64
}

// Brancher is a Git that supports branch sessions.
type Brancher interface {
	// OpenBranch returns the version control side of one. It does no work yet.
	OpenBranch(session string, spec BranchSpec) Branch
}

// The types through which a Branch says what lies under the view.
type (
	// GroundSource describes a commit's files, and which real files show between them.
	GroundSource = ground.Source
	// GroundLayout is that description.
	GroundLayout = ground.Layout
	// GroundFile is a file of a GroundLayout.
	GroundFile = ground.File
	// GroundDir is a directory of a GroundLayout.
	GroundDir = ground.Dir
	// GroundStamp tells one version of a real file from another.
	GroundStamp = ground.Stamp
	// GroundStore keeps a copy of a GroundFile.
	GroundStore = ground.Store
)

// Branch is the version control side of one branch session. Its work is what git would commit, so the
// Branch lists and selects it; the store keeps to the ignored files and to git's own.
//
// A method that returns FileDiffs to write says with New what the view must have at each path.
type Branch interface {
	Ground() GroundSource
	Ignorer
	// Role is as in Repositories.
	Role(path string) Role
	// Inspect returns a digest of the session's refs and index, and the staged refs that should give
	// way to the real ones. It keeps the real commits that the session needs from being pruned.
	Inspect(ctx context.Context, state BranchState) (digest string, overtaken []string, err error)
	// MergeRefs brings the real refs into a file of refs that the session has rewritten. It returns nil
	// if path is no such file, or is in use.
	MergeRefs(state BranchState, path string, base, session, realTree []byte) []byte
	// Status describes the work that the real branch lacks; with uncommitted set, only the changes
	// that are in no commit.
	Status(ctx context.Context, state BranchState, uncommitted bool) (Status, error)
	// Compare and Diff are those of Session, for the changes of such a Status.
	Compare(ctx context.Context, state BranchState, paths []string, uncommitted bool) ([]Comparison, error)
	Diff(ctx context.Context, state BranchState, paths []string) ([]FileDiff, error)
	// Discard returns the paths of the selected changes, and what to write to drop them.
	Discard(ctx context.Context, state BranchState, selection Selection) (paths []string, writes []FileDiff, err error)
	// Reset is Discard for everything, commits included. Its writes go on top of the bare base.
	Reset(ctx context.Context, state BranchState) (paths []string, writes []FileDiff, err error)
	// Commit plans the move of the real branch. Unless it is a dry run, it imports the objects.
	Commit(ctx context.Context, state BranchState, options CommitOptions) (BranchPlan, error)
	// CheckRebase says where a sync would take the session, or why it cannot. Only the commits are set.
	CheckRebase(ctx context.Context, state BranchState) (*BranchStatus, error)
	// Fork returns the spec of a copy of the session, and what to write to put that on its own branch.
	Fork(ctx context.Context, state BranchState, name string) (BranchSpec, []FileDiff, error)
	// Differing returns the files in which the base may differ from another's or, given nil, from the real tree.
	Differing(ctx context.Context, other Branch) ([]string, error)
	// Unlanded reports whether removing the session would lose work, in a stash or on any branch.
	Unlanded(ctx context.Context, state BranchState) (bool, error)
	// Check says what the real repository lacks of what the session needs.
	Check(ctx context.Context) []Failure
	// Release deletes the refs that were kept for the session.
	Release(ctx context.Context) error
}

// BranchState is a branch session as version control sees it.
type BranchState struct {
	// View is the session's view, and Base what lies under it.
	View, Base Tree
	// Files has what the session holds at each path where it has changed the base, apart from git's own
	// files and the ignored ones.
	Files map[string]BranchFile
	// Staged holds the RoleState files that the session added, changed or removed, sorted.
	Staged []string
}

// BranchFile is one of BranchState.Files.
type BranchFile struct {
	// Version is nil if no file or link is there.
	*Version
	// Key is the same for the same content; empty if that is not known.
	Key string
	// Origin is the path that it was moved from, if it was.
	Origin string
}

// BranchPlan is a commit of a branch session.
type BranchPlan struct {
	Result CommitResult
	// Intent is as in GitPlan.
	Intent []byte
	// Writes put the session on the commit that was made of its uncommitted work.
	Writes []FileDiff
	// LeftOut takes out of the view the uncommitted work that does not land. It is set only for a check.
	LeftOut []FileDiff
}

// LandedBranch says what a commit did to the real branch of a branch session, or what a dry run would.
type LandedBranch struct {
	Branch string
	// Commit is where the branch is now, and Next a sentence that says how it goes on. A dry run has neither.
	Commit, Next string
	// MakesCommit says that uncommitted work becomes a commit.
	Created, MakesCommit bool
}

// BranchStatus is how a branch session stands to the real repository.
type BranchStatus struct {
	// Branch and From are as in BranchSpec, with From in its short form.
	Branch, From string
	// Base is the commit of From that the session's commits build on, and Onto is where From is now;
	// empty if it has gone. Behind counts the commits between them.
	Base, Onto string
	Behind     int
	// RebaseConflicts has the paths at which a rebase on Onto would first stop.
	RebaseConflicts []string
	// Uncommitted has the paths of the changes that are in no commit of the session.
	Uncommitted []string
	// Obstacle, if set, says why a commit would be refused.
	Obstacle *Error
}
