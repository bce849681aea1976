package inview

import (
	"context"
	"time"
)

// Linger returns a context that ends ten seconds after ctx, for a step that should not stop half way.
func Linger(ctx context.Context) (context.Context, context.CancelFunc) {
	patient, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(10*time.Second, cancel) })
	return patient, func() {
		stop()
		cancel()
	}
}
