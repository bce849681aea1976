package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"stagefs/control"
	"stagefs/control/hint"
	"stagefs/control/sandbox"
)

// whileDaemonLives returns a context that ends with the daemon, whose mount then answers nothing.
func (t *target) whileDaemonLives(ctx context.Context, spec sandbox.Spec) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if usesMount(spec) {
		go func() {
			select {
			case <-t.Disconnected():
				cancel(control.ErrDisconnected)
			case <-ctx.Done():
			}
		}()
	}
	return ctx, func() { cancel(nil) }
}

var errStopped = errors.New("the run was stopped")

// untilStopped returns a context that `stagefs session stop` ends, with errStopped as its cause.
func (t *target) untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if t.AwaitStop(ctx) == nil {
			cancel(errStopped)
		}
	}()
	return ctx, func() { cancel(nil) }
}

// usesMount is false in immediate mode, where a command does not depend on the daemon.
func usesMount(spec sandbox.Spec) bool { return spec.Mount != spec.Workspace }

// daemonEnded explains a run that has lost its view.
func (t *target) daemonEnded(options runOptions, spec sandbox.Spec) error {
	remedy := fmt.Sprintf("Run `stagefs status` to see what is staged, and `%s` to go on from there.", options.commandLine(spec.Argv))
	if t.place.RunSocket == "" {
		remedy += fmt.Sprintf(" The daemon's log is %q.", t.place.Log())
	}
	return control.NewError(control.Failed,
		"the daemon ended during this run and took the view with it, so the command was stopped; what it had written is still staged", remedy)
}

// commandLine starts the same run again, in the form that hints have.
func (o *runOptions) commandLine(argv []string) string {
	if o.again != "" {
		return o.again
	}
	words := []string{"stagefs", "run"}
	if o.isShell {
		words[1] = "shell"
	} else if o.forEditor {
		words[1] = "acp"
	}
	if o.given("keep") && o.keep {
		words = append(words, "--keep")
	} else if o.given("keep") {
		words = append(words, "--keep=false")
	}
	words = append(words, o.policy.words()...)
	if !o.isShell {
		words = append(words, commandWords(argv)...)
	}
	return strings.Join(words, " ")
}

// commandWords is the end of a hint that runs argv.
func commandWords(argv []string) []string {
	if len(argv) == 0 {
		return nil
	}
	words := []string{"--"}
	for _, argument := range argv {
		words = append(words, hint.Word(argument))
	}
	return words
}
