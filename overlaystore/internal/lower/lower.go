// Package lower is what lies under a view: the files that a session sees where it has changed
// nothing. For a live session that is the real tree, which Live serves.
package lower

import (
	"io"

	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/watch"
)

// Files reads a tree. Its methods are those of realtree.Tree.
type Files interface {
	Lstat(path string) (realtree.Stat, error)
	List(path string) ([]realtree.Entry, error)
	Walk(path string, visit func(path string, stat realtree.Stat) error) error
	Readlink(path string) (string, error)
	Xattrs(path string) map[string]string
	OpenRegular(path string) (int, realtree.Stat, error)
	HardLinks() map[uint64][]string
}

// Tree is Files that a view can follow. Its methods are called with the view locked, except for
// Follow and Drain.
type Tree interface {
	Files
	// Follow is realtree.Tree.Follow.
	Follow() bool
	// Visit watches a directory and then describes it; with list set, also its entries.
	Visit(path string, by Visitor, list bool) (Visit, error)
	// Leave gives back the watch of a Visit.
	Leave(watch int, by Visitor)
	// Drain puts every change made before the call in the visitors' queues.
	Drain()
	// Fixed returns the content of a file that can never change, by its inode number; nil for any
	// other file. What OpenRegular gives for such a file is a copy, with an identity of its own.
	Fixed(ino uint64) io.ReaderAt
	// Since is the time from which the real tree's build output may come from other sources than
	// this tree's; 0 if it never does.
	Since() int64
}

// Visitor is a directory of a view, and the queue for its events.
type Visitor struct {
	Queue *watch.Queue
	Dir   uint64
}

// Visit is a look at a directory.
type Visit struct {
	// Stat is zero if the directory could not be opened.
	Stat realtree.Stat
	// Watch is 0 if its changes will not be reported.
	Watch   int
	Entries []realtree.Entry
}

// Live is the real tree as it is.
type Live struct {
	*realtree.Tree
	Watcher *watch.Watcher
}

// Visit implements Tree.
func (l Live) Visit(path string, by Visitor, list bool) (visit Visit, err error) {
	fd, err := l.OpenDir(path)
	if err != nil {
		return visit, err
	}
	defer realtree.Release(fd)
	visit.Watch, _ = l.Watcher.Add(fd, by.Queue, by.Dir)
	if visit.Stat, err = realtree.Fstat(fd); err == nil && list {
		visit.Entries, err = l.Entries(fd)
	}
	return visit, err
}

// Leave implements Tree.
func (l Live) Leave(watch int, by Visitor) { l.Watcher.Remove(watch, by.Queue, by.Dir) }

// Drain implements Tree.
func (l Live) Drain() { l.Watcher.Drain() }

// Fixed implements Tree.
func (Live) Fixed(uint64) io.ReaderAt { return nil }

// Since implements Tree.
func (Live) Since() int64 { return 0 }
