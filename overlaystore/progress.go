package overlaystore

import (
	"context"

	"stagefs/overlaystore/internal/progress"
)

// WithProgress returns a context in which Commit and GC tell listener how far each step has got.
// A total of zero is unknown. listener is called with locks held, so it must not wait.
//
// The steps of Commit are "seal", "check", "preserve" and "write", and those of GC "mark" and "sweep".
func WithProgress(ctx context.Context, listener func(step string, done, total int)) context.Context {
	return progress.With(ctx, listener)
}
