package overlaystore

import (
	"time"

	"stagefs/overlaystore/internal/plan"
)

// Kind is the net effect of a session on a path.
type Kind = plan.Kind

// The kinds of change.
const (
	Added      = plan.Added
	Modified   = plan.Modified
	Deleted    = plan.Deleted
	Renamed    = plan.Renamed
	TypeChange = plan.TypeChange
)

// Change is one pending change. An added or deleted directory is listed only when it is empty or
// folded; otherwise its files stand for it.
type Change struct {
	Path, OldPath            string
	Kind                     Kind
	Dir                      bool
	BytesAdded, BytesRemoved int64
	// Folded counts the files of an ignored tree that this change stands for.
	Folded  int
	Ignored bool
	// Guarded changes (git's hooks and config, .stagefs.toml) are applied only when named.
	Guarded bool
	// EditedMeanwhile: the real file changed between the session's first read and its first write.
	EditedMeanwhile bool
	// HidesNewer: an ignored change masks a real file that has changed since.
	HidesNewer bool
	// Conflict says why a commit of this change would be refused; empty if it would not.
	Conflict string
	// Version stands for both sides of the change, in a Choice.
	Version string
}

// Status is the net effect of a session.
type Status struct {
	Revision uint64
	// Digest covers exactly what a commit with no options would apply.
	Digest       string
	BytesPending int64
	// Oldest is when the oldest pending change was made; zero if there is none.
	Oldest time.Time
	// Changes is sorted by path.
	Changes      []Change
	Repositories []Repository
	// GitPending is set when the session holds commits, refs or index changes to import.
	GitPending bool
	Arrivals   []Arrivals
	// Obstacles has what keeps a git operation from landing whole, so that a commit is refused.
	Obstacles []Failure
	// GitFailure, if git failed, says how. Then what is ignored, guarded or to be imported may be wrong.
	GitFailure string
	// Branch is nil for a live session.
	Branch *BranchStatus
}

// CommitResult says what a commit or a dry run applied.
type CommitResult struct {
	Digest string
	// Committed holds the paths as status lists them. Merged, EditedMeanwhile and WentAlong are
	// parts of it: WentAlong are ignored files and repositories deleted with their directory.
	Committed, Merged, EditedMeanwhile, WentAlong []string
	// Skipped holds what the selection covered but stays staged.
	Skipped []Failure
	// Notes has a sentence for each thing done to a repository, or left for the owner.
	Notes []string
	// Repositories and Arrivals are set if the git state lands.
	Repositories []Repository
	Arrivals     []Arrivals
	// Landed is set if the real branch of a branch session moves.
	Landed *LandedBranch
}

// SyncResult says what sync brought into the session.
type SyncResult struct {
	// Merged took the real tree's edits cleanly. Marked now holds conflict markers.
	Merged, Marked []string
	// Kept could not be merged. The session's side stays, and still conflicts.
	Kept []Failure
	// Notes has a sentence for each accepted switch of branch.
	Notes []string
}

// UndoResult says what undo took back.
type UndoResult struct {
	// Operation is "commit", "discard", "sync" or "restore".
	Operation     string
	Paths, Merged []string
	// Branch is set for a commit that had only moved this real branch.
	Branch string
	// Saved is the checkpoint that holds later work which undo had to replace; 0 if there was none.
	Saved uint64
}

// HistoryEntry is a checkpoint, or an operation that undo can take back.
type HistoryEntry struct {
	// ID rises within a session.
	ID uint64
	// Kind is "checkpoint", "commit", "discard", "sync" or "restore".
	Kind string
	// Name is a checkpoint's name, if any. Label says what an automatic one came before.
	Name, Label string
	// After says which run an automatic one ended.
	After     string
	Automatic bool
	Time      time.Time
	// Changes counts the changes that it holds or affected.
	Changes int
	// Forced is set for a commit that may have written over edits to the real tree. Undo then has their only copy.
	Forced bool
}

// SessionInfo describes a session without comparing its files.
type SessionInfo struct {
	// Branch is nil for a live session.
	Branch    *BranchSpec
	Immediate bool
	Name      string
	Created   time.Time
	// DiskBytes is the size of its staged content, without history.
	DiskBytes int64
}

// GCResult says what GC freed.
type GCResult struct {
	HistoryEntries, Bodies int
	Bytes                  int64
}

// Report is the result of Check.
type Report struct {
	Sessions, Bodies int
	Problems         []Problem
}

// Problem is one piece of damage.
type Problem struct {
	// Session and Path are empty when the damage is not theirs.
	Session, Path string
	// What is damaged; Remedy says what can be saved, and how.
	What, Remedy string
}
