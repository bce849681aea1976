package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// borrowPatience is how long a call waits for an event to be worked out. Git may take minutes in a
// view that has a huge file, and that must not hold up the other sessions.
const borrowPatience = 250 * time.Millisecond

// borrowing keeps apart the use of a view for an event, and the calls that would take that for a run.
type borrowing struct {
	lock sync.RWMutex
	// giveBack stops the borrower, if there is one.
	giveBack atomic.Pointer[context.CancelFunc]
}

// exclude keeps borrowers out until release.
func (b *borrowing) exclude() (release func()) {
	impatient := time.AfterFunc(borrowPatience, func() {
		if giveBack := b.giveBack.Load(); giveBack != nil {
			(*giveBack)()
		}
	})
	defer impatient.Stop()
	b.lock.RLock()
	return b.lock.RUnlock
}

// borrow runs use when no call excludes it, and again if a call has stopped it.
func (b *borrowing) borrow(ctx context.Context, use func(context.Context) error) error {
	for {
		// A waiting Lock would hold up every such call behind one that is slow.
		if b.lock.TryLock() {
			attempt, stop := context.WithCancel(ctx)
			b.giveBack.Store(&stop)
			err := use(attempt)
			stopped := err != nil && attempt.Err() != nil
			b.giveBack.Store(nil)
			stop()
			b.lock.Unlock()
			if !stopped {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
