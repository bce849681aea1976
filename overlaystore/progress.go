package overlaystore

import (
	"context"

	"stagefs/overlaystore/internal/progress"
)

// WithProgress returns a context in which operations tell listener how far each step has got.
// A total of zero is unknown. listener is called with locks held, so it must not wait.
//
// The steps are "wait" for another operation, "seal", "check", "preserve", "write", "verify", "mark"
// and "sweep", which count items, and within one large file "read" and "copy", which count MiB.
func WithProgress(ctx context.Context, listener func(step string, done, total int)) context.Context {
	return progress.With(ctx, listener)
}
