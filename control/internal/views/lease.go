package views

import (
	"context"
	"log/slog"
	"time"

	"stagefs/overlaystore"
)

// Lease is one run's use of a session's mount.
type Lease struct {
	Session *overlaystore.Session
	// Dir is the mount point; in immediate mode, the real tree.
	Dir string
	// Others counts the other leases on the mount when this one began.
	Others int

	manager *Manager
	view    *view
}

// Use mounts the session, or shares its mount.
func (m *Manager) Use(ctx context.Context, name string, open Opener) (*Lease, error) {
	endTurn, err := m.takeTurn(ctx, name)
	if err != nil {
		return nil, err
	}
	defer endTurn()
	if session, err := open(); err == nil && session.Immediate() {
		return m.useRealTree(session)
	}
	v, session, err := m.ensure(ctx, name, open, "", false)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	v.runs++
	return &Lease{Session: session, Dir: v.dir, Others: v.runs - 1, manager: m, view: v}, nil
}

// Gone is closed when no namespace has the mount any more.
func (l *Lease) Gone() <-chan struct{} { return l.view.gone }

// Release ends the lease. With keep the mount becomes a lasting one.
func (l *Lease) Release(keep bool) {
	l.manager.mu.Lock()
	defer l.manager.mu.Unlock()
	l.view.runs--
	l.view.lasting = l.view.lasting || keep
	l.view.idleSince = time.Now()
}

// Drop ends the only lease of a throwaway session, and its mount with it.
func (l *Lease) Drop(ctx context.Context) error {
	endTurn, err := l.manager.takeTurn(ctx, l.view.session)
	l.Release(false)
	if err != nil {
		return err
	}
	defer endTurn()
	l.manager.detach(l.view)
	return l.view.awaitGone(ctx)
}

// Expire unmounts what has lingered for long enough.
func (m *Manager) Expire(ctx context.Context) {
	m.mu.Lock()
	views := m.sortedLocked()
	m.mu.Unlock()
	for _, v := range views {
		if !m.hasExpired(v) {
			continue
		}
		endTurn, err := m.takeTurn(ctx, v.session)
		if err != nil {
			return
		}
		if m.hasExpired(v) {
			if err := m.unmount(v); err != nil {
				slog.Warn("cannot take an idle mount away", "error", err)
				m.mu.Lock()
				v.idleSince = time.Now()
				m.mu.Unlock()
			}
		}
		endTurn()
	}
}

func (m *Manager) hasExpired(v *view) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return v.mount != nil && !v.unmounted && !v.lasting && v.runs == 0 && time.Since(v.idleSince) > m.config.Linger
}
