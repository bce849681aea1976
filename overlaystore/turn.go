package overlaystore

import (
	"context"
	"sync"

	"stagefs/overlaystore/internal/progress"
)

// turn is a mutex that a caller can give up waiting for. The zero value is free.
type turn struct {
	once  sync.Once
	taken chan struct{}
}

func (t *turn) take(ctx context.Context) error {
	t.once.Do(func() { t.taken = make(chan struct{}, 1) })
	if err := ctx.Err(); err != nil {
		return err
	}
	if len(t.taken) > 0 {
		progress.Report(ctx, "wait", 0, 0)
	}
	select {
	case t.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *turn) end() { <-t.taken }
