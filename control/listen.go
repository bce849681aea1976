package control

import (
	"bytes"
	"context"
	"encoding/json"
	"sync"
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
	// CallTool answers tools.call. Its context, like that of Permit, ends if the daemon withdraws the call.
	CallTool func(context.Context, HostToolCall) ToolResult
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
	latest    atomic.Pointer[json.RawMessage]
	questions questions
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
		case "cancel":
			deliver(l.questions.withdraw, note.Params)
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
	ctx, done := l.questions.begin(ctx, call.ID())
	defer done()
	switch listener := l.listener.Load(); {
	case listener == nil:
	case call.Method() == "session.request_permission" && listener.Permit != nil:
		return answerWith(ctx, call, listener.Permit)
	case call.Method() == "tools.call" && listener.CallTool != nil:
		return answerWith(ctx, call, listener.CallTool)
	}
	return nil, jrpc2.Errorf(jrpc2.MethodNotFound, "this client does not answer %s", call.Method())
}

func answerWith[Params, Result any](ctx context.Context, call *jrpc2.Request, handler func(context.Context, Params) Result) (result Result, err error) {
	var params Params
	if err = call.UnmarshalParams(&params); err == nil {
		result = handler(ctx, params)
	}
	return result, err
}

// questions are the daemon's calls that are being answered, by their IDs.
type questions struct{ cancels sync.Map }

// begin returns a context that ends if the daemon withdraws the call.
func (q *questions) begin(ctx context.Context, id string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	q.cancels.Store(id, cancel)
	return ctx, func() { q.withdraw(CancelParams{ID: json.RawMessage(id)}) }
}

func (q *questions) withdraw(params CancelParams) {
	if cancel, found := q.cancels.LoadAndDelete(string(params.ID)); found {
		cancel.(context.CancelFunc)()
	}
}
