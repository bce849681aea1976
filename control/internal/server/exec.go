package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"time"

	"stagefs/control"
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
	}
}

func (c *conn) exec(ctx context.Context, params control.ExecParams) (control.ExecResult, error) {
	if params.TimeoutMS < 0 || params.TimeoutMS > math.MaxInt64/int64(time.Millisecond) {
		return control.ExecResult{}, invalidf("timeout_ms is out of range")
	}
	input, err := decodeBytes("stdin", params.Stdin, params.StdinEncoding)
	if err != nil {
		return control.ExecResult{}, err
	}
	view, spec, err := c.prepareCommand(ctx, params.Command)
	if err != nil {
		return control.ExecResult{}, err
	}
	defer view.leave()

	limited := ctx
	if params.TimeoutMS > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, time.Duration(params.TimeoutMS)*time.Millisecond, errTimedOut)
		defer cancel()
	}
	stdout, stderr := &tail{limit: maxExecOutput}, &tail{limit: maxExecOutput}
	liveOut := c.streamOutput(ctx, view.Session, control.Output{ID: callID(ctx), Stream: "stdout"})
	liveErr := c.streamOutput(ctx, view.Session, control.Output{ID: callID(ctx), Stream: "stderr"})
	spec.Stdout, spec.Stderr = io.MultiWriter(stdout, liveOut), io.MultiWriter(stderr, liveErr)
	if len(input) > 0 {
		spec.Stdin = bytes.NewReader(input)
	}
	outcome, err := view.execute(limited, spec)
	liveOut.flush()
	liveErr.flush()
	result := control.ExecResult{
		ExitCode: outcome.ExitCode, Truncated: stdout.dropped+stderr.dropped > 0, TimedOut: errors.Is(err, errTimedOut),
		Checkpoint: view.Checkpoint, Network: view.run.traffic(),
	}
	if err != nil && !result.TimedOut && outcome.ExitCode == 0 {
		return result, err
	}
	if result.TimedOut && result.ExitCode == 0 {
		result.ExitCode = 124 // as timeout(1) has it: a command that was stopped must not pass for a success
	}
	c.events.Publish(view.Session, control.Exit{ID: callID(ctx), ExitCode: result.ExitCode, Network: result.Network})
	if err != nil && !result.TimedOut {
		return result, err
	}
	c.tellOfLeftovers(ctx, outcome)
	result.Stdout, result.StdoutEncoding = encodeBytes(stdout.wholeRunes())
	result.Stderr, result.StderrEncoding = encodeBytes(stderr.wholeRunes())
	return result, nil
}
