package control

import "context"

// The limits of session.hunks.
const (
	// MaxHunkPaths is the most paths that one call takes.
	MaxHunkPaths = 64
	// MaxHunkFileBytes is the size past which a file has no hunks.
	MaxHunkFileBytes = 8 << 20
)

// HunksParams are the parameters of session.hunks.
type HunksParams struct {
	Session string `json:"session,omitempty"`
	// Paths are those of changes. They do not cover what lies below.
	Paths []Path `json:"paths"`
	// From compares with this checkpoint or step. The result then has no versions.
	From string `json:"from,omitempty"`
	// Steps asks for the step that made each hunk.
	Steps bool `json:"steps,omitempty"`
	// Uncommitted is as in StatusParams.
	Uncommitted bool `json:"uncommitted,omitempty"`
}

// Hunks is the result of session.hunks. It leaves out a path that has no change.
type Hunks struct {
	Files List[FileHunks] `json:"files"`
}

// FileHunks is one change in detail.
type FileHunks struct {
	Path    Path   `json:"path"`
	Version string `json:"version"`
	// OldMode and NewMode are in octal, such as 100644, or 120777 for a link. A side that is neither a
	// regular file nor a link has none.
	OldMode  string `json:"old_mode"`
	NewMode  string `json:"new_mode"`
	OldBytes int64  `json:"old_bytes"`
	NewBytes int64  `json:"new_bytes"`
	// A file that is Binary or TooLarge has no hunks.
	Binary   bool `json:"binary"`
	TooLarge bool `json:"too_large"`
	// Divisible says that its hunks can be chosen one by one.
	Divisible bool       `json:"divisible"`
	Hunks     List[Hunk] `json:"hunks"`
}

// Hunk is one run of changed lines.
type Hunk struct {
	// OldLine and NewLine are where Removed and Added begin, counted from 1.
	OldLine int `json:"old_line"`
	NewLine int `json:"new_line"`
	// Before and After are up to three unchanged lines. Neighbouring hunks may share some.
	Before  Text `json:"before"`
	Removed Text `json:"removed"`
	Added   Text `json:"added"`
	After   Text `json:"after"`
	// Step is the last that had a part in it, and Command its label, if HunksParams.Steps asks.
	Step    string `json:"step,omitempty"`
	Command string `json:"command,omitempty"`
}

// Text is whole lines of a file, byte for byte. It travels quoted like a Path.
type Text string

// MarshalText implements encoding.TextMarshaler.
func (t Text) MarshalText() ([]byte, error) { return Path(t).MarshalText() }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Text) UnmarshalText(text []byte) error { return (*Path)(t).UnmarshalText(text) }

// Hunks calls session.hunks.
func (c *Client) Hunks(ctx context.Context, params HunksParams) (Hunks, error) {
	return call[Hunks](ctx, c, "session.hunks", params)
}

// Choice selects a change, or a part of it, as it was shown.
type Choice struct {
	Path Path `json:"path"`
	// Version is that of the Change or FileHunks that was shown. Any other now is a conflict.
	Version string `json:"version"`
	// Hunks are indexes into FileHunks.Hunks; nil for the whole change.
	Hunks []int `json:"hunks,omitzero"`
	// Mode adds the change of permissions to Hunks.
	Mode bool `json:"mode,omitempty"`
	// Edits are committed beside Hunks, which may then be empty but not nil. They must overlap none of
	// those, nor each other. The session keeps its own version of the lines.
	Edits []HunkEdit `json:"edits,omitempty"`
}

// HunkEdit is a hunk of the reviewer's own. It replaces OldCount lines of the old side, from OldLine on.
type HunkEdit struct {
	OldLine  int  `json:"old_line"`
	OldCount int  `json:"old_count"`
	Added    Text `json:"added"`
}
