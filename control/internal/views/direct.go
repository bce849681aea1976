package views

import (
	"context"

	"stagefs/overlaystore"
)

// useRealTree is Use for a session in immediate mode, whose runs need no mount.
func (m *Manager) useRealTree(session *overlaystore.Session) (*Lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, context.Canceled
	}
	v := m.direct[session.Name()]
	if v == nil {
		v = &view{session: session.Name(), dir: m.config.Workspace.Root, gone: make(chan struct{})}
		m.direct[v.session] = v
	}
	v.runs++
	return &Lease{Session: session, Dir: v.dir, Others: v.runs - 1, manager: m, view: v}, nil
}

// leaveRealTree ends what useRealTree began, unless a run is still going. The caller has the turn.
func (m *Manager) leaveRealTree(session string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v := m.direct[session]; v != nil {
		if v.runs > 0 {
			return runsError(session)
		}
		delete(m.direct, session)
		close(v.gone)
	}
	return nil
}

// Runs counts the live runs of a session, in either mode.
func (m *Manager) Runs(session string) (runs int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range []*view{m.views[session], m.direct[session]} {
		if v != nil {
			runs += v.runs
		}
	}
	return runs
}
