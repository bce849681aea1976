package control

import (
	"context"
	"time"
)

// HistoryEntry is a checkpoint, or an operation that undo can take back.
type HistoryEntry struct {
	ID uint64 `json:"id"`
	// Kind is "checkpoint", "commit", "discard", "sync" or "restore".
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Label says what an automatic checkpoint came before.
	Label string `json:"label"`
	// After says which run an automatic checkpoint ended.
	After     string    `json:"after"`
	Automatic bool      `json:"automatic"`
	Time      time.Time `json:"time"`
	// Changes counts the changes that it holds or affected.
	Changes int `json:"changes"`
}

// CheckpointParams are the parameters of session.checkpoint.
type CheckpointParams struct {
	Session string `json:"session,omitempty"`
	Name    string `json:"name,omitempty"`
}

// Checkpoint calls session.checkpoint.
func (c *Client) Checkpoint(ctx context.Context, params CheckpointParams) (HistoryEntry, error) {
	return call[HistoryEntry](ctx, c, "session.checkpoint", params)
}

// Log is a session's history, newest first.
type Log struct {
	Entries List[HistoryEntry] `json:"entries"`
}

// Log calls session.log.
func (c *Client) Log(ctx context.Context, params SessionParams) (Log, error) {
	return call[Log](ctx, c, "session.log", params)
}

// RestoreParams are the parameters of session.restore.
type RestoreParams struct {
	Session string `json:"session,omitempty"`
	// Checkpoint is a name, an ID in decimal, or the ID of a step.
	Checkpoint string `json:"checkpoint"`
	Paths      []Path `json:"paths,omitzero"`
}

// RestoreResult is the result of session.restore.
type RestoreResult struct {
	RestoredPaths List[Path] `json:"restored_paths"`
	// KeptPaths and Notes are as in RewindResult, for a step.
	KeptPaths  List[PathReason] `json:"kept_paths,omitempty"`
	Notes      List[string]     `json:"notes,omitempty"`
	OtherRoots *OtherRoots      `json:"other_roots,omitempty"`
}

// Restore calls session.restore.
func (c *Client) Restore(ctx context.Context, params RestoreParams) (RestoreResult, error) {
	return call[RestoreResult](ctx, c, "session.restore", params)
}

// UndoResult says what session.undo took back.
type UndoResult struct {
	Session string `json:"session"`
	// Operation is "commit", "discard", "sync" or "restore".
	Operation   string     `json:"operation"`
	UndonePaths List[Path] `json:"undone_paths"`
	MergedPaths List[Path] `json:"merged_paths"`
	// Branch is set for a commit that had only moved this real branch.
	Branch string `json:"branch,omitempty"`
	// SavedCheckpoint holds later work that undo had to replace.
	SavedCheckpoint uint64      `json:"saved_checkpoint,omitempty"`
	OtherRoots      *OtherRoots `json:"other_roots,omitempty"`
}

// Undo calls session.undo.
func (c *Client) Undo(ctx context.Context, params SessionParams) (UndoResult, error) {
	return call[UndoResult](ctx, c, "session.undo", params)
}
