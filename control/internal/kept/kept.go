// Package kept has the commands that go on after the call which started them, and the end of their output.
package kept

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"stagefs/control"
)

const (
	maxRunning = 64
	maxEnded   = 32
	// unreadLife is how long a result that nobody has read keeps the daemon from going idle.
	unreadLife = time.Hour
)

// Command is one that may be kept.
type Command struct {
	Output
	about control.KeptCommand
	stop  context.CancelFunc

	// These are set before ended is closed.
	result  control.ExecResult
	failure error
	endedAt time.Time
	ended   chan struct{}

	collected bool // guarded by Table.mu
}

// Table has a daemon's kept commands, oldest first. The zero Table is ready.
type Table struct {
	mu       sync.Mutex
	commands []*Command
}

// Add lists a command that is about to start. stop ends it. The caller must call End or Remove.
func (t *Table) Add(session string, argv []string, stop context.CancelFunc) (*Command, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ended := 0
	for _, each := range t.commands {
		if each.HasEnded() {
			ended++
		}
	}
	if len(t.commands)-ended >= maxRunning {
		return nil, control.NewError(control.TooLarge, fmt.Sprintf("%d commands with yield_ms are running, which is the limit", maxRunning),
			"exec.list shows them, and exec.stop ends one.")
	}
	t.commands = slices.DeleteFunc(t.commands, func(each *Command) bool {
		surplus := ended > maxEnded && each.HasEnded()
		if surplus {
			ended--
		}
		return surplus
	})
	// The ID is random so that one from an earlier daemon names nothing.
	about := control.KeptCommand{ExecID: strings.ToLower(rand.Text()[:12]), Session: session, Argv: argv, Started: time.Now()}
	command := &Command{about: about, stop: stop, ended: make(chan struct{})}
	t.commands = append(t.commands, command)
	return command, nil
}

// Remove forgets a command whose own call has answered for it.
func (t *Table) Remove(command *Command) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.commands = slices.DeleteFunc(t.commands, func(each *Command) bool { return each == command })
}

// Find returns the command with that ID.
func (t *Table) Find(id string) (*Command, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, each := range t.commands {
		if each.about.ExecID == id {
			return each, nil
		}
	}
	return nil, control.NewError(control.NotFound, fmt.Sprintf("there is no command with the exec_id %.80q", id),
		"exec.list shows those that this daemon has. What a command wrote stays staged.")
}

// List describes the commands.
func (t *Table) List() (listed []control.KeptCommand) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, each := range t.commands {
		about := each.about
		if about.Running = !each.HasEnded(); !about.Running {
			about.ExitCode = new(each.result.ExitCode)
		}
		listed = append(listed, about)
	}
	return listed
}

// Awaited reports whether a client may yet come for a command.
func (t *Table) Awaited() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.ContainsFunc(t.commands, func(each *Command) bool {
		return !each.HasEnded() || !each.collected && time.Since(each.endedAt) < unreadLife
	})
}

// Read returns the state of a command, and its output from offset on. The streams are left for the caller to encode.
func (t *Table) Read(command *Command, offset int64) (control.ExecResult, Excerpt, error) {
	// First, so that a command which is said to have ended has printed everything.
	ended := command.HasEnded()
	excerpt, err := command.From(offset)
	result := control.ExecResult{ExitCode: -1, Running: true}
	if err == nil && ended {
		t.mu.Lock()
		command.collected = true
		t.mu.Unlock()
		result, err = command.result, command.failure
	}
	result.ExecID, result.NextOffset, result.Truncated = command.about.ExecID, &excerpt.End, excerpt.Truncated
	return result, excerpt, err
}

// End records how the command ended, without its streams.
func (c *Command) End(result control.ExecResult, failure error) {
	result.Stdout, result.Stderr = "", ""
	c.result, c.failure, c.endedAt = result, failure, time.Now()
	close(c.ended)
}

// Stop ends the command's processes, and does not wait for that.
func (c *Command) Stop() { c.stop() }

// Ended is closed when the command and all that it started have gone.
func (c *Command) Ended() <-chan struct{} { return c.ended }

// HasEnded reports whether Ended is closed.
func (c *Command) HasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}
