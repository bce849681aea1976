package view

import (
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// A session's other roots lie below the entry ".." of the top. No listing has that, and the kernel
// never learns of the directories on the way: it enters each root by a door, a name in the top that
// leads straight there.

func (v *View) roots() []realtree.Root {
	if rooted, ok := v.Real.(*lower.Rooted); ok {
		return rooted.Roots()
	}
	return nil
}

// SetRoots shows more roots. Only a live session can have any.
func (v *View) SetRoots(roots []realtree.Root) {
	v.gate.RLock()
	v.mu.Lock()
	defer v.endChange()
	v.Real.(*lower.Rooted).SetRoots(roots)
	for _, root := range roots {
		d := v.root
		for name := range relpath.Names(root.Path) {
			v.rescan(d)
			e := d.dir.entries[name]
			if e == nil || e.node.dir == nil {
				break
			}
			d = e.node
		}
		v.rescan(d) // it may have been only on the way to another
	}
}

// behindDoor returns the root that a name in d leads to.
func (v *View) behindDoor(d *node, name string) (realtree.Root, bool) {
	if d == v.root && strings.HasPrefix(name, lower.DoorPrefix) {
		for _, root := range v.roots() {
			if lower.Door(root) == name {
				return root, true
			}
		}
	}
	return realtree.Root{}, false
}

// enter looks up a door. Nothing would take the answer back, so it is volatile.
func (a Access) enter(root realtree.Root, old *oldPages) (Attr, error) {
	top := a.v.walk(a.v.root, root.Path)
	if top == nil || top.dir == nil || a.source != FromMount {
		return Attr{Volatile: true}, nil
	}
	if err := a.prepareAttr(top); err != nil {
		return Attr{}, err
	}
	a.retain(top)
	attr := a.freshAttr(top, old)
	attr.Volatile = true
	return attr, nil
}

// pathInMount returns the path by which the kernel reaches a node.
func (v *View) pathInMount(n *node) string {
	path := n.path()
	if root, below, found := lower.RootOf(v.roots(), path); found {
		return relpath.Join(lower.Door(root), below)
	}
	return path
}

// anchored reports whether a node is a directory that must stay where it is. n may be nil.
func (v *View) anchored(n *node) bool {
	if n == nil || n.dir == nil || n.Origin == "" {
		return false
	}
	anchors, ok := v.Real.(lower.Anchors)
	return ok && anchors.Anchored(n.Origin)
}

// isFenced reports whether a directory only stands in for one that is mounted on it. If that mount were
// ever lost, what a program wrote here would seem to be in the project, and never reach it.
func (v *View) isFenced(d *node) bool {
	fenced, ok := v.Real.(lower.Fenced)
	return ok && fenced.Fenced()[d.Origin]
}

// checkSameRoot refuses a rename or a link between two roots, which may be on different filesystems.
func (v *View) checkSameRoot(a, b *node) error {
	roots := v.roots()
	if len(roots) == 0 || a == nil {
		return nil
	}
	first, _, _ := lower.RootOf(roots, a.path())
	second, _, _ := lower.RootOf(roots, b.path())
	if first != second {
		return unix.EXDEV
	}
	return nil
}
