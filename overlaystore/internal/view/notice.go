package view

import (
	"errors"

	"stagefs/overlaystore/internal/relpath"
)

// Staleness says what the kernel must forget.
type Staleness uint8

// The kinds of staleness.
const (
	// Attributes of Node.
	Attributes Staleness = iota
	// Content of Node, with its attributes. A directory's content is its listing.
	Content
	// Name in Dir. Node is what had it, or 0.
	Name
	// Expiry of Name in Dir, which is still true but must be asked again.
	Expiry
	// Appeared and Changed leave nothing to forget. They tell the file watchers of Dir about Name.
	Appeared
	Changed
)

// Notice is one thing that the kernel must forget.
type Notice struct {
	What Staleness
	// Dir is the directory that Node or Name is in; 0 if there is none.
	Dir, Node uint64
	Name      string
	// DirPath is the path of Dir, for Appeared and Changed.
	DirPath string
}

// Kernel is the mount of a view. Its methods are called with no lock held.
type Kernel interface {
	// Invalidate returns when the kernel has acted on the notices, in order.
	Invalidate(notices []Notice)
	// Flush returns when pages dirtied through shared mappings have been written to the view.
	Flush() error
}

// ErrMounted refuses a second mount: it would have its own page cache and its own locks.
var ErrMounted = errors.New("the session is already mounted")

// Attach tells the view of its mount.
func (v *View) Attach(kernel Kernel) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.kernel != nil {
		return ErrMounted
	}
	v.kernel, v.root.lookups = kernel, 1
	return nil
}

// Detach drops all that the kernel held. It sends no FORGET for what it has at an unmount.
func (v *View) Detach() {
	v.mu.Lock()
	defer v.unlock()
	v.kernel, v.notices, v.kernelHasPages = nil, nil, false
	for _, n := range v.nodes {
		n.lookups, n.cached = 0, false
		v.releaseIfUnused(n)
	}
	if v.refs == 0 && v.observer == nil {
		v.forgetMirrors(v.root)
		v.nodes, v.byIno, v.displaced = compacted(v.nodes), compacted(v.byIno), compacted(v.displaced)
		v.renumbered = compacted(v.renumbered)
	}
}

// Flush brings in what programs have written through shared mappings.
func (v *View) Flush() error {
	v.mu.Lock()
	kernel, hasPages := v.kernel, v.kernelHasPages
	v.mu.Unlock()
	if kernel == nil || !hasPages {
		return nil
	}
	return kernel.Flush()
}

// Deliver returns when the kernel has acted on all notices so far.
func (v *View) Deliver() {
	v.delivering.Lock()
	defer v.delivering.Unlock()
	v.mu.Lock()
	kernel, notices := v.kernel, v.notices
	v.notices = nil
	v.mu.Unlock()
	if len(notices) > 0 && kernel != nil {
		kernel.Invalidate(notices)
	}
}

func (v *View) staleNode(n *node, what Staleness) {
	if n.lookups == 0 {
		return
	}
	notice := Notice{What: what, Node: n.ID}
	if parent := n.parent(); parent != nil {
		notice.Dir = parent.ID
	}
	if last := len(v.notices) - 1; last < 0 || v.notices[last] != notice {
		v.notices = append(v.notices, notice)
	}
}

// staleName reports a name that came, went or changed hands. old is what had it, or nil.
func (v *View) staleName(d *node, name string, old *node) {
	if d.lookups == 0 {
		return
	}
	notice := Notice{What: Name, Dir: d.ID, Name: name}
	if old != nil && old.lookups > 0 {
		notice.Node = old.ID
	}
	v.notices = append(v.notices, notice)
	if old != nil {
		v.staleNode(old, Attributes)
	}
	v.staleNode(d, Content)
}

// EventKind is what happened to a path.
type EventKind string

// The kinds of event.
const (
	Created  EventKind = "created"
	Modified EventKind = "modified"
	Deleted  EventKind = "deleted"
)

// Source is who changed the view.
type Source string

// The sources.
const (
	FromMount    Source = "mount"
	FromAPI      Source = "api"
	FromRealTree Source = "real_tree"
)

// Event is a change to one path of the view. A rename is a deletion and a creation.
type Event struct {
	Path   string
	Kind   EventKind
	Source Source
}

// Observe sets the function that is told of each change, or with nil removes it. It is called with
// the view locked, so it must return at once and must not use the view.
func (v *View) Observe(observer func(Event)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.observer = observer
}

// announce counts a change to a name in d, which is nil for a node that has none.
func (v *View) announce(event Event, d *node, name string) {
	if d == nil {
		return
	}
	v.revision.Add(1)
	v.logRules(d, name)
	v.noteRuleChange(d, name)
	if event.Source != FromMount {
		v.tellWatchers(event.Kind, d, name)
	}
	if v.observer != nil {
		if v.installing {
			event.Source = FromAPI
		}
		event.Path = relpath.Join(d.path(), name)
		v.observer(event)
	}
}

// dropAttributes makes the kernel forget a node's attributes at once. That waits for no request, so
// a handler may do it before it replies, with no lock held.
func (v *View) dropAttributes(id uint64) {
	v.mu.Lock()
	kernel := v.kernel
	v.mu.Unlock()
	if kernel != nil {
		kernel.Invalidate([]Notice{{What: Attributes, Node: id}})
	}
}
