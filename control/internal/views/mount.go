package views

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"stagefs/control"
	"stagefs/control/internal/callers"
	"stagefs/fusefs"
	"stagefs/overlaystore"
)

// Mount gives the session a lasting mount. An empty dir accepts the mount that it has, wherever.
func (m *Manager) Mount(ctx context.Context, session string, open Opener, dir string, allowOther bool) (control.Mount, error) {
	endTurn, err := m.takeTurn(ctx, session)
	if err != nil {
		return control.Mount{}, err
	}
	defer endTurn()

	current, state := m.lookup(session)
	mounted := current != nil && !state.unmounted
	if dir != "" && (!mounted || dir != state.dir) {
		if err := m.checkMountPoint(dir); err != nil {
			return control.Mount{}, err
		}
	}
	if mounted && (dir != "" && dir != state.dir || allowOther && !state.allowOther) {
		if state.lasting {
			return control.Mount{}, control.NewError(control.Failed,
				fmt.Sprintf("session %s is already mounted at %s, and a session has one mount at a time", session, state.dir),
				fmt.Sprintf("Use that path, or run `stagefs -s %s unmount` first.", session))
		}
		if err := m.unmount(current); err != nil {
			return control.Mount{}, err
		}
	}
	v, _, err := m.ensure(ctx, session, open, dir, allowOther)
	if err != nil {
		return control.Mount{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	v.lasting = true
	return v.describeLocked(), nil
}

// ensure returns the session's mount, which it makes if need be. The caller has the turn.
func (m *Manager) ensure(ctx context.Context, name string, open Opener, dir string, allowOther bool) (*view, *overlaystore.Session, error) {
	session, err := open()
	if err != nil {
		return nil, nil, err
	}
	if current, state := m.lookup(name); current != nil {
		if !state.unmounted && isMounted(state.dir) {
			return current, session, nil
		}
		// It may have been unmounted from outside a moment ago.
		m.markUnmounted(current)
		if err := current.awaitGone(ctx); err != nil {
			return nil, nil, err
		}
	}
	v := &view{session: name, dir: cmp.Or(dir, m.config.Workspace.DefaultMountPoint(name)), allowOther: allowOther, gone: make(chan struct{}), idleSince: time.Now()}
	if dir == "" {
		err = m.config.Workspace.MakeDefaultMountPoint(name)
		v.madeDir = true
	} else if err = os.Mkdir(dir, 0o700); errors.Is(err, os.ErrExist) {
		err = nil
	} else {
		v.madeDir = true
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make the mount point: %w", err)
	}
	return v, session, m.attach(v, session)
}

// newIdentifier returns nil, for a mount with no steps, if the daemon was started so.
func (m *Manager) newIdentifier() func(thread uint32) *overlaystore.Writer {
	if os.Getenv("STAGEFS_STEPS") == "off" {
		return nil
	}
	return callers.NewTable(m.config.Profiles()).Identify
}

func (m *Manager) attach(v *view, session *overlaystore.Session) error {
	var mount *fusefs.Mount
	err := m.add(v)
	if err == nil && session.Immediate() {
		mount, err = fusefs.NewImmediate(m.config.Workspace.Root, v.dir, fusefs.Options{AllowOther: v.allowOther})
	} else if err == nil && isHome(v.session) {
		mount, err = fusefs.New(session, v.dir, fusefs.Options{Idle: func() bool { return m.onlyLingers(v) }, Passes: true})
	} else if err == nil {
		mount, err = fusefs.New(session, v.dir, fusefs.Options{
			AllowOther: v.allowOther, Idle: func() bool { return m.onlyLingers(v) }, Warm: m.config.Warm, Identify: m.newIdentifier(),
		})
	}
	if err != nil {
		m.forget(v)
		return err
	}
	m.mu.Lock()
	v.mount = mount
	m.mu.Unlock()
	go func() {
		<-mount.Done()
		if _, state := m.lookup(v.session); !state.unmounted {
			// An aborted connection leaves its mount behind.
			if err := fusefs.ClearDead(v.dir); err != nil {
				slog.Warn("cannot clear a dead mount", "error", err)
			}
		}
		m.forget(v)
	}()
	return nil
}

func (m *Manager) onlyLingers(v *view) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !v.lasting && v.runs == 0
}

func (m *Manager) add(v *view) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return context.Canceled
	}
	for _, other := range m.views {
		if other.dir == v.dir && !other.unmounted {
			v.madeDir = false
			return mountPointError(v.dir, "session "+other.session+" is mounted there")
		}
	}
	m.views[v.session] = v
	return m.recordLocked()
}

// markUnmounted notes that v has left this namespace, and removes a mount point that we made.
func (m *Manager) markUnmounted(v *view) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v.unmounted {
		return
	}
	v.unmounted = true
	if v.madeDir {
		_ = syscall.Rmdir(v.dir) // somebody may have put files there since
	}
	if err := m.recordLocked(); err != nil {
		slog.Warn("cannot record the mounts", "error", err)
	}
}

func (m *Manager) forget(v *view) {
	m.markUnmounted(v)
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.views, v.session)
	close(v.gone)
}
