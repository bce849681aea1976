package view

import (
	"slices"

	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// tellWatchers passes on a change that the kernel did not make, and so told no inotify watcher of.
func (v *View) tellWatchers(kind EventKind, d *node, name string) {
	if d.lookups == 0 || !d.named() || name == relpath.Up || v.concealsName(d, name) {
		return
	}
	notice := Notice{What: Changed, Dir: d.ID, Name: name, DirPath: v.pathInMount(d)}
	if kind == Created {
		notice.What = Appeared
	}
	v.notices = append(v.notices, notice)
}

// tellWatchersUnlisted is for a directory whose names are unknown: watching one takes no listing.
func (v *View) tellWatchersUnlisted(d *node, event watch.Event) {
	if event.Written {
		v.tellWatchers(Modified, d, event.Name)
	} else {
		v.tellWatchers(Created, d, event.Name)
	}
}

func (v *View) concealsName(d *node, name string) bool {
	if v.veil == nil {
		return false
	}
	if e := d.dir.entries[name]; e != nil {
		// Where it takes a search to tell, the mount asks Withholds before it wakes a watcher.
		earlier := v.errand
		v.errand = nil
		surelyHidden := v.conceals(e) && v.errand == nil
		v.errand = earlier
		return surelyHidden
	}
	return slices.ContainsFunc(v.veil.hidings, func(h *hiding) bool { return h.picksName(d, name, true) || h.picksName(d, name, false) })
}

// Peek says whether a name exists, is a directory, and has a node that the kernel holds.
func (a Access) Peek(dir uint64, name string) (exists, isDir, held bool) {
	v := a.v
	v.mu.Lock()
	defer v.unlock()
	exists = v.askWithErrands(func() bool {
		e := v.entryIn(dir, name)
		if e == nil || a.withholds(e) {
			return false
		}
		isDir, held = e.node.dir != nil, e.node.lookups > 0
		return true
	})
	return exists, isDir, held
}

// Withholds reports whether a name exists, and is hidden from the caller.
func (a Access) Withholds(dir uint64, name string) bool {
	v := a.v
	v.mu.Lock()
	defer v.unlock()
	return v.askWithErrands(func() bool { return a.veiled() && v.withhold(v.entryIn(dir, name)) })
}

func (v *View) entryIn(dir uint64, name string) *entry {
	d, err := v.directory(dir)
	if err != nil {
		return nil
	}
	return v.child(d, name)
}
