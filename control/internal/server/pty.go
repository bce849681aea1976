package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/terminal"
	"stagefs/control/sandbox"
)

func ptyMethods() []method {
	return []method{
		handle("pty.open", (*conn).openPTY).asks(control.ActionExec),
		handle("pty.attach", (*conn).attachPTY),
		handle("pty.write", (*conn).writePTY).inOrder().unaudited(),
		handle("pty.resize", (*conn).resizePTY).inOrder().unaudited(),
		handle("pty.close", (*conn).closePTY),
	}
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
	t := &openTerminal{table: &c.terminals, hangUp: hangUp, ended: make(chan struct{})}
	if params.Keep {
		t.table, t.recent.limit = &c.keptTerminals, maxRecentOutput
	}
	view, process, err := c.startInTerminal(ctx, life, t, params)
	if err != nil {
		hangUp()
		return control.PTY{}, err
	}
	t.mu.Lock()
	t.about = control.KeptCommand{PTYID: t.id, Session: view.Session, Argv: params.Argv, Started: time.Now()}
	t.opened = control.PTY{PTYID: t.id, Checkpoint: view.Checkpoint, Network: view.Network}
	t.mu.Unlock()
	opened := t.showTo(ctx, c)
	c.calls.Go(func() { // so that a daemon which stops waits for it
		screen := &outputStream{send: func(data []byte) { t.print(life, data) }}
		var copying sync.WaitGroup
		copying.Go(func() {
			_, _ = io.Copy(screen, t)
			screen.flush()
		})
		outcome, err := process.Wait()
		if err != nil && life.Err() == nil {
			slog.Warn("a terminal failed", "error", err)
			outcome.ExitCode = 1
			hangUp()
		}
		view.leave()
		copying.Wait()
		hangUp()
		exit := control.Exit{ID: callID(ctx), PTYID: t.id, ExitCode: outcome.ExitCode, Network: view.run.traffic()}
		c.events.Publish(view.Session, exit)
		t.end(exit, params.Keep)
	})
	return opened, nil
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
	if err := t.table.add(t, params.Keep); err != nil {
		return nil, nil, err
	}
	defer func() {
		if err != nil {
			t.table.forget(t)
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

func (c *conn) attachPTY(ctx context.Context, params control.AttachPTYParams) (control.PTY, error) {
	if callID(ctx) == nil || (params.Cols == 0) != (params.Rows == 0) {
		return control.PTY{}, invalidf("pty.attach needs a call with an id, and both cols and rows or neither")
	}
	t := c.keptTerminals.find(params.PTYID)
	if t == nil {
		return control.PTY{}, control.NewError(control.NotFound, fmt.Sprintf("no terminal %d is kept", params.PTYID),
			"exec.list shows those that were opened with keep.")
	}
	if params.Cols != 0 {
		_ = t.Resize(params.Cols, params.Rows) // it fails only once the command has ended
	}
	return t.showTo(ctx, c), nil
}

func (c *conn) terminal(id uint64) (*openTerminal, error) {
	if t := cmp.Or(c.terminals.find(id), c.keptTerminals.find(id)); t != nil {
		return t, nil
	}
	return nil, control.NewError(control.NotFound, fmt.Sprintf("this connection has no terminal %d; its command may have exited", id), "")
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
	t, err := c.terminal(params.PTYID)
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
	t, err := c.terminal(params.PTYID)
	if err != nil {
		return control.None{}, err
	}
	return control.None{}, t.Resize(params.Cols, params.Rows)
}

func (c *conn) closePTY(ctx context.Context, params control.ClosePTYParams) (control.Exit, error) {
	t, err := c.terminal(params.PTYID)
	if err != nil {
		return control.Exit{}, err
	}
	t.hangUp()
	select {
	case <-t.ended:
		t.table.forget(t)
		return t.exit, nil
	case <-ctx.Done():
		return control.Exit{}, ctx.Err()
	}
}
