package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
)

// callIDPrefix starts the ID of each call that the daemon makes.
const callIDPrefix = `"daemon-`

// errHostGone is a call to a host whose input has ended.
var errHostGone = errors.New("the host has closed its end of the connection")

// pushes are the notifications and calls that the daemon sends on one connection. jrpc2's own hold
// the server's lock while they write, and answer a late reply with an error.
type pushes struct {
	// turn is held during a write, so that a client which does not read strands only one.
	turn chan struct{}
	// inputEnded is closed when no reply can come any more.
	inputEnded chan struct{}
	endInput   func()

	mu      sync.Mutex // guards what follows
	lastID  uint64
	waiting map[string]chan hostReply
}

type hostReply struct {
	Result json.RawMessage `json:"result"`
	Error  *jrpc2.Error    `json:"error"`
}

func newPushes() *pushes {
	p := &pushes{turn: make(chan struct{}, 1), inputEnded: make(chan struct{}), waiting: map[string]chan hostReply{}}
	p.endInput = sync.OnceFunc(func() { close(p.inputEnded) })
	return p
}

// push sends a notification, or with an id a call. It waits for a slow client until ctx ends.
func push[Params any](ctx context.Context, c *conn, id, method string, params Params) error {
	message, err := json.Marshal(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id,omitempty"`
		Method  string          `json:"method"`
		Params  Params          `json:"params"`
	}{jrpc2.Version, json.RawMessage(id), method, params})
	if err != nil {
		return err
	}
	turn := c.lines.pushes.turn
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	sent := make(chan error, 1)
	go func() {
		sent <- c.lines.Send(message)
		<-turn
	}()
	select {
	case err := <-sent:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// callHost calls a method of the client. An error reply is a *jrpc2.Error. If ctx ends first, which
// the caller must see to, the host is sent a cancel.
func callHost[Result, Params any](ctx context.Context, c *conn, method string, params Params) (Result, error) {
	var result Result
	p, replies := c.lines.pushes, make(chan hostReply, 1)
	p.mu.Lock()
	p.lastID++
	id := fmt.Sprintf(`%s%d"`, callIDPrefix, p.lastID)
	p.waiting[id] = replies
	p.mu.Unlock()
	defer p.claim(id)

	// A push that ran out of time may have gone out, and is withdrawn below.
	if err := push(ctx, c, id, method, params); err != nil && ctx.Err() == nil {
		return result, err
	}
	var reply hostReply
	select {
	case reply = <-replies:
	case <-p.inputEnded:
		select {
		case reply = <-replies: // it was the host's last line
		default:
			return result, errHostGone
		}
	case <-ctx.Done():
		go func() { _ = push(c.life, c, "", "cancel", control.CancelParams{ID: json.RawMessage(id)}) }()
		return result, ctx.Err()
	}
	if reply.Error != nil {
		return result, reply.Error
	}
	if err := json.Unmarshal(reply.Result, &result); err != nil {
		return result, fmt.Errorf("the host's result for %s has the wrong shape: %.200s", method, reply.Result)
	}
	return result, nil
}

func (p *pushes) claim(id string) chan hostReply {
	p.mu.Lock()
	defer p.mu.Unlock()
	replies := p.waiting[id]
	delete(p.waiting, id)
	return replies
}

// takeReply reports whether a line answers a call of the daemon's, and if so delivers it.
func (p *pushes) takeReply(line []byte, parsed *jrpc2.ParsedRequest) bool {
	var reply hostReply
	if parsed.Method != "" || !strings.HasPrefix(parsed.ID, callIDPrefix) || json.Unmarshal(line, &reply) != nil {
		return false
	}
	if replies := p.claim(parsed.ID); replies != nil {
		replies <- reply
	}
	return true
}
