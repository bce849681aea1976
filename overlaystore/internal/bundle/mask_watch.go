package bundle

import (
	"slices"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// maskWatch follows the real directories under the bundles' masks. The view does not follow those
// that the session has deleted or made again, as a fresh install of a project's dependencies does.
type maskWatch struct {
	tree  lower.Tree
	queue *watch.Queue
	// dirs is indexed by the number that events carry.
	dirs   []*watchedDir
	byPath map[string]*watchedDir
}

type watchedDir struct {
	watch int
	// reliable says that every change to its entries is reported, as is its moving with a directory above it.
	reliable bool
	// vouchesFor has the bundles whose masks were looked at since the last event.
	vouchesFor []*Bundle
}

// NewerMasks returns those masks of the bundles whose real files are newer. It looks at a real file
// only if that may have changed since it last did. The tree's events must have been drained.
func (x *Index) NewerMasks(bundles []*Bundle, tree lower.Tree) (newer []Mask) {
	x.takeEvents()
	for _, b := range bundles {
		if !b.masksKnown {
			b.masksKnown, b.newerMasks = true, nil
			for _, mask := range b.masks {
				dir := x.watches.add(tree, relpath.Dir(mask.real))
				if !slices.Contains(dir.vouchesFor, b) {
					dir.vouchesFor = append(slices.DeleteFunc(dir.vouchesFor, func(old *Bundle) bool { return old.dissolved }), b)
				}
				b.masksKnown = b.masksKnown && dir.reliable
				if mask.HasNewer(tree) {
					b.newerMasks = append(b.newerMasks, mask)
				}
			}
		}
		newer = append(newer, b.newerMasks...)
	}
	return newer
}

func (x *Index) takeEvents() {
	if x.watches.queue == nil {
		return
	}
	events, overflowed := x.watches.queue.Take()
	dirItselfChanged := slices.ContainsFunc(events, func(event watch.Event) bool { return event.Name == "" })
	if overflowed || dirItselfChanged {
		x.watches.release()
		for _, b := range x.bundles {
			b.masksKnown = false
		}
		return
	}
	for _, event := range events {
		dir := x.watches.dirs[event.Dir]
		for _, b := range dir.vouchesFor {
			b.masksKnown = false
		}
		dir.vouchesFor = nil
	}
}

// add watches a directory and those above it.
func (w *maskWatch) add(tree lower.Tree, path string) *watchedDir {
	if dir := w.byPath[path]; dir != nil {
		return dir
	}
	if w.queue == nil {
		*w = maskWatch{tree: tree, queue: watch.NewQueue(), byPath: map[string]*watchedDir{}}
	}
	aboveIsReliable := path == relpath.Top || w.add(tree, relpath.Dir(path)).reliable
	visit, _ := tree.Visit(path, lower.Visitor{Queue: w.queue, Dir: uint64(len(w.dirs))}, false) // it then has no watch
	dir := &watchedDir{watch: visit.Watch, reliable: aboveIsReliable && visit.Watch != 0}
	w.dirs, w.byPath[path] = append(w.dirs, dir), dir
	return dir
}

func (w *maskWatch) release() {
	for number, dir := range w.dirs {
		if dir.watch != 0 {
			w.tree.Leave(dir.watch, lower.Visitor{Queue: w.queue, Dir: uint64(number)})
		}
	}
	*w = maskWatch{}
}
