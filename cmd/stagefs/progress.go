package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"stagefs/control"
)

const eraseLine = "\r\x1b[K"

// showProgress keeps one line of a terminal up to date with long calls, until erase.
func (a *app) showProgress(ctx context.Context, t *target) (erase func()) {
	if !isTerminal(a.stderr) || os.Getenv("TERM") == "dumb" {
		return func() {}
	}
	var shown atomic.Bool
	t.Listen(control.Listener{Progress: func(progress control.Progress) {
		shown.Store(true)
		fmt.Fprint(a.stderr, eraseLine+describeProgress(progress))
	}})
	_ = t.ConfigureHost(ctx, control.HostParams{Notifications: []string{"progress"}}) // the call works without it
	return func() {
		t.Listen(control.Listener{})
		if shown.Load() {
			fmt.Fprint(a.stderr, eraseLine)
		}
	}
}

func describeProgress(progress control.Progress) string {
	doing := cmp.Or(map[string]string{
		"seal":     "Reading the changes",
		"check":    "Running the check",
		"preserve": "Keeping the old files for undo",
		"write":    "Writing files",
		"mark":     "Reading the sessions",
		"sweep":    "Going through stored content",
	}[progress.Step], "Working")
	switch {
	case progress.Total > 0:
		return fmt.Sprintf("%s: %d of %d", doing, progress.Done, progress.Total)
	case progress.Done > 0:
		return fmt.Sprintf("%s: %d", doing, progress.Done)
	default:
		return doing
	}
}
