// Package activity keeps what is running in each session, and what its networks have refused.
package activity

import (
	"context"
	"slices"
	"sync"
	"time"

	"stagefs/control"
)

// maxRefusals bounds the destinations that are kept for one session.
const maxRefusals = 100

// Registry is that of one daemon.
type Registry struct {
	changed func()

	mu       sync.Mutex // guards what follows
	running  map[string][]*Command
	refusals map[string][]control.Refusal
}

// New returns an empty Registry, which calls changed after each change.
func New(changed func()) *Registry {
	return &Registry{changed: changed, running: map[string][]*Command{}, refusals: map[string][]control.Refusal{}}
}

// Command is one thing that is running.
type Command struct {
	control.RunningCommand
	// HoldsSession is set for a check: the session's other operations wait until it has ended.
	HoldsSession bool

	registry *Registry
	session  string
	stopping context.Context
	stop     context.CancelFunc
	ended    chan struct{}
}

// Begin notes a command. The first in a session forgets the refusals of the earlier ones.
func (r *Registry) Begin(session, label string, holdsSession bool) *Command {
	c := &Command{
		RunningCommand: control.RunningCommand{Command: label, Since: time.Now()}, HoldsSession: holdsSession,
		registry: r, session: session, ended: make(chan struct{}),
	}
	c.stopping, c.stop = context.WithCancel(context.Background())
	defer r.changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.running[session]) == 0 && !holdsSession {
		delete(r.refusals, session)
	}
	r.running[session] = append(r.running[session], c)
	return c
}

// End takes the command off the list. It does nothing for nil, or a second time.
func (c *Command) End() {
	if c == nil {
		return
	}
	r := c.registry
	defer r.changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := slices.Index(r.running[c.session], c); at >= 0 {
		close(c.ended)
		if r.running[c.session] = slices.Delete(r.running[c.session], at, at+1); len(r.running[c.session]) == 0 {
			delete(r.running, c.session)
		}
	}
}

// UntilStopped returns a context that also ends when the command is asked to stop, or has ended.
// For a nil Command it is ctx.
func (c *Command) UntilStopped(ctx context.Context) context.Context {
	if c == nil {
		return ctx
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-c.stopping.Done():
		case <-c.ended:
		case <-ctx.Done():
		}
	}()
	return ctx
}

// Stopped reports whether the command has been asked to stop.
func (c *Command) Stopped() bool { return c.stopping.Err() != nil }

func (r *Registry) commands(session string) []*Command {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.running[session])
}

// Running lists a session's commands, oldest first.
func (r *Registry) Running(session string) (running []control.RunningCommand) {
	for _, c := range r.commands(session) {
		running = append(running, c.RunningCommand)
	}
	return running
}

// IsHeld reports whether a command holds the session.
func (r *Registry) IsHeld(session string) bool {
	return slices.ContainsFunc(r.commands(session), func(c *Command) bool { return c.HoldsSession })
}

// Stop asks a session's commands to stop, and waits for them until ctx ends.
func (r *Registry) Stop(ctx context.Context, session string) (stopped, left []control.RunningCommand) {
	commands := r.commands(session)
	for _, c := range commands {
		c.stop()
	}
	for _, c := range commands {
		select {
		case <-c.ended:
		case <-ctx.Done():
		}
		if slices.Contains(r.commands(session), c) {
			left = append(left, c.RunningCommand)
		} else {
			stopped = append(stopped, c.RunningCommand)
		}
	}
	return stopped, left
}

// NoteRefusal counts one more refusal of a destination.
func (r *Registry) NoteRefusal(session string, refusal control.Refusal) {
	defer r.changed()
	r.mu.Lock()
	defer r.mu.Unlock()
	kept := r.refusals[session]
	sameDestination := func(other control.Refusal) bool { return other.Host == refusal.Host && other.Port == refusal.Port }
	if at := slices.IndexFunc(kept, sameDestination); at >= 0 {
		kept[at].Count++
	} else if len(kept) < maxRefusals {
		refusal.Count = 1
		r.refusals[session] = append(kept, refusal)
	}
}

// Refusals lists those of a session, in the order of their first time.
func (r *Registry) Refusals(session string) []control.Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.refusals[session])
}

// Forget is for a session that has been removed or renamed.
func (r *Registry) Forget(session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.refusals, session)
}
