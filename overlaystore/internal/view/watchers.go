package view

import (
	"slices"

	"stagefs/overlaystore/internal/watch"
)

// tellWatchers passes on a change that the kernel did not make, and so told no inotify watcher of.
func (v *View) tellWatchers(kind EventKind, d *node, name string) {
	if d.lookups == 0 || !d.named() || v.concealsName(d, name) {
		return
	}
	notice := Notice{What: Changed, Dir: d.ID, Name: name, DirPath: d.path()}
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
		return v.conceals(e)
	}
	return slices.ContainsFunc(v.veil.hidings, func(h *hiding) bool { return h.picksName(d, name, true) || h.picksName(d, name, false) })
}

// Peek says whether a name exists, is a directory, and has a node that the kernel holds.
func (a Access) Peek(dir uint64, name string) (exists, isDir, held bool) {
	v := a.v
	v.mu.Lock()
	defer v.unlock()
	d, err := v.directory(dir)
	if err != nil {
		return false, false, false
	}
	e := v.child(d, name)
	if e == nil || a.withholds(e) {
		return false, false, false
	}
	return true, e.node.dir != nil, e.node.lookups > 0
}
