package server

import (
	"context"
	"sync"

	"github.com/creachadair/jrpc2"
)

// Assign implements jrpc2.Assigner. jrpc2 calls it in the order of arrival, but then starts the
// handlers in any order: keys would be typed out of turn, and a call whose cancel came first would
// get an error with no kind. So each handler waits until the one before it has begun.
func (c *conn) Assign(ctx context.Context, name string) jrpc2.Handler {
	turn, next := c.nextTurn, make(chan struct{})
	c.nextTurn = next
	awaitTurn := func() {
		if turn != nil {
			<-turn
		}
	}
	passOn := sync.OnceFunc(func() {
		awaitTurn()
		close(next)
	})
	// When the connection ends, a handler may never run.
	unwatch := context.AfterFunc(ctx, passOn)
	return func(ctx context.Context, request *jrpc2.Request) (any, error) {
		unwatch()
		if c.methods[name].ordered {
			awaitTurn()
			defer passOn()
		} else {
			passOn()
		}
		return c.dispatch(ctx, request)
	}
}
