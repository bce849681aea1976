package server

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/control/internal/terminal"
)

const (
	maxTerminals = 64
	// maxRecentOutput is how much of a kept terminal's output pty.attach sends again.
	maxRecentOutput = 256 << 10
)

// terminals are those of one connection, or those that the daemon keeps.
type terminals struct {
	mu     sync.Mutex // guards what follows
	lastID uint64
	open   map[uint64]*openTerminal
}

type openTerminal struct {
	*terminal.Terminal
	table *terminals
	id    uint64
	// hangUp ends the process tree.
	hangUp context.CancelFunc
	// exit is set before ended is closed.
	exit  control.Exit
	ended chan struct{}

	mu sync.Mutex // guards what follows
	// about and opened are set once the command has started.
	about  control.KeptCommand
	opened control.PTY
	viewer *viewer
	recent tail
	// exited is set with exit. A viewer that comes later is told at once.
	exited bool
}

// viewer is the connection that a terminal's output goes to.
type viewer struct {
	*conn
	// call is the ID of its pty.open or pty.attach.
	call json.RawMessage
	// watching ends when another connection takes the terminal up.
	watching context.Context
	dismiss  context.CancelFunc
	// caughtUp is closed when it has had the reply to that call, and the recent output.
	caughtUp chan struct{}
}

// showTo makes the caller of ctx the terminal's viewer.
func (t *openTerminal) showTo(ctx context.Context, c *conn) control.PTY {
	v := &viewer{conn: c, call: callID(ctx), caughtUp: make(chan struct{})}
	v.watching, v.dismiss = context.WithCancel(c.life)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.viewer != nil {
		t.viewer.dismiss()
	}
	t.viewer = v
	recent, exited := slices.Clone(t.recent.wholeRunes()), t.exited
	go func() {
		awaitReply(ctx) // so that the client knows the terminal before it prints
		if len(recent) > 0 {
			_ = push(v.watching, c, "", "output", v.output(t, recent))
		}
		if close(v.caughtUp); exited {
			t.tellExit(v)
		}
	}()
	return t.opened
}

func (v *viewer) output(t *openTerminal, data []byte) control.Output {
	message := control.Output{ID: v.call, PTYID: t.id, Stream: "pty"}
	message.Data, message.Encoding = encodeBytes(data)
	return message
}

// print holds the command up while its viewer does not read, unless life has ended.
func (t *openTerminal) print(life context.Context, data []byte) {
	t.mu.Lock()
	_, _ = t.recent.Write(data)
	v, session := t.viewer, t.about.Session
	t.mu.Unlock()
	sending, cancel := context.WithCancel(v.watching)
	defer cancel()
	defer context.AfterFunc(life, cancel)()
	select {
	case <-v.caughtUp:
	case <-sending.Done():
	}
	message := v.output(t, data)
	v.events.Publish(session, message)
	_ = push(sending, v.conn, "", "output", message) // a kept terminal outlasts its viewer
}

// end tells the viewer how the command ended. A kept terminal stays listed until a viewer has been told.
func (t *openTerminal) end(exit control.Exit, keep bool) {
	t.mu.Lock()
	t.exit, t.exited = exit, true
	v := t.viewer
	t.mu.Unlock()
	if keep {
		close(t.ended) // another connection's pty.close must not wait for a viewer that does not read
	} else {
		t.table.forget(t)
		defer close(t.ended)
	}
	t.tellExit(v)
}

func (t *openTerminal) tellExit(v *viewer) {
	defer v.dismiss()
	select {
	case <-v.caughtUp:
	case <-v.watching.Done():
		return
	}
	exit := t.exit
	if exit.ID = v.call; push(v.watching, v.conn, "", "exit", exit) == nil {
		t.table.forget(t)
	}
}

func (t *openTerminal) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// add gives a terminal its ID. A kept one's is random, so that one from an earlier daemon names nothing.
func (ts *terminals) add(t *openTerminal, keep bool) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.open) >= maxTerminals {
		maps.DeleteFunc(ts.open, func(_ uint64, each *openTerminal) bool { return each.hasEnded() })
	}
	if len(ts.open) >= maxTerminals {
		return control.NewError(control.TooLarge, fmt.Sprintf("%d terminals are open, which is the limit", maxTerminals), "Close one.")
	}
	if ts.open == nil {
		ts.open = map[uint64]*openTerminal{}
	}
	if keep && ts.lastID == 0 {
		const lowest = 1 << 30 // above any connection's own, and within a signed 32-bit integer
		ts.lastID = lowest + rand.Uint64N(lowest/2)
	}
	ts.lastID++
	t.id, ts.open[ts.lastID] = ts.lastID, t
	return nil
}

// find returns nil if there is none.
func (ts *terminals) find(id uint64) *openTerminal {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.open[id]
}

func (ts *terminals) forget(t *openTerminal) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.open, t.id)
}

func (ts *terminals) all() []*openTerminal {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return slices.Collect(maps.Values(ts.open))
}

func (ts *terminals) list() (listed []control.KeptCommand) {
	for _, t := range ts.all() {
		t.mu.Lock()
		about := t.about
		t.mu.Unlock()
		if about.Running = !t.hasEnded(); !about.Running {
			about.ExitCode = new(t.exit.ExitCode)
		}
		if about.PTYID != 0 {
			listed = append(listed, about)
		}
	}
	return listed
}

// closeAll returns when the processes of every terminal have gone.
func (ts *terminals) closeAll() {
	open := ts.all()
	for _, t := range open {
		t.hangUp()
	}
	for _, t := range open {
		<-t.ended
	}
}
