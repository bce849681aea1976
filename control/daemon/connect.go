package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"stagefs/control"
	"stagefs/control/internal/workspace"
)

const (
	// patience bounds the wait for a daemon that neither answers nor goes away.
	patience     = 30 * time.Second
	pollInterval = 5 * time.Millisecond
)

// ErrNotRunning is returned by Dial for a workspace that has no daemon.
var ErrNotRunning = errors.New("no daemon is running")

// Place is a workspace as seen from one directory.
type Place = workspace.Place

// Find returns the place of dir: the view around it, else the git top level, else the nearest known
// workspace above it, else dir itself.
func Find(dir string) (Place, error) { return workspace.Find(dir) }

// FindStripped is Find for a process whose parent may have kept its environment from it. It sets the
// variables that it finds elsewhere. doubt, if set, is for the user. In a run, Place.Session may be empty.
func FindStripped(dir string) (place Place, doubt string, err error) {
	return workspace.FindStripped(dir)
}

// Connection is a client whose daemon has answered.
type Connection struct {
	*control.Client
	// Offers is the daemon's answer to capabilities.
	Offers control.Capabilities
}

// Connect connects to the daemon of a place, and starts it if there is none. Inside a run it uses
// the run's socket, and never starts one.
func Connect(ctx context.Context, place Place) (Connection, error) {
	conn, err := Dial(ctx, place)
	if !errors.Is(err, ErrNotRunning) {
		return conn, err
	}
	if err := os.MkdirAll(place.StateDir, 0o700); err != nil {
		return Connection{}, stateDirError(err)
	}
	turn := flock.New(place.StartLock())
	if _, err := turn.TryLockContext(ctx, pollInterval); err != nil {
		return Connection{}, stateDirError(err)
	}
	defer func() { _ = turn.Close() }()
	// A daemon that has just started may be stopped, by a signal or as idle, before we reach it.
	const attempts = 5
	for started := 0; ; started++ {
		if conn, err := Dial(ctx, place); !errors.Is(err, ErrNotRunning) || started == attempts {
			return conn, err
		}
		if err := start(place.Workspace); err != nil {
			return Connection{}, err
		}
	}
}

// Dial connects to the daemon of a place, and waits for one that is starting or stopping.
func Dial(ctx context.Context, place Place) (Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if place.RunSocket != "" {
		conn, err := greet(ctx, place.RunSocket)
		if err != nil {
			return conn, control.NewError(control.Failed, "the daemon of this run does not answer: "+err.Error(),
				"Staged work is safe. Leave the run, and start it again.")
		}
		return conn, nil
	}
	for {
		if record, err := place.ReadRecord(); err == nil {
			if conn, err := greet(ctx, string(record.Socket)); err == nil {
				return conn, nil
			}
		}
		if err := pauseWhileRunning(ctx, place.Workspace); err != nil {
			return Connection{}, err
		}
	}
}

// AwaitExit waits until the daemon with this pid has let go of the store.
func AwaitExit(ctx context.Context, place Place, pid int) error {
	if place.RunSocket != "" {
		return nil // its lock is not known in a run, whose view goes with it
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		// Another client may have started the next daemon already.
		if record, err := place.ReadRecord(); err == nil && record.PID != pid {
			return nil
		}
		if err := pauseWhileRunning(ctx, place.Workspace); errors.Is(err, ErrNotRunning) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func greet(ctx context.Context, socket string) (Connection, error) {
	client, err := control.Dial(ctx, socket)
	if err != nil {
		return Connection{}, err
	}
	offers, err := client.Capabilities(ctx)
	if err != nil {
		_ = client.Close()
		return Connection{}, err
	}
	return Connection{Client: client, Offers: offers}, nil
}

// pauseWhileRunning sleeps briefly if a daemon holds the lock, and otherwise gives ErrNotRunning.
func pauseWhileRunning(ctx context.Context, w workspace.Workspace) error {
	// Shared, so that clients which look at the same moment do not take each other for a daemon.
	probe := flock.New(w.DaemonLock(), flock.SetFlag(os.O_RDONLY))
	free, err := probe.TryRLock()
	_ = probe.Close()
	switch {
	case free || errors.Is(err, fs.ErrNotExist):
		return ErrNotRunning
	case err != nil:
		return stateDirError(err)
	}
	select {
	case <-time.After(pollInterval):
		return nil
	case <-ctx.Done():
		record, _ := w.ReadRecord()
		return control.NewError(control.Failed, fmt.Sprintf("the daemon (pid %d) does not answer", record.PID),
			fmt.Sprintf("Its log is %s. Killing it loses no staged work.", w.Log()))
	}
}

func stateDirError(err error) error {
	return control.NewError(control.Failed, "cannot use the state directory: "+err.Error(),
		"Make it writable and give it free space, or set XDG_STATE_HOME to another directory.")
}
