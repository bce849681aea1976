package lower

import (
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Fenced is Live for a tree with a fence. What lies behind that shows as an empty directory.
type Fenced struct{ Live }

// neverChanges stands for the watch of such a directory, so that the kernel may keep it.
const neverChanges = -1

// Visit implements Tree.
func (f Fenced) Visit(path string, by Visitor, list bool) (Visit, error) {
	visit, err := f.Live.Visit(path, by, list)
	if realtree.Absent(err) {
		if stat, _ := f.Lstat(path); stat.IsDir() && f.IsBehindFence(path) {
			return Visit{Stat: stat, Watch: neverChanges}, nil
		}
	}
	return visit, err
}

// Leave implements Tree.
func (f Fenced) Leave(watch int, by Visitor) {
	if watch != neverChanges {
		f.Live.Leave(watch, by)
	}
}

// Anchored implements Anchors. A commit that moved such a directory would take along what it cannot see.
func (f Fenced) Anchored(path string) bool {
	for dir := range f.Fenced() {
		if _, leadsThere := relpath.Below(path, dir); leadsThere {
			return true
		}
	}
	return false
}
