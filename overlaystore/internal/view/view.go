// Package view is the live tree of one session: the real tree with the session's changes on top.
//
// Every file that has been seen has a node. A node that is not staged mirrors a real file, and
// follows it through the watcher. A staged node is in the manifest with all of its names, and so
// is every directory above it. Before the session changes a mirror it claims it: it records a base
// for the real path, and from then on the real file no longer shows.
//
// Each change is made in memory and appended to the log under one lock, before the caller gets its
// answer. Changes that the kernel did not make itself are queued as notices, and delivered with no
// lock held. Slow work is done with none held either: see errand.go.
//
// Locks are taken in this order: View.applying, View.gate, node.io, View.mu, then the manifest's
// and the watcher's.
package view

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/fdcache"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/trail"
	"stagefs/overlaystore/internal/watch"
)

// RootID is the node of the top directory.
const RootID = 1

// Policy is what a view asks of version control while a request waits.
type Policy interface {
	Unit(path string) []string
	Cosmetic(path string, before, after io.Reader) bool
	Position(dir string) string
	IgnoredInRealTree(path string) bool
}

// Shared is what the views of a workspace have in common.
type Shared struct {
	Real     *realtree.Tree
	Manifest *manifest.Manifest
	Bodies   *bodies.Store
	Watcher  *watch.Watcher
	Files    *fdcache.Cache
	Policy   Policy
	// refilling lets one view at a time have spare working files, since each takes a descriptor.
	refilling atomic.Bool
}

// WithPolicy returns the same resources under another policy.
func (s *Shared) WithPolicy(policy Policy) *Shared {
	return &Shared{Real: s.Real, Manifest: s.Manifest, Bodies: s.Bodies, Watcher: s.Watcher, Files: s.Files, Policy: policy}
}

// View is the tree of one session.
type View struct {
	*Shared
	// Real is what the view takes for the real tree. Only in a live session is that Shared.Real.
	Real lower.Tree

	keys      keys
	workDir   string
	device    uint64
	revision  atomic.Uint64
	supply    workSupply
	hardLinks hardLinks
	// hasAddenda says that some file has had an addendum.
	hasAddenda atomic.Bool
	// lostWrite is told, with mu held, of the first write to each displaced file.
	lostWrite func(path string)
	// background is the refilling of supply.
	background sync.WaitGroup

	queue      *watch.Queue
	applying   sync.Mutex // held from taking events off the queue until they are applied
	delivering sync.Mutex // held from taking notices until the kernel has them
	noticed    chan struct{}
	stop       func()

	// gate is held shared by every change, and exclusively by Freeze.
	gate sync.RWMutex

	mu     sync.Mutex // guards the fields below, and every node, entry and directory
	root   *node
	nodes  map[uint64]*node // by ID: those with a name, or that somebody still holds
	byIno  map[uint64]*node // those with a name
	bases  map[string]*layer.Base
	lastID uint64
	state  State
	// renumbered has, by real inode number, the named files that show another.
	renumbered map[uint64][]*node
	// epoch rises when state.Positions is cleared.
	epoch uint64
	// reads has the version of each real file that the session first read.
	reads map[string]version
	// backdated has the real files that show an earlier time than they have.
	backdated map[*node]bool
	// displaced has the last paths of files that Install took away while the kernel knew them.
	displaced map[*node]string
	veil      *veil
	// errand is what the current attempt of withErrands asks for, and found what earlier ones got.
	errand errand
	found  findings
	// checkedConfigs has the files that the MonitorPolicy was asked about.
	checkedConfigs []*node
	// unkept has the real paths whose text endChange is to keep.
	unkept []string
	// changes is what has changed since the last survey.
	changes changeLog
	// trail and follower are nil in a view that records no steps.
	trail    *trail.Trail
	follower Follower
	// awaited has the versions that wait for each node to be sealed.
	awaited       map[*node][]*trail.Version
	unnamedCaller *trail.Writer
	// closed refuses further requests; destroyed also keeps everything out of the log.
	closed, destroyed bool

	// The changes of the current critical section, which unlock logs.
	batch   manifest.Batch
	dirty   []*node
	garbage []string
	scratch []byte

	kernel   Kernel
	notices  []Notice
	observer func(Event)
	// kernelHasPages says that content has passed through the mount, so that some may be mapped.
	kernelHasPages bool
	// installing says that changes come from Install, whatever brings them to light.
	installing bool
	// refs counts the nodes that callers other than the kernel have looked up.
	refs int
	// shortOfWatches says that some directory could not be watched.
	shortOfWatches bool
	// shortUntil is when the last answer with a short life expires.
	shortUntil time.Time
}

// Revision rises with every change to the view, also from one daemon to the next.
func (v *View) Revision() uint64 { return v.revision.Load() }

// unlock ends a critical section of mu: it logs the changes made, then lets others in.
func (v *View) unlock() {
	exitOnPanic(recover())
	v.flush()
	if len(v.notices) > 0 {
		select {
		case v.noticed <- struct{}{}:
		default:
		}
	}
	v.mu.Unlock()
}

// beginChange takes the locks for a change, which endChange releases. It fails, holding none, if
// the change could not be logged.
func (v *View) beginChange(removal bool) error {
	v.gate.RLock()
	if err := v.Manifest.Ready(removal); err != nil {
		v.gate.RUnlock()
		return err
	}
	v.mu.Lock()
	return nil
}

func (v *View) endChange() {
	exitOnPanic(recover())
	v.keepLargeBases()
	v.unlock()
	v.gate.RUnlock()
}

// Freeze makes changes wait, from programs and from the real tree, until thaw is called. Reads go
// on. Nothing may wait for the mount in between: a waiting program holds the kernel's locks.
func (v *View) Freeze() (thaw func()) {
	v.gate.Lock()
	return sync.OnceFunc(v.gate.Unlock)
}

// Close stops the view, and leaves in the manifest what only memory held.
func (v *View) Close() {
	v.stop()
	defer v.Freeze()()
	v.background.Wait()
	v.mu.Lock()
	defer v.unlock()
	for _, n := range v.nodes {
		if n.staged && n.Written {
			n.Written = false
			v.save(n)
		}
		n.file.Drop()
		v.unwatch(n)
	}
	v.saveReads()
	v.closed = true
}

// Destroy deletes a session's part of the store, together with the changes in batch, and closes
// its view, which is nil if it was never opened. After an error all is as it was.
func Destroy(shared *Shared, session uint64, v *View, batch *manifest.Batch) error {
	batch.DeletePrefix(keysOf(session))
	var err error
	if v == nil {
		err = shared.Manifest.Commit(batch)
	} else if err = v.commitLast(batch); err == nil {
		v.Close()
	}
	if err == nil {
		_ = os.RemoveAll(shared.Manifest.Path(WorkDir(session))) // else at the next start
	}
	return err
}

func (v *View) commitLast(batch *manifest.Batch) error {
	defer v.Freeze()()
	v.mu.Lock()
	defer v.mu.Unlock()
	err := v.Manifest.Commit(batch)
	v.closed, v.destroyed = err == nil, err == nil
	return err
}

func (v *View) node(id uint64) (*node, error) {
	if n := v.nodes[id]; n != nil && !v.closed {
		return n, nil
	}
	return nil, unix.ESTALE
}

func now() int64 { return time.Now().UnixNano() }
