// Package files carries out the fs. methods of the control API.
//
// Paths are resolved, permissions checked and content read in the session's view, in either mode: in
// immediate mode the view mirrors the real tree. Only the last step of a change differs, and goes
// through a writer. A call settles the session before it looks, and again after a change, so that it
// agrees with the real tree and with the mount.
//
// The calls that change one session take turns. Programs in its mount do not, so a call that finds
// its file replaced under it (ESTALE) starts again.
package files

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/overlaystore"
)

// The limits of the methods.
const (
	// MaxContentBytes is the most that one call reads or writes. In base64 it still fits a line.
	MaxContentBytes = 10 << 20
	// MaxFileBytes is the largest file that is hashed, as a read or a patch must.
	MaxFileBytes = 4 << 30
	MaxEntries   = 100_000
	MaxPathBytes = unix.PathMax - 1

	defaultReadBytes = 1 << 20
	defaultEntries   = 10_000
)

// Config is what a Service needs from its daemon.
type Config struct {
	// Root is the real tree. LockDir is shared with the user's other daemons.
	Root, LockDir string
	// Attribute is told of the paths that a call is about to change in the real tree.
	Attribute func(session string, paths []string) (done func())
}

// Service serves the files of one workspace.
type Service struct {
	config  Config
	user    user
	digests digestCache

	mu    sync.Mutex               // guards turns
	turns map[string]chan struct{} // by session; full while a call has the turn
}

// New returns a Service that has this process's rights and umask.
func New(config Config) (*Service, error) {
	user, err := currentUser()
	return &Service{config: config, user: user, turns: map[string]chan struct{}{}}, err
}

// TakeTurn keeps the calls that change a session waiting until end is called.
func (s *Service) TakeTurn(ctx context.Context, session string) (end func(), err error) {
	s.mu.Lock()
	turn := s.turns[session]
	if turn == nil {
		turn = make(chan struct{}, 1)
		s.turns[session] = turn
	}
	s.mu.Unlock()
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Session is a session as one caller may use it.
type Session struct {
	*overlaystore.Session
	// InRun keeps the caller from the paths that a run hides.
	InRun bool
	// Writer is whose step the changes are.
	Writer *overlaystore.Writer
}

func (s Session) view() overlaystore.View {
	if s.InRun {
		return s.ViewInRun().By(s.Writer)
	}
	return s.View().By(s.Writer)
}

// call is one attempt at a method.
type call struct {
	*Service
	ctx     context.Context
	session Session
	view    overlaystore.View
	// held are the nodes to forget, and finally what else to undo, when it ends.
	held    []uint64
	finally []func()
}

// look runs work on a settled view. Its error is worded as a failure to do what action says.
func (s *Service) look(ctx context.Context, session Session, action string, work func(*call) error) error {
	const attempts = 16
	for range attempts {
		session.Settle()
		c := &call{Service: s, ctx: ctx, session: session, view: session.view()}
		err := work(c)
		for _, id := range c.held {
			c.view.Forget(id, 1)
		}
		for _, undo := range c.finally {
			undo()
		}
		if !errors.Is(err, unix.ESTALE) {
			return explain(action, err)
		}
	}
	return control.NewError(control.Conflict, fmt.Sprintf("cannot %s: another program keeps changing it", action), "Try again.")
}

// change is look for work that writes. It returns the revision that holds the change.
func (s *Service) change(ctx context.Context, session Session, action string, work func(*call) error) (uint64, error) {
	end, err := s.TakeTurn(ctx, session.Name())
	if err != nil {
		return 0, err
	}
	defer end()
	err = s.look(ctx, session, action, func(c *call) error {
		defer session.Settle()
		return work(c)
	})
	return session.Revision(), err
}

// writer makes the changes that a call has checked.
type writer interface {
	// mkdir makes a directory, and may fill in its attributes.
	mkdir(dir step, made *step) error
	// put gives a file its content in one step. It fails with ESTALE if the file has come, or gone,
	// or with ifUnchanged has changed, since it was looked at.
	put(dir, file step, content []byte, ifUnchanged bool) error
	remove(dir, child step) error
	rename(from, to place, flags uint32) error
}

// writerFor returns the writer of the session's mode, for a change to these places.
func (c *call) writerFor(places ...place) (writer, error) {
	if !c.session.Immediate() {
		return stagedWriter{c}, nil
	}
	root, err := unix.Open(c.config.Root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(places))
	for i, p := range places {
		paths[i] = p.last().path
	}
	c.finally = append(c.finally, c.config.Attribute(c.session.Name(), paths), func() { _ = unix.Close(root) })
	return realWriter{root}, nil
}
