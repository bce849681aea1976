package control

import (
	"bytes"
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/creachadair/jrpc2"
	"github.com/creachadair/jrpc2/channel"
)

// Listener handles what the daemon sends of its own accord. Any field may be nil. Apart from a
// terminal's output and exit, and a streamed patch, the daemon sends only what ConfigureHost asked for.
type Listener struct {
	// These are called one at a time and in order, before any later reply is seen. So they must not
	// wait for a call on the same Client.
	Output   func(Output)
	Exit     func(Exit)
	Progress func(Progress)
	Log      func(LogMessage)
	Patch    func(PatchPart)
	// Permit answers session.request_permission, and may make calls. Without it, all is refused.
	Permit func(context.Context, PermissionRequest) Permission
	// Calling is told as each call begins, and its error goes through ended. Unlike the end of its
	// context, cancel lets the call wait to hear whether it was stopped in time. It cancels the client's
	// latest call, so it is for a client that makes one at a time.
	Calling func(method string, cancel func()) (ended func(error) error)
}

// Listen replaces the client's Listener.
func (c *Client) Listen(listener Listener) { c.lines.listener.Store(&listener) }

// listeningChannel takes the notifications out, because jrpc2 would deliver them in any order.
type listeningChannel struct {
	channel.Channel
	listener atomic.Pointer[Listener]
	// latest is the ID of the last call that was sent.
	latest atomic.Pointer[json.RawMessage]
}

func (l *listeningChannel) Send(message []byte) error {
	if rest, hasID := bytes.CutPrefix(message, []byte(`{"jsonrpc":"2.0","id":`)); hasID {
		if id, rest, _ := bytes.Cut(rest, []byte(",")); bytes.HasPrefix(rest, []byte(`"method":`)) {
			l.latest.Store(new(json.RawMessage(bytes.Clone(id))))
		}
	}
	return l.Channel.Send(message)
}

func (l *listeningChannel) Recv() ([]byte, error) {
	for {
		line, err := l.Channel.Recv()
		listener := l.listener.Load()
		var note struct {
			Method string          `json:"method"`
			Params json.RawMessage `json:"params"`
		}
		// The daemon writes the id, if there is one, before the method.
		if listener == nil || !bytes.HasPrefix(line, []byte(`{"jsonrpc":"2.0","method":`)) || json.Unmarshal(line, &note) != nil {
			return line, err
		}
		switch note.Method {
		case "output":
			deliver(listener.Output, note.Params)
		case "exit":
			deliver(listener.Exit, note.Params)
		case "progress":
			deliver(listener.Progress, note.Params)
		case "patch":
			deliver(listener.Patch, note.Params)
		case "log":
			deliver(listener.Log, note.Params)
		}
	}
}

func deliver[Params any](handler func(Params), encoded json.RawMessage) {
	var params Params
	if handler != nil && json.Unmarshal(encoded, &params) == nil {
		handler(params)
	}
}

func (l *listeningChannel) answer(ctx context.Context, call *jrpc2.Request) (any, error) {
	listener := l.listener.Load()
	if call.Method() != "session.request_permission" || listener == nil || listener.Permit == nil {
		return nil, jrpc2.Errorf(jrpc2.MethodNotFound, "this client does not answer %s", call.Method())
	}
	var request PermissionRequest
	if err := call.UnmarshalParams(&request); err != nil {
		return nil, err
	}
	return listener.Permit(ctx, request), nil
}
