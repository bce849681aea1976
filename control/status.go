package control

import (
	"context"
	"encoding/base64"
	"encoding/json"
)

// StatusParams are the parameters of session.status.
type StatusParams struct {
	Session string `json:"session,omitempty"`
	// All lists each file of an ignored tree.
	All bool `json:"all,omitempty"`
	// Uncommitted lists only the changes of a branch session that are in none of its git commits.
	Uncommitted bool `json:"uncommitted,omitempty"`
}

// Status is the net effect of a session.
type Status struct {
	Session  string `json:"session"`
	Mode     string `json:"mode"`
	Revision uint64 `json:"revision"`
	// Digest covers exactly what a commit with no options would apply.
	Digest             string           `json:"digest"`
	TotalBytesPending  int64            `json:"total_bytes_pending"`
	OldestPendingAgeMS int64            `json:"oldest_pending_age_ms"`
	Git                List[Repository] `json:"git"`
	// GitPending is set when the session holds commits, refs or index changes to import.
	GitPending bool `json:"git_pending"`
	// GitFailure, if git failed, says how. Then what is ignored, guarded or to be imported may be wrong.
	GitFailure string `json:"git_failure,omitempty"`
	// GitObstacles has what keeps a git operation from landing whole, so that a commit is refused.
	GitObstacles List[PathReason] `json:"git_obstacles"`
	// Branch is set for a branch session, whose changes are those that the real branch lacks.
	Branch *BranchStatus `json:"branch,omitempty"`
	// Changes is sorted by path.
	Changes List[Change] `json:"changes"`
	// Roots are the session's other roots. The digest and the totals cover them; the lists above do not.
	Roots      List[Root]  `json:"roots,omitempty"`
	OtherRoots *OtherRoots `json:"other_roots,omitempty"`
	// Home is set if the session has changes there. A run's socket never has it.
	Home *HomeChanges `json:"home,omitempty"`
}

// Repository is the state of one git repository in a session.
type Repository struct {
	Path Path `json:"path"`
	// Branch is empty when HEAD is detached.
	Branch     string `json:"branch"`
	NewCommits int    `json:"new_commits"`
	HeadMoved  bool   `json:"head_moved"`
	// SwitchedFrom and SwitchedTo are set when the owner has changed branch under the session.
	SwitchedFrom string `json:"switched_from,omitempty"`
	SwitchedTo   string `json:"switched_to,omitempty"`
	// Arrivals is nil only from an older daemon. It is a pointer so that a Repository stays comparable.
	*Arrivals
}

// ChangeKind is the net effect of a session on a path.
type ChangeKind string

// The kinds of change.
const (
	Added      ChangeKind = "added"
	Modified   ChangeKind = "modified"
	Deleted    ChangeKind = "deleted"
	Renamed    ChangeKind = "renamed"
	TypeChange ChangeKind = "typechange"
)

// Change is one pending change.
type Change struct {
	Path Path       `json:"path"`
	Kind ChangeKind `json:"kind"`
	// OldPath is empty except in a rename.
	OldPath      Path  `json:"old_path"`
	BytesAdded   int64 `json:"bytes_added"`
	BytesRemoved int64 `json:"bytes_removed"`
	Ignored      bool  `json:"ignored"`
	// EditedMeanwhile: the real file changed between the session's first read and its first write.
	EditedMeanwhile bool `json:"edited_meanwhile"`
	// Conflict: a commit of this change would be refused, for ConflictReason.
	Conflict       bool   `json:"conflict"`
	ConflictReason string `json:"conflict_reason,omitempty"`
	Directory      bool   `json:"directory,omitempty"`
	// FoldedFiles counts the files of an ignored tree that this change stands for.
	FoldedFiles int `json:"folded_files,omitempty"`
	// Guarded changes can run code, and are committed only when named.
	Guarded bool `json:"guarded,omitempty"`
	// Autorun is set if tools will run the file by themselves once it has landed, and says what it is.
	Autorun string `json:"autorun,omitempty"`
	// HidesNewer: an ignored change hides a real file that has changed since.
	HidesNewer bool `json:"hides_newer,omitempty"`
	// Version stands for both sides of the change, in a Choice.
	Version string `json:"version"`
}

// Status calls session.status.
func (c *Client) Status(ctx context.Context, params StatusParams) (Status, error) {
	return call[Status](ctx, c, "session.status", params)
}

// DiffParams are the parameters of session.diff.
type DiffParams struct {
	Session string `json:"session,omitempty"`
	Paths   []Path `json:"paths,omitzero"`
	Ignored bool   `json:"ignored,omitempty"`
	// From compares the view with this checkpoint (a name, or an ID in decimal), or with its state just
	// after this step. To is given in the same way, and stands in for the view.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Step gives the patch of that step instead.
	Step string `json:"step,omitempty"`
	// Commits gives the git commits that arrive instead, as `git log --patch` prints them. Commit picks
	// those whose ID starts with it, and implies Commits.
	Commits bool   `json:"commits,omitempty"`
	Commit  string `json:"commit,omitempty"`
	// Stat leaves the patch out.
	Stat bool `json:"stat,omitempty"`
	// Stream sends the patch to Listener.Patch as it is made, and leaves it out of the result.
	Stream bool `json:"stream,omitempty"`
	// Root keeps the changes of one root, with the paths that they have in it: ".", "~", or a directory.
	Root Path `json:"root,omitempty"`
}

// PatchPart is a patch notification: the next bytes of the patch that a call streams. No character is
// split between two, so the whole is UTF-8 if each of them is.
type PatchPart struct {
	ID       json.RawMessage `json:"id"`
	Data     string          `json:"data"`
	Encoding Encoding        `json:"encoding"`
}

// Encoding says how bytes travel in a JSON string.
type Encoding string

// The encodings.
const (
	UTF8   Encoding = "utf8"
	Base64 Encoding = "base64"
)

// Diff is a session's changes as a patch that git apply takes.
type Diff struct {
	// Patch is in base64 if it is not UTF-8; see Bytes.
	Patch    string         `json:"patch"`
	Encoding Encoding       `json:"encoding"`
	Files    List[FileStat] `json:"files"`
	// NotKept has the paths that are left out, since a step no longer has their content.
	NotKept    List[Path]  `json:"not_kept,omitempty"`
	OtherRoots *OtherRoots `json:"other_roots,omitempty"`
}

// Bytes returns the patch, decoded.
func (d Diff) Bytes() ([]byte, error) {
	if d.Encoding == Base64 {
		return base64.StdEncoding.DecodeString(d.Patch)
	}
	return []byte(d.Patch), nil
}

// FileStat sums up one file of a patch.
type FileStat struct {
	Path         Path `json:"path"`
	OldPath      Path `json:"old_path"`
	LinesAdded   int  `json:"lines_added"`
	LinesRemoved int  `json:"lines_removed"`
	Binary       bool `json:"binary"`
}

// Diff calls session.diff.
func (c *Client) Diff(ctx context.Context, params DiffParams) (Diff, error) {
	return call[Diff](ctx, c, "session.diff", params)
}
