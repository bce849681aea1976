package main

import (
	"errors"
	"fmt"
	"strings"

	"stagefs/control"
)

const (
	exitFailed   = 1
	exitUsage    = 2
	exitConflict = 3
	exitRefused  = 4
)

// exitStatus is an error that ends the process with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// failureReport is what --json prints for a command that failed.
type failureReport struct {
	Error       *control.Error                   `json:"error"`
	FailedPaths control.List[control.PathReason] `json:"failed_paths"`
}

// finish tells the user about a command's error, and returns the exit status.
func (a *app) finish(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if stopped, ok := errors.AsType[*interruption](err); ok && stopped.failure == nil {
		return stopped.resend()
	}
	failure := explain(err)
	if a.json {
		failure.Remedy = a.reader().Complete(failure.Remedy)
		_ = a.printJSON(failureReport{Error: failure, FailedPaths: failure.FailedPaths}) // stderr has it too
	}
	status := a.complain(failure)
	if stopped, ok := errors.AsType[*interruption](err); ok {
		return stopped.resend()
	}
	return status
}

// complain prints what happened and what to do next, and returns the exit status.
func (a *app) complain(failure *control.Error) int {
	text := a.newPage()
	if failure.Output != "" {
		text.linef("%s", strings.TrimSuffix(failure.Output, "\n"))
	}
	text.linef("stagefs: %s", strings.TrimSpace(failure.Message))
	text.reasons(failure.FailedPaths)
	if failure.Remedy != "" {
		text.notes([]string{failure.Remedy})
	}
	_, _ = text.WriteTo(a.stderr)
	switch failure.Kind {
	case control.Invalid:
		return exitUsage
	case control.Conflict:
		return exitConflict
	case control.Rejected:
		return exitRefused
	default:
		return exitFailed
	}
}

func explain(err error) *control.Error {
	if failure, ok := errors.AsType[*control.Error](err); ok {
		return failure
	}
	if errors.Is(err, control.ErrDisconnected) {
		return control.NewError(control.Failed, "the daemon ended before it answered; staged work is safe",
			"Run `stagefs status`. It finishes or rolls back an interrupted commit, and shows what is pending.")
	}
	return control.NewError(control.Failed, err.Error(), "")
}
