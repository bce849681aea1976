package trail

import (
	"hash/maphash"
	"sync"
)

// Role says how a writer's changes are divided into steps.
type Role uint8

// The roles.
const (
	// Program is divided by pauses, and its step closes as soon as another writes.
	Program Role = iota
	// Shell is a Program at which a person types.
	Shell
	// Command keeps its step open while it lives and writes.
	Command
	// Standalone is a process outside any run. It is a Command that is also divided by pauses, since
	// it may be an editor.
	Standalone
)

// Process is what is known about the programs behind a Writer. All methods but PrintsTo are called
// with the view locked, so they must return at once.
type Process interface {
	Label() string
	Role() Role
	Exited() bool
	// PrintsTo reports whether its standard output or error goes to a path of the view.
	PrintsTo(path string) bool
}

// Writer is one source of changes to one view: a command, a run's program, or a call.
type Writer struct {
	Process Process

	// wroteAt belongs to the Trail.
	wroteAt int64

	mu sync.Mutex // guards the rest
	// exitedBy is the number of the first touch at which it was seen to have exited; else 0.
	exitedBy uint64
	// ignored has the hashes of the ignored files that it has written.
	ignored map[uint64]struct{}
}

// Call returns the writer of one call that the daemon carries out itself.
func Call(label string) *Writer { return &Writer{Process: call(label)} }

type call string

func (c call) Label() string      { return string(c) }
func (call) Role() Role           { return Program }
func (call) Exited() bool         { return false }
func (call) PrintsTo(string) bool { return false }

// IsCommand reports whether others who write while it does share its step.
func (w *Writer) IsCommand() bool { return w.Process.Role() >= Command }

// PausesDivide reports whether its own writes after a Pause are a new step.
func (w *Writer) PausesDivide() bool { return w.Process.Role() != Command }

// ExitedBefore reports whether it had exited when a touch was made.
func (w *Writer) ExitedBefore(touch *Touch) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.exitedBy != 0 && w.exitedBy <= touch.number
}

// noteExit looks whether it has exited by the touch with this number.
func (w *Writer) noteExit(number uint64) (exited bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.exitedBy == 0 && w.Process.Exited() {
		w.exitedBy = number
	}
	return w.exitedBy != 0
}

var pathSeed = maphash.MakeSeed()

// CountIgnored notes that it wrote a file which is not kept.
func (w *Writer) CountIgnored(path string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ignored == nil {
		w.ignored = map[uint64]struct{}{}
	}
	w.ignored[maphash.String(pathSeed, path)] = struct{}{}
}

// Ignored returns how many such files there were, and with restart begins to count anew.
func (w *Writer) Ignored(restart bool) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	count := len(w.ignored)
	if restart {
		w.ignored = nil
	}
	return count
}
