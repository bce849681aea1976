package control

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/channel"

	"stagefs/control/internal/unixsocket"
)

// ErrDisconnected is a call whose connection ended before the reply. It may have been carried out.
var ErrDisconnected = errors.New("the connection to the daemon was lost")

// Client is a connection to a daemon. Its methods may be called concurrently. When the context of a
// call ends, the daemon is asked to cancel it.
type Client struct {
	rpc    *jrpc2.Client
	socket string
	lines  *listeningChannel
	ended  chan struct{}
	// joinsRoots is set by JoinRoots.
	joinsRoots atomic.Bool
}

// Dial connects to the daemon that listens on socket.
func Dial(ctx context.Context, socket string) (*Client, error) {
	conn, err := unixsocket.Dial(ctx, socket)
	if err != nil {
		return nil, err
	}
	options := &jrpc2.ClientOptions{OnCancel: func(rpc *jrpc2.Client, pending *jrpc2.Response) {
		// This fails only on a lost connection, which cancels the call too.
		_ = rpc.Notify(context.WithoutCancel(ctx), "cancel", CancelParams{ID: json.RawMessage(pending.ID())})
	}}
	lines := &listeningChannel{Channel: channel.Line(conn, conn)}
	options.OnCallback = lines.answer
	ended := make(chan struct{})
	options.OnStop = func(*jrpc2.Client, error) { close(ended) }
	return &Client{socket: socket, lines: lines, ended: ended, rpc: jrpc2.NewClient(lines, options)}, nil
}

// Close ends the connection, and with it the calls and the run that are still going on it.
func (c *Client) Close() error { return c.rpc.Close() }

// Disconnected is closed when the connection has ended, at either end. The caller of BeginRun should
// then end its command: without the daemon, the view answers nothing.
func (c *Client) Disconnected() <-chan struct{} { return c.ended }

// Call calls any method, and returns its result as the daemon sent it. params may be nil.
func (c *Client) Call(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	if params == nil {
		params = json.RawMessage("{}")
	}
	return call[json.RawMessage](ctx, c, method, params)
}

// None is the parameters or the result of a method that has none.
type None struct{}

func call[Result, Params any](ctx context.Context, c *Client, method string, params Params) (Result, error) {
	var result Result
	encoded, err := json.Marshal(params)
	if err != nil {
		return result, err
	}
	// The daemon's refusal of a longer line cannot say which call it is for.
	const envelope = 64
	if len(encoded)+len(method)+envelope > MaxLineBytes {
		return result, NewError(TooLarge, "the request is longer than the limit of 16 MiB", "")
	}
	response, err := c.exchange(ctx, method, encoded)
	if err != nil {
		return result, err
	}
	err = response.UnmarshalResult(&result)
	if c.joinsRoots.Load() {
		regroup(&result, true)
	}
	return result, err
}

func (c *Client) exchange(ctx context.Context, method string, params json.RawMessage) (*jrpc2.Response, error) {
	ended := func(err error) error { return err }
	if listener := c.lines.listener.Load(); listener != nil && listener.Calling != nil {
		ended = listener.Calling(method, func() {
			if id := c.lines.latest.Load(); id != nil {
				_ = c.rpc.Notify(ctx, "cancel", CancelParams{ID: *id}) // fails only if the call does too
			}
		})
	}
	response, err := c.rpc.Call(ctx, method, params)
	if err != nil {
		err = callError(ctx, err)
	}
	return response, ended(err)
}

func callError(ctx context.Context, err error) error {
	if reply, ok := errors.AsType[*jrpc2.Error](err); ok {
		refusal := &Error{Message: reply.Message}
		if json.Unmarshal(reply.Data, &refusal.ErrorData) == nil && refusal.Kind != "" {
			return refusal
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// Every error from the daemon has a kind, so this one is jrpc2's word for a broken connection.
	return ErrDisconnected
}
