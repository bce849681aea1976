package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"syscall"
	"time"

	"stagefs/control"
	"stagefs/control/internal/kept"
	"stagefs/control/sandbox"
)

// maxExecOutput is how much of the end of each stream a result holds.
const maxExecOutput = 1 << 20

var errTimedOut = errors.New("timed out")

func execMethods() []method {
	return []method{
		handle("exec.run", (*conn).exec).asks(control.ActionExec).
			asTool("exec", "argv! cwd env stdin timeout_ms",
				`Run a program in the staged view, and wait for it. No shell reads argv: for one, use ["sh", "-c", "…"]. `+
					"What it leaves running is ended."),
		handle("exec.list", (*conn).listExecs).readOnly(),
		handle("exec.read", (*conn).readExec).readOnly(),
		handle("exec.stop", (*conn).stopExec),
	}
}

// execution is a command of exec.run whose view has been entered.
type execution struct {
	view *inView
	spec sandbox.Spec
	// timeout is zero for none.
	timeout time.Duration
	// record is nil unless the command may outlast its call.
	record *kept.Output
}

func milliseconds(field string, count int64) (time.Duration, error) {
	if count < 0 || count > math.MaxInt64/int64(time.Millisecond) {
		return 0, invalidf("%s is out of range", field)
	}
	return time.Duration(count) * time.Millisecond, nil
}

func (c *conn) exec(ctx context.Context, params control.ExecParams) (none control.ExecResult, err error) {
	e := &execution{}
	if e.timeout, err = milliseconds("timeout_ms", params.TimeoutMS); err != nil {
		return none, err
	}
	yield, err := milliseconds("yield_ms", *cmp.Or(params.YieldMS, new(int64)))
	if err != nil {
		return none, err
	}
	input, err := decodeBytes("stdin", params.Stdin, params.StdinEncoding)
	if err != nil {
		return none, err
	}
	if e.view, e.spec, err = c.prepareCommand(ctx, params.Command); err != nil {
		return none, err
	}
	if len(input) > 0 {
		e.spec.Stdin = bytes.NewReader(input)
	}
	if params.YieldMS != nil {
		return c.execYielding(ctx, e, yield)
	}
	return c.runToEnd(ctx, ctx, e, func() {})
}

// runToEnd runs a command until it exits or life ends, and leaves its view. The client is sent the
// output while the call of ctx lasts.
func (c *conn) runToEnd(ctx, life context.Context, e *execution, started func()) (control.ExecResult, error) {
	view, spec := e.view, e.spec
	defer view.leave()
	if e.timeout > 0 {
		var cancel context.CancelFunc
		life, cancel = context.WithTimeoutCause(life, e.timeout, errTimedOut)
		defer cancel()
	}
	stdout, stderr := &tail{limit: maxExecOutput}, &tail{limit: maxExecOutput}
	liveOut, liveErr := c.streamOutput(ctx, e, "stdout"), c.streamOutput(ctx, e, "stderr")
	spec.Stdout, spec.Stderr = io.MultiWriter(stdout, liveOut), io.MultiWriter(stderr, liveErr)
	var outcome sandbox.Result
	process, err := view.start(life, spec)
	if err == nil {
		started()
		outcome, err = process.Wait()
	}
	liveOut.flush()
	liveErr.flush()
	result := control.ExecResult{
		ExitCode: outcome.ExitCode, Truncated: stdout.dropped+stderr.dropped > 0, TimedOut: errors.Is(err, errTimedOut),
		Checkpoint: view.Checkpoint, Network: view.run.traffic(),
	}
	// A command that was stopped must not pass for a success.
	switch {
	case result.TimedOut:
		result.ExitCode, err = cmp.Or(result.ExitCode, 124), nil // as timeout(1) has it
	case process == nil:
		return result, err
	case err != nil:
		result.ExitCode = cmp.Or(result.ExitCode, 128+int(syscall.SIGTERM))
	}
	c.events.Publish(view.Session, control.Exit{ID: callID(ctx), ExitCode: result.ExitCode, Network: result.Network})
	if err != nil {
		return result, err
	}
	c.tellOfLeftovers(ctx, outcome)
	result.Stdout, result.StdoutEncoding = encodeBytes(stdout.wholeRunes())
	result.Stderr, result.StderrEncoding = encodeBytes(stderr.wholeRunes())
	return result, nil
}
