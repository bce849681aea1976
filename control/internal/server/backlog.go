package server

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"stagefs/control"
)

const (
	// maxBulkyCalls is how many calls of one such method a connection has at work.
	maxBulkyCalls = 2
	// maxBacklog is the size of unread replies at which further calls wait.
	maxBacklog = 8 << 20
	// maxBatchBacklog is where those in a batch fail. They cannot wait, since a batch is sent whole.
	maxBatchBacklog = 32 << 20
)

// backlog bounds the memory of the replies that a client has asked for, and not yet read.
type backlog struct {
	methods map[string]method

	mu      sync.Mutex // guards what follows
	unsent  int
	working map[string]int  // by method
	batched map[string]bool // IDs of the calls that came in a batch, and have not begun
	// relieved is closed when unsent or working falls. It is nil while nobody waits.
	relieved chan struct{}
}

func newBacklog(methods map[string]method) *backlog {
	return &backlog{methods: methods, working: map[string]int{}, batched: map[string]bool{}}
}

func (b *backlog) noteBatched(id, method string) {
	if b.methods[method].hasBulkyReplies {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.batched[id] = true
	}
}

// serve makes a call when there is room for its reply.
func (b *backlog) serve(ctx context.Context, m method, call func() (any, error)) (any, error) {
	id := callID(ctx)
	if id == nil || !m.hasBulkyReplies {
		return call()
	}
	if err := b.admit(ctx, string(id), m.name); err != nil {
		return nil, err
	}
	result, err := call()
	size := sizeOf(result)
	b.update(func() {
		b.working[m.name]--
		b.unsent += size
	})
	// jrpc2 ends a call's context once all earlier replies are out, and it is this one's turn.
	context.AfterFunc(ctx, func() { b.update(func() { b.unsent -= size }) })
	return result, err
}

func (b *backlog) admit(ctx context.Context, id, method string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	batched := b.batched[id]
	delete(b.batched, id)
	for ctx.Err() == nil {
		if batched && b.unsent > maxBatchBacklog {
			return control.NewError(control.TooLarge,
				fmt.Sprintf("the replies to this batch, with others that are unread, come to more than %d MiB", maxBatchBacklog>>20),
				"Send the call again in a smaller batch, or by itself.")
		}
		if b.working[method] < maxBulkyCalls && (batched || b.unsent <= maxBacklog) {
			b.working[method]++
			return nil
		}
		b.awaitRelief(ctx)
	}
	return ctx.Err()
}

func (b *backlog) awaitRelief(ctx context.Context) {
	if b.relieved == nil {
		b.relieved = make(chan struct{})
	}
	relieved := b.relieved
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-relieved:
	case <-ctx.Done():
	}
}

func (b *backlog) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	if b.relieved != nil {
		close(b.relieved)
		b.relieved = nil
	}
}

func sizeOf(result any) int {
	if read, ok := result.(control.ReadResult); ok {
		return len(read.Content)
	}
	encoded, _ := json.Marshal(result) // jrpc2 reports a result that does not encode
	return len(encoded)
}
