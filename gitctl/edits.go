package gitctl

import (
	"context"

	"stagefs/gitctl/internal/textmerge"
)

// Edit replaces a run of lines. Its fields count lines from 0; the ends are exclusive.
type Edit = textmerge.Edit

// Edits returns the runs of changed lines that git finds between two texts, in order. Only a line
// feed ends a line.
func (w *Workspace) Edits(ctx context.Context, before, after []byte) ([]Edit, error) {
	return textmerge.Edits(ctx, w.paths, before, after)
}
