// Package views keeps the mounts of a daemon: one for each session in use.
//
// A session has one mount at a time, so that it has one page cache and one set of locks. Runs share
// it through a Lease. After the last run it lingers, which keeps the kernel's caches warm for the
// next; Manager.Mount makes it last until it is unmounted. Mount points are in the workspace's
// record before they are mounted, so that the next daemon can clear them if this one is killed.
//
// Mounting and unmounting take the session's turn, never a lock on all sessions: a commit mounts
// the result for its check while it holds locks of the store.
//
// Traps:
//
//   - A daemon that waits on its own mount cannot even be killed. Nothing here may stat, or follow
//     a link through, a path that is mounted.
//   - A run's namespace has a copy of every mount. After an unmount the connection lives until the
//     copies have gone, and the session cannot be mounted again meanwhile. Removing the mount point
//     drops the copies that only happen to be there.
package views

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/control/internal/profile"
	"stagefs/control/internal/workspace"
	"stagefs/fusefs"
	"stagefs/overlaystore"
)

// Config is what a Manager needs from its daemon.
type Config struct {
	Workspace workspace.Workspace
	// Linger is how long a mount outlives its last run.
	Linger time.Duration
	// Warm picks the directories that a new mount lists ahead of its programs.
	Warm func(dir string) bool
	// Profiles says which programs are agents, whose commands are steps.
	Profiles func() profile.Set
	// Roots returns the other roots of all sessions, in which no mount may be.
	Roots func() []overlaystore.Root
	// Record stores the mount points in use.
	Record func([]workspace.MountRecord) error
}

// Manager holds the mounts of one workspace.
type Manager struct {
	config Config

	mu     sync.Mutex               // guards what follows, and the state of each view
	views  map[string]*view         // by session
	direct map[string]*view         // by session: runs in immediate mode, which have no mount
	turns  map[string]chan struct{} // by session; closed when the turn ends
	closed bool
}

// Opener returns the session to mount. It is called during that session's turn, so the session
// cannot be removed before it is mounted.
type Opener func() (*overlaystore.Session, error)

// view is a session's mount, from just before it is made until the kernel ends its connection.
type view struct {
	session, dir string
	allowOther   bool
	gone         chan struct{}

	mount     *fusefs.Mount // nil while it is being made
	madeDir   bool          // the mount point is ours to remove
	lasting   bool
	runs      int
	idleSince time.Time
	unmounted bool // only other namespaces still hold it
}

// New returns a Manager with no mounts.
func New(config Config) *Manager {
	return &Manager{config: config, views: map[string]*view{}, direct: map[string]*view{}, turns: map[string]chan struct{}{}}
}

// List describes the mounts of the project, sorted by session.
func (m *Manager) List() []control.Mount {
	return slices.DeleteFunc(m.listAll(), func(mount control.Mount) bool { return isHome(mount.Session) })
}

func (m *Manager) listAll() []control.Mount {
	m.mu.Lock()
	defer m.mu.Unlock()
	var list []control.Mount
	for _, v := range m.sortedLocked() {
		if v.mount != nil && !v.unmounted {
			list = append(list, v.describeLocked())
		}
	}
	return list
}

// Empty reports whether nothing is being served, in any namespace.
func (m *Manager) Empty() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.views) == 0
}

func (v *view) describeLocked() control.Mount {
	return control.Mount{Session: v.session, Path: control.Path(v.dir), AllowOther: v.allowOther, Lasting: v.lasting, Runs: v.runs}
}

func (m *Manager) sortedLocked() []*view {
	return slices.SortedFunc(maps.Values(m.views), func(a, b *view) int { return strings.Compare(a.session, b.session) })
}

// lookup returns a session's view, or nil, and a copy of its state.
func (m *Manager) lookup(session string) (*view, view) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if v := m.views[session]; v != nil {
		return v, *v
	}
	return nil, view{}
}

func (m *Manager) recordLocked() error {
	var records []workspace.MountRecord
	for _, v := range m.sortedLocked() {
		if !v.unmounted {
			records = append(records, workspace.MountRecord{Session: v.session, Dir: control.Path(v.dir), Made: v.madeDir})
		}
	}
	return m.config.Record(records)
}

// takeTurn waits until nobody else is mounting or unmounting the session.
func (m *Manager) takeTurn(ctx context.Context, session string) (end func(), err error) {
	for {
		m.mu.Lock()
		other, taken := m.turns[session]
		if !taken {
			ours := make(chan struct{})
			m.turns[session] = ours
			m.mu.Unlock()
			return func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				delete(m.turns, session)
				close(ours)
			}, nil
		}
		m.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
