package control

import "context"

// CommitParams are the parameters of session.commit.
type CommitParams struct {
	Session string `json:"session,omitempty"`
	Paths   []Path `json:"paths,omitzero"`
	// Select commits exactly these changes, in place of Paths.
	Select []Choice `json:"select,omitzero"`
	// Ignored also commits what git ignores.
	Ignored bool `json:"ignored,omitempty"`
	DryRun  bool `json:"dry_run,omitempty"`
	// Force takes the session's side in a conflict, and lands commits that hold what was taken back.
	Force bool `json:"force,omitempty"`
	// NoGit leaves the git commits, refs and index staged. Git lands them together with Paths or Select.
	NoGit bool `json:"no_git,omitempty"`
	Git   bool `json:"git,omitempty"`
	// Expect refuses the commit unless its digest is this one.
	Expect string `json:"expect,omitempty"`
	// Check is a shell command that must succeed on the merged result.
	Check string `json:"check,omitempty"`
	// Branch puts the session's git commits on this branch, and leaves the real tree alone. With
	// Message it writes the changes as one commit on a new branch.
	// In a branch session, Message alone makes a commit of the work that is in none.
	Branch  string `json:"branch,omitempty"`
	Message string `json:"message,omitempty"`
	// Env, as NAME=VALUE, is the environment of Check and of the commit on Branch; by default the
	// daemon's. Entries are quoted like paths, since they too may hold any bytes.
	Env []Path `json:"env,omitempty"`
}

// CommitResult says what a commit applied, or what a dry run would.
type CommitResult struct {
	Digest         string     `json:"digest"`
	CommittedPaths List[Path] `json:"committed_paths"`
	// MergedPaths were merged with edits to the real tree.
	MergedPaths List[Path] `json:"merged_paths"`
	// SkippedPaths stay staged. Skipped says why.
	SkippedPaths List[Path]       `json:"skipped_paths"`
	Skipped      List[PathReason] `json:"skipped"`
	// FailedPaths is empty in a result, as a commit is all or nothing. See ErrorData.
	FailedPaths          List[PathReason] `json:"failed_paths"`
	EditedMeanwhilePaths List[Path]       `json:"edited_meanwhile_paths"`
	// WentAlongPaths are ignored files and repositories that were deleted with their directory.
	WentAlongPaths List[Path] `json:"went_along_paths"`
	// Notes has a sentence for each thing done to a repository, or left for the owner.
	Notes List[string] `json:"notes"`
	// Git has the commits and refs that arrive, as in Status.
	Git List[Repository] `json:"git"`
	// Branch and Commit name the git commit that CommitParams.Branch asked for.
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Landed is set if the real branch of a branch session moves. Branch and Commit then name that.
	Landed     *LandedBranch `json:"landed,omitempty"`
	OtherRoots *OtherRoots   `json:"other_roots,omitempty"`
}

// Commit calls session.commit.
func (c *Client) Commit(ctx context.Context, params CommitParams) (CommitResult, error) {
	return call[CommitResult](ctx, c, "session.commit", params)
}

// DiscardParams are the parameters of session.discard.
type DiscardParams struct {
	Session string `json:"session,omitempty"`
	Paths   []Path `json:"paths,omitzero"`
	// Select drops exactly these changes, in place of Paths.
	Select []Choice `json:"select,omitzero"`
	// Ignored drops only what git ignores.
	Ignored bool `json:"ignored,omitempty"`
}

// DiscardResult is the result of session.discard.
type DiscardResult struct {
	DiscardedPaths List[Path]  `json:"discarded_paths"`
	OtherRoots     *OtherRoots `json:"other_roots,omitempty"`
}

// Discard calls session.discard.
func (c *Client) Discard(ctx context.Context, params DiscardParams) (DiscardResult, error) {
	return call[DiscardResult](ctx, c, "session.discard", params)
}

// SyncResult says what session.sync brought into the session.
type SyncResult struct {
	MergedPaths List[Path] `json:"merged_paths"`
	// MarkedPaths now hold conflict markers.
	MarkedPaths List[Path] `json:"marked_paths"`
	// Unmerged could not be merged. The session's side stays, and still conflicts.
	Unmerged List[PathReason] `json:"unmerged"`
	Notes    List[string]     `json:"notes"`
	// Rebase says how the rebase of a branch session ended; empty if there was none.
	Rebase     string      `json:"rebase,omitempty"`
	OtherRoots *OtherRoots `json:"other_roots,omitempty"`
}

// Sync calls session.sync.
func (c *Client) Sync(ctx context.Context, params SessionParams) (SyncResult, error) {
	return call[SyncResult](ctx, c, "session.sync", params)
}
