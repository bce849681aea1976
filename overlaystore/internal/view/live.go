package view

import (
	"time"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// run applies the real tree's changes and delivers notices, until stopping is closed.
func (v *View) run(stopping <-chan struct{}) {
	for {
		select {
		case <-stopping:
			return
		case <-v.queue.Ready:
			v.applyEvents()
		case <-v.noticed:
		}
		v.Deliver()
	}
}

// Settle returns when the view, and its mount, show every change made before the call.
func (v *View) Settle() {
	v.Real.Follow()
	top, _ := v.Real.Lstat(relpath.Top)
	v.gate.RLock()
	v.mu.Lock()
	if top.Ino != v.root.Seen.Ino {
		v.queue.Overflow()
	}
	v.rescanStaged(v.root, true)
	v.recheckMonitors()
	expiry := v.shortUntil
	v.endChange()

	v.Real.Drain()
	v.applyEvents()
	v.Deliver()
	time.Sleep(time.Until(expiry))
}

func (v *View) applyEvents() {
	v.applying.Lock()
	defer v.applying.Unlock()
	v.gate.RLock()
	v.mu.Lock()
	defer v.endChange()
	events, overflowed := v.queue.Take()
	if v.closed {
		return
	}
	if overflowed {
		v.rescanKnown()
	}
	touched, edited, stagedDirWent := map[*node]bool{}, editedLinks{}, false
	for _, event := range events {
		switch d := v.nodes[event.Dir]; {
		case d == nil || d.Origin == "":
		case event.Name == "" && d.dir.listed:
			v.rescan(d)
		case event.Name == "":
			d.dir.watched = false
			v.watch(d)
		default:
			touched[d] = true
			stagedDirWent = stagedDirWent || v.lostRealDir(d.dir.entries[event.Name])
			v.applyToName(d, event, edited)
		}
	}
	if stagedDirWent {
		v.rescanClaimed(v.root)
	}
	v.refreshLinks(edited)
	for d := range touched {
		v.refreshDir(d)
	}
}

// lostRealDir reports whether a name leads to a staged directory whose real one is no longer there. e may be nil.
func (v *View) lostRealDir(e *entry) bool {
	if e == nil || e.node.dir == nil || !e.node.staged || e.node.Origin == "" {
		return false
	}
	stat, _ := v.Real.Lstat(e.node.Origin)
	return stat.Ino != e.node.Seen.Ino
}

// rescanClaimed checks the directories that the session has moved or changed. No watch reports that
// the origin of one has gone along with a directory above it.
func (v *View) rescanClaimed(d *node) {
	if v.bases[d.Origin] != nil {
		v.rescan(d)
	}
	for _, e := range d.dir.entries {
		if e.node.dir != nil && e.node.staged {
			v.rescanClaimed(e.node)
		}
	}
}

func (v *View) applyToName(d *node, event watch.Event, edited editedLinks) {
	stat, err := v.Real.Lstat(d.realPath(event.Name))
	// The name may have been used for a write before it went.
	if e := d.dir.entries[event.Name]; e != nil && e.node.dir == nil && len(e.node.links) > 1 && !e.node.is(stat) {
		edited.add(e.node.Seen.Ino, event.Written)
	}
	if !d.dir.listed {
		v.tellWatchersUnlisted(d, event)
	} else if err == nil {
		v.reconcile(d, event.Name, stat, event.Written)
	}
	if stat.IsHardLinked() && !v.hasAllLinks(d.dir.entries[event.Name]) {
		edited.add(stat.Ino, event.Written)
	}
}

func (v *View) refreshDir(d *node) {
	if d.Origin == "" {
		return
	}
	if stat, _ := v.Real.Lstat(d.Origin); stat.IsDir() {
		v.followDir(d, stat)
	}
}

// watch starts following a real directory, whose times matter even if it is never listed.
func (v *View) watch(d *node) {
	if d.dir.watched || d.Origin == "" {
		return
	}
	_, _ = v.visit(d, false) // a directory that cannot be opened has no watch
}

// visit watches a directory's origin before anything is read from it; with list set, it lists it.
func (v *View) visit(d *node, list bool) ([]realtree.Entry, error) {
	visit, err := v.Real.Visit(d.Origin, lower.Visitor{Queue: v.queue, Dir: d.ID}, list)
	watch := visit.Watch
	if visit.Stat.Exists() {
		v.shortOfWatches = v.shortOfWatches || watch == 0
		v.followDir(d, visit.Stat)
	}
	if watch != d.dir.watch {
		v.unwatch(d)
	}
	if d.dir.watched, d.dir.watch = true, watch; watch == 0 && !realtree.Absent(err) {
		v.withdrawPromises(d)
	} else {
		d.dir.promises.withdrawn = false
	}
	return visit.Entries, err
}

func (v *View) unwatch(n *node) {
	if n.dir == nil {
		return
	}
	if n.dir.watch != 0 {
		v.Real.Leave(n.dir.watch, lower.Visitor{Queue: v.queue, Dir: n.ID})
	}
	n.dir.watched, n.dir.watch = false, 0
}

// list makes sure that a directory has its real names.
func (v *View) list(d *node) {
	if !d.dir.listed {
		v.rescan(d)
	}
}

// rescan compares a whole directory with its origin.
func (v *View) rescan(d *node) {
	var found []realtree.Entry
	var err error
	if d.Origin == "" {
		v.unwatch(d)
		d.dir.promises.withdrawn = false
	} else {
		found, err = v.visit(d, true)
	}
	if d.dir.err = nil; err == nil || realtree.Absent(err) {
		v.reconcileAll(d, found)
	} else {
		// Its names may still be reachable one by one.
		v.unwatch(d)
		v.withdrawPromises(d)
		d.dir.err, d.dir.watched = err, true
		for name := range d.dir.entries {
			v.refresh(d, name, false)
		}
	}
	d.dir.listed = true
}

// rescanKnown checks all that was seen, after events were lost. Requests get in between directories.
func (v *View) rescanKnown() {
	known := []*node{v.root}
	for i := 0; i < len(known); i++ {
		known = appendSubdirs(known, known[i])
	}
	for _, d := range known {
		switch {
		case !d.named():
		case d.dir.listed:
			v.rescan(d)
		case d.dir.watched:
			d.dir.watched = false
			v.watch(d)
		}
		v.letOthersIn()
	}
}

func appendSubdirs(dirs []*node, d *node) []*node {
	for _, e := range d.dir.entries {
		if e.node.dir != nil {
			dirs = append(dirs, e.node)
		}
	}
	return dirs
}

// rescanStaged checks the directories that hold changes; with unwatchedOnly, those with no watch.
func (v *View) rescanStaged(d *node, unwatchedOnly bool) {
	if !d.staged || v.closed {
		return
	}
	if !unwatchedOnly || v.volatile(d) {
		v.rescan(d)
	}
	if d.dir.subdirs == 0 {
		return
	}
	for _, e := range d.dir.entries {
		if e.node.dir != nil {
			v.rescanStaged(e.node, unwatchedOnly)
		}
	}
}

// child returns the entry for a name, or nil.
func (v *View) child(d *node, name string) *entry {
	if !d.dir.listed {
		v.rescan(d)
		if d.dir.err == nil {
			return d.dir.entries[name]
		}
	}
	if e := d.dir.entries[name]; v.volatile(d) || e != nil && v.maybeLinkedUnwatched(e.node) {
		v.refresh(d, name, false)
	}
	return d.dir.entries[name]
}

// walk returns the node at a path below d, or nil.
func (v *View) walk(d *node, path string) *node {
	for name := range relpath.Names(path) {
		if d.dir == nil {
			return nil
		}
		e := v.child(d, name)
		if e == nil {
			return nil
		}
		d = e.node
	}
	return d
}

// forgetMirrors gives back the memory and watches of the unchanged directories below d.
func (v *View) forgetMirrors(d *node) {
	for _, e := range d.dir.entries {
		switch n := e.node; {
		case n.dir == nil:
		case n.staged:
			v.forgetMirrors(n)
		default:
			for _, child := range n.dir.entries {
				v.remove(child)
			}
			v.unwatch(n)
			n.dir.listed = false
		}
	}
}
