package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/overlaystore"
)

// progressInterval is also how long a call runs before it counts as long.
const progressInterval = 100 * time.Millisecond

// reportProgress sends the store's progress with this call until stop, if the client wants it. The
// store only leaves its latest word, so a client that does not read cannot hold up a commit.
func (c *conn) reportProgress(ctx context.Context) (_ context.Context, stop func()) {
	if !c.wants("progress") {
		return ctx, func() {}
	}
	id, method := callID(ctx), jrpc2.InboundRequest(ctx).Method()
	var latest atomic.Pointer[control.Progress]
	var sending sync.WaitGroup
	running, cancel := context.WithCancel(ctx)
	sending.Go(func() {
		for {
			select {
			case <-running.Done():
				return
			case <-time.After(progressInterval):
			}
			if progress := latest.Swap(nil); progress != nil {
				_ = push(ctx, c, "", "progress", progress)
			}
		}
	})
	reporting := overlaystore.WithProgress(ctx, func(step string, done, total int) {
		latest.Store(&control.Progress{ID: id, Method: method, Step: step, Done: done, Total: total})
	})
	return reporting, func() {
		cancel()
		sending.Wait() // so that none follows the reply
	}
}
