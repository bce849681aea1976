package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"sync"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/terminal"
	"stagefs/control/sandbox"
)

const maxTerminals = 64

func ptyMethods() []method {
	return []method{
		handle("pty.open", (*conn).openPTY).asks(control.ActionExec),
		handle("pty.write", (*conn).writePTY).inOrder().unaudited(),
		handle("pty.resize", (*conn).resizePTY).inOrder().unaudited(),
		handle("pty.close", (*conn).closePTY),
	}
}

// terminals are those of one connection.
type terminals struct {
	running sync.WaitGroup

	mu     sync.Mutex // guards what follows
	lastID uint64
	open   map[uint64]*openTerminal
}

type openTerminal struct {
	*terminal.Terminal
	// hangUp ends the process tree.
	hangUp context.CancelFunc
	// exit is set before ended is closed.
	exit  control.Exit
	ended chan struct{}
}

func (c *conn) openPTY(ctx context.Context, params control.OpenPTYParams) (control.PTY, error) {
	if params.Argv == nil {
		params.Argv = []string{"/bin/sh", "-c", `exec "${SHELL:-/bin/sh}"`}
	}
	// The connection's TERM describes another terminal.
	env := map[string]string{"TERM": "xterm-256color"}
	maps.Copy(env, params.Env)
	params.Env = env

	// It outlives the call, but not the daemon.
	life, hangUp := context.WithCancel(c.life)
	t := &openTerminal{hangUp: hangUp, ended: make(chan struct{})}
	view, process, err := c.startInTerminal(ctx, life, t, params)
	if err != nil {
		hangUp()
		return control.PTY{}, err
	}
	c.terminals.running.Go(func() {
		awaitReply(ctx) // so that the client knows the terminal before it prints
		screen := c.streamOutput(life, view.Session, control.Output{ID: callID(ctx), PTYID: t.exit.PTYID, Stream: "pty"})
		var copying sync.WaitGroup
		copying.Go(func() {
			_, _ = io.Copy(screen, t)
			screen.flush()
		})
		outcome, err := process.Wait()
		if err != nil && life.Err() == nil {
			log.Printf("pty: %v", err)
			outcome.ExitCode = 1
			hangUp()
		}
		view.leave()
		copying.Wait()
		hangUp()
		t.exit.ID, t.exit.ExitCode, t.exit.Network = callID(ctx), outcome.ExitCode, view.run.traffic()
		c.events.Publish(view.Session, t.exit)
		c.terminals.forget(t)
		_ = push(c.life, c, "", "exit", t.exit)
		close(t.ended)
	})
	return control.PTY{PTYID: t.exit.PTYID, Checkpoint: view.Checkpoint, Network: view.Network}, nil
}

func (c *conn) startInTerminal(
	ctx, life context.Context, t *openTerminal, params control.OpenPTYParams,
) (_ *inView, _ *sandbox.Process, err error) {
	master, device, err := terminal.Open(cmp.Or(params.Cols, 80), cmp.Or(params.Rows, 24))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open a terminal: %w", err)
	}
	defer device.Close()
	t.Terminal = master
	context.AfterFunc(life, func() { master.Close() })
	if err := c.terminals.add(t); err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			c.terminals.forget(t)
			close(t.ended)
		}
	}()
	view, spec, err := c.prepareCommand(ctx, params.Command)
	if err != nil {
		return nil, nil, err
	}
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Attach = device, device, device, sandbox.Terminal
	cancellable := context.AfterFunc(ctx, t.hangUp)
	process, err := view.start(life, spec)
	cancellable()
	if err != nil {
		view.leave()
	}
	return view, process, err
}

// awaitReply returns when the call of ctx has been answered. jrpc2 ends a call's context and writes
// its reply under one lock, which CancelRequest takes too.
func awaitReply(ctx context.Context) {
	<-ctx.Done()
	jrpc2.ServerFromContext(ctx).CancelRequest("")
}

func (c *conn) writePTY(_ context.Context, params control.WritePTYParams) (control.None, error) {
	keys, err := decodeBytes("data", params.Data, params.Encoding)
	if err != nil {
		return control.None{}, err
	}
	t, err := c.terminals.find(params.PTYID)
	if err != nil {
		return control.None{}, err
	}
	if err = t.Type(keys); errors.Is(err, terminal.ErrQueueFull) {
		err = control.NewError(control.TooLarge, err.Error()+"; none of it was typed", "Send less, or wait until the program reads.")
	}
	return control.None{}, err
}

func (c *conn) resizePTY(_ context.Context, params control.ResizePTYParams) (control.None, error) {
	if params.Cols == 0 || params.Rows == 0 {
		return control.None{}, invalidf("cols and rows must be from 1 to 65535")
	}
	t, err := c.terminals.find(params.PTYID)
	if err != nil {
		return control.None{}, err
	}
	return control.None{}, t.Resize(params.Cols, params.Rows)
}

func (c *conn) closePTY(ctx context.Context, params control.ClosePTYParams) (control.Exit, error) {
	t, err := c.terminals.find(params.PTYID)
	if err != nil {
		return control.Exit{}, err
	}
	t.hangUp()
	select {
	case <-t.ended:
		return t.exit, nil
	case <-ctx.Done():
		return control.Exit{}, ctx.Err()
	}
}

func (ts *terminals) add(t *openTerminal) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if len(ts.open) >= maxTerminals {
		return control.NewError(control.TooLarge, fmt.Sprintf("this connection has %d terminals, which is the limit", maxTerminals), "Close one.")
	}
	if ts.open == nil {
		ts.open = map[uint64]*openTerminal{}
	}
	ts.lastID++
	t.exit.PTYID, ts.open[ts.lastID] = ts.lastID, t
	return nil
}

func (ts *terminals) find(id uint64) (*openTerminal, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.open[id]; t != nil {
		return t, nil
	}
	return nil, control.NewError(control.NotFound, fmt.Sprintf("this connection has no terminal %d; its command may have exited", id), "")
}

func (ts *terminals) forget(t *openTerminal) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.open, t.exit.PTYID)
}

// closeAll returns when the processes of every terminal have gone.
func (ts *terminals) closeAll() {
	ts.mu.Lock()
	for _, t := range ts.open {
		t.hangUp()
	}
	ts.mu.Unlock()
	ts.running.Wait()
}
