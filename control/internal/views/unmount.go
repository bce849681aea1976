package views

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"time"

	"stagefs/control"
	"stagefs/control/internal/workspace"
	"stagefs/fusefs"
)

// drainLimit is longer than a sandbox takes to end what a dead run left behind.
const drainLimit = 5 * time.Second

// Unmount unmounts the session and returns the mount point, or "" if it had none.
func (m *Manager) Unmount(ctx context.Context, session string) (string, error) {
	endTurn, err := m.takeTurn(ctx, session)
	if err != nil {
		return "", err
	}
	defer endTurn()
	v, state := m.lookup(session)
	if v == nil || state.unmounted {
		return "", nil
	}
	return state.dir, m.unmount(v)
}

// WithoutMount unmounts the session, and calls do while no program can reach it.
func (m *Manager) WithoutMount(ctx context.Context, session string, do func() error) error {
	endTurn, err := m.takeTurn(ctx, session)
	if err != nil {
		return err
	}
	defer endTurn()
	if err := m.leaveRealTree(session); err != nil {
		return err
	}
	if v, _ := m.lookup(session); v != nil {
		if err := m.unmount(v); err != nil {
			return err
		}
		if err := v.awaitGone(ctx); err != nil {
			return err
		}
	}
	return do()
}

// UnmountAll unmounts every session, and then allows no new mount. It refuses at once if a session
// has a run, and stops at a busy mount.
func (m *Manager) UnmountAll(ctx context.Context) error {
	mounts := m.listAll()
	for _, mount := range mounts {
		if mount.Runs > 0 {
			return runsError(mount.Session)
		}
	}
	for _, mount := range mounts {
		if _, err := m.Unmount(ctx, mount.Session); err != nil {
			return err
		}
	}
	// A run that has begun meanwhile would lose its view to the shutdown that follows.
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range m.views {
		if !v.unmounted {
			return runsError(v.session)
		}
	}
	for _, v := range m.direct {
		if v.runs > 0 {
			return runsError(v.session)
		}
	}
	m.closed = true
	return nil
}

// Close takes every mount away, in use or not. No other method may be running.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	views := m.sortedLocked()
	m.mu.Unlock()
	for _, v := range views {
		if current, state := m.lookup(v.session); current != nil && !state.unmounted {
			m.detach(v)
		}
	}
}

// unmount refuses a mount that is in use. The caller has the turn.
func (m *Manager) unmount(v *view) error {
	current, state := m.lookup(v.session)
	if current == nil || state.unmounted {
		return nil
	}
	if state.runs > 0 {
		return runsError(v.session)
	}
	if isMounted(v.dir) {
		if err := unmountPatiently(state.mount); errors.Is(err, fusefs.ErrBusy) {
			return control.NewError(control.Failed,
				fmt.Sprintf("the mount of session %s at %s is in use%s, and stays mounted", v.session, v.dir, usersOf(v.dir)),
				"Close its files and change out of it, then try again.")
		} else if err != nil && isMounted(v.dir) { // else somebody has just unmounted it
			return err
		}
	}
	m.markUnmounted(v)
	return nil
}

// unmountPatiently outwaits programs that only glance at a mount, as df does.
func unmountPatiently(mount *fusefs.Mount) error {
	err := mount.Unmount()
	for pause := 25 * time.Millisecond; errors.Is(err, fusefs.ErrBusy) && pause < 500*time.Millisecond; pause *= 2 {
		time.Sleep(pause)
		err = mount.Unmount()
	}
	return err
}

func (m *Manager) detach(v *view) {
	if err := v.mount.Detach(); err != nil {
		slog.Warn("cannot unmount", "error", err) // it stays in the record, for the next daemon to clear
		return
	}
	m.markUnmounted(v)
}

func runsError(session string) error {
	return control.NewError(control.Failed, fmt.Sprintf("session %s is in use by a run, and stays mounted", strings.TrimPrefix(session, homePrefix)),
		"Wait for the run to end, or end it. `stagefs session list` counts the live runs.")
}

func (v *view) awaitGone(ctx context.Context) error {
	select {
	case <-v.gone:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(drainLimit):
		return control.NewError(control.Failed,
			fmt.Sprintf("session %s is unmounted, but programs still hold its old mount; staged work is safe", v.session),
			"End what `run --keep`, another run or a container left there, or run `stagefs daemon stop`.")
	}
}

// ClearDead removes the mounts of a daemon that was killed. The caller holds the daemon's lock.
func ClearDead(mounts []workspace.MountRecord) error {
	var failures []error
	for _, mount := range mounts {
		if !isMounted(string(mount.Dir)) {
			continue
		}
		if err := fusefs.ClearDead(string(mount.Dir)); err != nil {
			failures = append(failures, err)
		} else if mount.Made {
			_ = syscall.Rmdir(string(mount.Dir)) // another daemon's live mount may be there by now
		}
	}
	return errors.Join(failures...)
}
