package agent

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"stagefs/control/internal/agent/adapter"
	"stagefs/control/sandbox"
)

// partingTime is how long an agent has to answer a cancel, and again to exit once its input has ended.
const partingTime = 2 * time.Second

var errDismissed = errors.New("the conversation is over")

// talkTo runs a program that holds a conversation on its standard streams. A program that does not exit
// when that is over is ended, and its status is then 0.
func talkTo(
	ctx context.Context, execute Executor, spec sandbox.Spec, talk func(context.Context, adapter.Link), report func(adapter.Event),
) (sandbox.Result, string, error) {
	stdin, toAgent, err := os.Pipe()
	if err != nil {
		return sandbox.Result{}, "", err
	}
	fromAgent, stdout := io.Pipe()
	spec.Stdin, spec.Stdout = stdin, discardOnError{stdout}

	life, dismiss := context.WithCancelCause(context.WithoutCancel(ctx))
	defer dismiss(nil)
	dismissSoon := func() { time.AfterFunc(partingTime, func() { dismiss(errDismissed) }) }
	defer context.AfterFunc(ctx, dismissSoon)()
	talking, hangUp := context.WithCancel(ctx)
	over := make(chan struct{})
	go func() {
		defer close(over)
		talk(talking, adapter.Link{To: toAgent, From: fromAgent, Abort: func(err error) { stdout.CloseWithError(err) }, Report: report})
		toAgent.Close()
		fromAgent.Close()
		if ctx.Err() != nil {
			dismiss(errDismissed)
		}
		dismissSoon()
	}()

	result, stderr, err := execute(life, spec)
	stdin.Close()
	stdout.Close()
	// What it printed last is still being read. But nobody need answer a question of an agent that has gone.
	defer time.AfterFunc(partingTime, hangUp).Stop()
	<-over
	hangUp()
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case errors.Is(err, errDismissed):
		result, err = sandbox.Result{}, nil
	}
	return result, stderr, err
}

// discardOnError keeps a program from being hit by SIGPIPE for what it prints on its way out.
type discardOnError struct{ io.Writer }

func (d discardOnError) Write(data []byte) (int, error) {
	_, _ = d.Writer.Write(data)
	return len(data), nil
}

// launch starts the CLI, and returns when it has gone.
func (c *call) launch(ctx context.Context, plan adapter.Launch) (sandbox.Result, string, error) {
	spec := sandbox.Spec{Argv: append([]string{c.cli.Program}, plan.Args...), SpeaksACP: c.cli.SpeaksACP}
	if c.filesDir != "" {
		spec.ReadOnly = []string{c.filesDir}
	}
	if c.talks = plan.Talk != nil; c.talks {
		result, stderr, err := talkTo(ctx, c.view.Execute, spec, plan.Talk, c.report)
		if c.finished && (err == nil || err == ctx.Err()) {
			return sandbox.Result{}, stderr, nil // how it left afterwards does not matter
		}
		return result, stderr, err
	}
	lines, logLines := c.reader(c.cli.Parse), c.reader(c.cli.ParseStderr)
	defer logLines.flush()
	defer lines.flush()
	spec.Stdin, spec.Stdout = bytes.NewReader(plan.Stdin), lines
	if c.cli.ParseStderr != nil {
		spec.Stderr = logLines
	}
	return c.view.Execute(ctx, spec)
}
