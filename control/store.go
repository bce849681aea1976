package control

import "context"

// GCParams are the parameters of store.gc. With none of them, no history is dropped.
type GCParams struct {
	// OlderThanMS drops history entries that are older.
	OlderThanMS int64 `json:"older_than_ms,omitempty"`
	// Keep drops all but this many of each session's newest entries.
	Keep *int `json:"keep,omitempty"`
	// Named lets named checkpoints be dropped too.
	Named bool `json:"named,omitempty"`
}

// GCResult says what store.gc freed.
type GCResult struct {
	HistoryEntries int   `json:"history_entries"`
	Bodies         int   `json:"bodies"`
	Bytes          int64 `json:"bytes"`
}

// GC calls store.gc.
func (c *Client) GC(ctx context.Context, params GCParams) (GCResult, error) {
	return call[GCResult](ctx, c, "store.gc", params)
}

// FsckResult says what store.fsck checked and found.
type FsckResult struct {
	Sessions int           `json:"sessions"`
	Bodies   int           `json:"bodies"`
	Problems List[Problem] `json:"problems"`
}

// Problem is one piece of damage. Session and Path are empty when it is not theirs.
type Problem struct {
	Session string `json:"session"`
	Path    Path   `json:"path"`
	What    string `json:"what"`
	Remedy  string `json:"remedy"`
}

// Fsck calls store.fsck.
func (c *Client) Fsck(ctx context.Context) (FsckResult, error) {
	return call[FsckResult](ctx, c, "store.fsck", None{})
}
