package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
)

const maxAnswer = 1 << 20

// Why a call was ended.
var (
	errInterrupted = errors.New("interrupted by a message")
	errTimedOut    = errors.New("timed out")
)

// errNotStarted marks a failure after which there is nothing to gate or remember.
var errNotStarted = errors.New("the agent did not start")

// converse calls the CLI for the request, and again for each message, until the agent is idle or fails.
func (r *running) converse(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, errTimedOut)
	defer cancel()
	for idle, done := false, false; !done && err == nil; {
		callCtx, interrupt := context.WithCancelCause(ctx)
		var messages []string
		if messages, done = r.inbox.next(idle, func() { interrupt(errInterrupted) }); !done {
			r.requests = append(r.requests, messages...)
			idle, err = r.takeStep(callCtx)
		}
		interrupt(nil)
	}
	if undelivered := r.inbox.close(); undelivered > 0 {
		r.notef("the turn ended before the agent got its last %d of the messages", undelivered)
	}
	return err
}

// takeStep makes one call, and reports whether the agent has nothing left to do.
func (r *running) takeStep(ctx context.Context) (idle bool, err error) {
	request := r.nextCall()
	c := r.call(ctx, request)
	switch {
	case errors.Is(c.err, errInterrupted):
		return false, nil
	case c.err == nil:
		r.result.Answer = cut(strings.TrimPrefix(r.result.Answer+"\n\n"+c.answer, "\n\n"), maxAnswer)
		return true, nil
	case request.Conversation != "" && c.announced == "" && c.exited && !errors.Is(c.err, errNotStarted):
		// The CLI has dropped the conversation, or was stopped before it had saved it.
		r.notef("%s cannot continue its conversation, so it starts one from the session's earlier turns", r.cli.Title)
		r.afresh, r.heard = true, 0
		return false, nil
	}
	if c.finished {
		r.result.Answer = cut(strings.TrimSpace(r.result.Answer+"\n\n"+c.answer), maxAnswer)
	}
	return false, c.err
}

// nextCall says all that the model has not heard yet.
func (r *running) nextCall() adapter.Call {
	call := adapter.Call{
		Prompt: strings.Join(r.requests[r.heard:], "\n\n"), Conversation: r.conversation, Model: r.choices.Model, Args: r.choices.Args,
		Dir: r.manager.root, ToolServer: r.toolServer,
	}
	if r.tools.Permit != nil {
		call.Permit = r.permitTool
	}
	if r.afresh {
		call.Conversation = ""
	}
	if r.heard == 0 {
		call.Prompt, call.Images = r.briefing(call.Conversation == "")+call.Prompt, images(r.files)
	}
	return call
}

// notStarted is an error with which the agent never began.
type notStarted struct{ cause error }

func (e notStarted) Error() string   { return e.cause.Error() }
func (e notStarted) Unwrap() []error { return []error{e.cause, errNotStarted} }

// explainEnd says why the context of a call ended.
func (r *running) explainEnd(ctx context.Context) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, errInterrupted):
		return cause
	case errors.Is(cause, errTimedOut):
		return control.NewError(control.Failed, fmt.Sprintf("%s timed out after %v, and was ended", r.cli.Title, r.timeout), "--timeout allows longer.")
	}
	return control.NewError(control.Cancelled, r.cli.Title+" was stopped", "")
}
