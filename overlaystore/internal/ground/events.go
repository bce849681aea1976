package ground

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// The ground itself watches the real directory under each of its own, and passes on the events that
// can matter. A visitor's watch on such a directory is the negative of its ID.

// Visit implements lower.Tree.
func (g *Ground) Visit(path string, by lower.Visitor, list bool) (visit lower.Visit, err error) {
	at := g.find(path)
	switch {
	case at.real.tree != nil:
		return lower.Live{Tree: at.real.tree, Watcher: g.real.Watcher}.Visit(at.real.path, by, list)
	case at.dir == nil:
		return visit, unix.ENOENT
	}
	d := at.dir
	g.mu.Lock()
	if g.watch(d) {
		visit.Watch, d.visitors[by] = -int(d.id), true
	}
	g.mu.Unlock()
	if visit.Stat = g.dirStat(d); list {
		visit.Entries = g.list(d)
	}
	return visit, nil
}

// Leave implements lower.Tree.
func (g *Ground) Leave(watch int, by lower.Visitor) {
	if watch > 0 {
		g.real.Leave(watch, by)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if d := g.byID[uint64(-watch)]; d != nil {
		delete(d.visitors, by)
	}
}

// watch reports whether changes to d will be noticed.
func (g *Ground) watch(d *dir) bool {
	if d.id == 0 {
		g.lastID++
		d.id, d.visitors, g.byID[g.lastID] = g.lastID, map[lower.Visitor]bool{}, d
	}
	if d.watch != 0 || d.real.tree == nil {
		return true
	}
	visit, err := lower.Live{Tree: d.real.tree, Watcher: g.real.Watcher}.Visit(d.real.path, g.asVisitor(d.id), false)
	d.watch, d.realIno = visit.Watch, visit.Stat.Ino
	if realtree.Absent(err) && d.parent != nil {
		return g.watch(d.parent) // which reports it if it appears
	}
	return d.watch != 0
}

func (g *Ground) asVisitor(id uint64) lower.Visitor { return lower.Visitor{Queue: g.queue, Dir: id} }

func (g *Ground) unwatch(d *dir) {
	if d.watch != 0 {
		g.real.Leave(d.watch, g.asVisitor(d.id))
	}
	d.watch, d.realIno = 0, 0
}

// pollEvery is how often the followed paths are read where they cannot be watched.
const pollEvery = time.Second

func (g *Ground) run(life context.Context) {
	for {
		var poll <-chan time.Time
		if g.followed.unwatchable.Load() {
			poll = time.After(pollEvery)
		}
		select {
		case <-life.Done():
			return
		case <-g.queue.Ready:
		case <-poll:
		}
		g.applyEvents(life)
	}
}

// Drain implements lower.Tree.
func (g *Ground) Drain() {
	g.real.Drain()
	g.applyEvents(context.Background())
}

func (g *Ground) applyEvents(ctx context.Context) {
	g.applying.Lock()
	defer g.applying.Unlock()
	events, overflowed := g.queue.Take()
	stale := overflowed || g.followed.unwatchable.Load() || g.followed.failed
	g.mu.Lock()
	if overflowed {
		g.startOver(g.dirs[relpath.Top])
	}
	for _, event := range events {
		if d := g.byID[event.Dir]; d != nil {
			g.apply(d, event)
		} else {
			stale = stale || g.followed.concerns(event)
		}
	}
	g.mu.Unlock()
	if stale {
		g.followOrWarn(ctx)
	}
}

func (g *Ground) apply(d *dir, event watch.Event) {
	name := event.Name
	switch {
	case name == "":
		g.checkReplaced(d)
	case d.files[name] != nil:
		d.tell(name, false) // only its time can change
	case d.dirs[name] != nil:
		g.checkReplaced(d.dirs[name])
	default:
		if inner := d.untracked[name]; inner != nil {
			g.checkReplaced(inner)
		}
		if g.mayShow(d, name) {
			d.tell(name, event.Written)
			d.searchAgain()
		}
	}
}

// mayShow reports whether a change to a real name can change the view. The names of the owner's own
// files must not even reach a file watcher in it.
func (g *Ground) mayShow(d *dir, name string) bool {
	path := relpath.Join(d.path, name)
	decidesForItsDir := d.isUntracked && (name == ".git" || name == ".gitignore")
	return decidesForItsDir || d.untracked[name] != nil || g.source.Shows(path, false) || g.source.Shows(path, true) ||
		d.real.join(name).lstat().IsDir()
}

// searchAgain forgets whether an untracked directory shows, and so for those above it.
func (d *dir) searchAgain() {
	for ; d.isUntracked; d = d.parent {
		_, name := relpath.Split(d.path)
		d.searched = false
		d.parent.tell(name, false)
	}
}

// tell passes on a change to a name, or with "" to the whole directory.
func (d *dir) tell(name string, written bool) {
	for visitor := range d.visitors {
		visitor.Queue.Push(watch.Event{Dir: visitor.Dir, Name: name, Written: written})
	}
}

// checkReplaced starts over if the real directory has come, gone or been replaced. A new directory
// can have the inode number of the old one, so equal numbers do not rule that out.
func (g *Ground) checkReplaced(d *dir) {
	if d.id == 0 {
		return
	}
	watch, realIno := d.watch, d.realIno
	d.watch = 0
	if g.watch(d); d.watch == watch && d.realIno == realIno {
		return
	}
	if watch != 0 && watch != d.watch {
		g.real.Leave(watch, g.asVisitor(d.id))
	}
	g.startOver(d)
	d.searchAgain()
}

// startOver drops what is known of the real directories at and below d, and has the views look again.
func (g *Ground) startOver(d *dir) {
	g.unwatch(d)
	d.searched = false
	d.tell("", false)
	for _, inner := range d.dirs {
		g.startOver(inner)
	}
	for name, inner := range d.untracked {
		if g.startOver(inner); len(inner.visitors) == 0 && len(inner.untracked) == 0 {
			delete(d.untracked, name)
			delete(g.byID, inner.id)
		}
	}
}
