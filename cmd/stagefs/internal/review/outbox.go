package review

import (
	"errors"
	"sync"

	tea "charm.land/bubbletea/v2"
)

// outbox makes the calls that store the reviewer's work. Bubble Tea runs commands in any order, and drops
// them when the screen closes; these run in order, and wait returns when all are done.
type outbox struct {
	// last is closed when the newest call has ended. It belongs to the loop.
	last chan struct{}

	mu     sync.Mutex // guards unseen
	unseen map[chan struct{}]error
}

// send starts a call. The loop gets its update, unless the screen has closed by then.
func (o *outbox) send(call func() (update, error)) tea.Cmd {
	previous, done := o.last, make(chan struct{})
	o.last = done
	var result update
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		var err error
		result, err = call()
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.unseen == nil {
			o.unseen = map[chan struct{}]error{}
		}
		o.unseen[done] = err
	}()
	return func() tea.Msg {
		<-done
		return update(func() tea.Cmd {
			o.mu.Lock()
			delete(o.unseen, done)
			o.mu.Unlock()
			return result()
		})
	}
}

// wait returns the failures that the screen has not shown.
func (o *outbox) wait() (failure error) {
	if o.last != nil {
		<-o.last
	}
	for _, err := range o.unseen {
		failure = errors.Join(failure, err)
	}
	return failure
}
