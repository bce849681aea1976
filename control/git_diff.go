package control

import "context"

// GitDiffFormat says how much of a difference to give.
type GitDiffFormat struct {
	Paths []Path `json:"paths,omitzero"`
	// Context is the number of unchanged lines around a change; by default 3.
	Context *int `json:"context,omitempty"`
	// MaxFileBytes caps the hunks of each file; by default 256 KiB.
	MaxFileBytes int `json:"max_file_bytes,omitempty"`
}

// GitDiffParams are the parameters of git.diff. They compare what `git diff [--staged] [FROM [TO]]` does.
type GitDiffParams struct {
	GitParams
	Staged bool `json:"staged,omitempty"`
	From   Path `json:"from,omitempty"`
	To     Path `json:"to,omitempty"`
	GitDiffFormat
}

// GitDiff is the result of git.diff.
type GitDiff struct {
	Files List[GitFileDiff] `json:"files"`
}

// GitFileDiff is the difference in one file.
type GitFileDiff struct {
	Path    Path `json:"path"`
	OldPath Path `json:"old_path,omitempty"`
	// Kind is "added", "modified", "deleted", "renamed" or "typechange".
	Kind    string `json:"kind"`
	OldMode string `json:"old_mode,omitempty"`
	NewMode string `json:"new_mode,omitempty"`
	// LinesAdded and LinesRemoved count the whole file, also when Hunks is truncated.
	LinesAdded   int           `json:"lines_added"`
	LinesRemoved int           `json:"lines_removed"`
	Binary       bool          `json:"binary"`
	Image        bool          `json:"image"`
	Conflict     bool          `json:"conflict"`
	Truncated    bool          `json:"truncated"`
	Hunks        List[GitHunk] `json:"hunks"`
}

// GitHunk is a run of changed lines with their context.
type GitHunk struct {
	OldStart int           `json:"old_start"`
	OldLines int           `json:"old_lines"`
	NewStart int           `json:"new_start"`
	NewLines int           `json:"new_lines"`
	Heading  string        `json:"heading"`
	Lines    List[GitLine] `json:"lines"`
}

// GitLine is a line of a hunk. Its number is 0 on the side that lacks it.
type GitLine struct {
	// Kind is "context", "added" or "removed".
	Kind string `json:"kind"`
	// Text has no line feed. A byte that is not UTF-8 travels as U+FFFD.
	Text      string `json:"text"`
	OldLine   int    `json:"old_line,omitempty"`
	NewLine   int    `json:"new_line,omitempty"`
	NoNewline bool   `json:"no_newline,omitempty"`
}

// GitDiff calls git.diff.
func (c *Client) GitDiff(ctx context.Context, params GitDiffParams) (GitDiff, error) {
	return call[GitDiff](ctx, c, "git.diff", params)
}
