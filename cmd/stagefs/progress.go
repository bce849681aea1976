package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"stagefs/control"
)

const eraseLine = "\r\x1b[K"

// progressLine keeps one line of a terminal up to date with a long call.
type progressLine struct {
	out io.Writer

	mu            sync.Mutex // guards the fields below, and writes to out
	active, shown bool
}

func (l *progressLine) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active = true
}

func (l *progressLine) show(progress control.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.active {
		l.shown = true
		fmt.Fprint(l.out, eraseLine+describeProgress(progress))
	}
}

func (l *progressLine) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shown {
		fmt.Fprint(l.out, eraseLine)
	}
	l.active, l.shown = false, false
}

// attend shows the progress of the target's long calls, lets a signal cancel them, and takes the
// patches that they stream.
func (a *app) attend(ctx context.Context, t *target) {
	progress := &progressLine{out: a.stderr}
	t.Listen(control.Listener{
		Progress: progress.show,
		Patch: func(part control.PatchPart) {
			progress.end() // a pager at the other end of a pipe may have the terminal now
			if sink := t.patch.Load(); sink != nil {
				sink.take(part)
			}
		},
		Calling: func(method string, cancel func()) func(error) error {
			if !mayTakeLong(method) {
				return func(err error) error { return err }
			}
			progress.begin()
			return a.guard(method, slices.Contains(t.Offers.ReadOnlyMethods, method), cancel, progress)
		},
	})
	if isTerminal(a.stderr) && os.Getenv("TERM") != "dumb" && !t.Offers.Restricted {
		_ = t.ConfigureHost(ctx, control.HostParams{Notifications: []string{"progress"}}) // calls work without it
	}
}

func describeProgress(progress control.Progress) string {
	doing := cmp.Or(map[string]string{
		"wait":     "Waiting for another command",
		"read":     "Reading a large file, MiB",
		"copy":     "Writing a large file, MiB",
		"verify":   "Checking stored content",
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
