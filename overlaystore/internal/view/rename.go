package view

import (
	"errors"

	"golang.org/x/sys/unix"
)

// move is a rename whose names have been found.
type move struct {
	from, to *node
	oldName  string
	newName  string
	// n is what moves. other is what has the new name, or nil.
	n, other *node
}

// Rename moves a name. flags are those of renameat2.
func (a Access) Rename(fromDir uint64, oldName string, toDir uint64, newName string, flags uint32) error {
	if flags != 0 && flags != unix.RENAME_NOREPLACE && flags != unix.RENAME_EXCHANGE {
		return unix.EINVAL
	}
	v := a.v
	var old oldPages
	defer old.drop(v)
	if isConfigName(newName) && v.hasAddenda.Load() {
		if err := a.dropMonitorOffSection(fromDir, oldName, &old); err != nil {
			return err
		}
	}
	if err := v.beginChange(false); err != nil {
		return err
	}
	defer v.endChange()
	return v.withErrands(func() error { return a.move(fromDir, oldName, toDir, newName, flags) })
}

func (a Access) move(fromDir uint64, oldName string, toDir uint64, newName string, flags uint32) error {
	v := a.v
	from, fromErr := v.changeableDir(fromDir, oldName)
	to, toErr := v.changeableDir(toDir, newName)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	m := move{from: from, to: to, oldName: oldName, newName: newName, n: v.walk(from, oldName), other: v.walk(to, newName)}
	if err := a.checkMovesNothingHidden(m, flags); err != nil {
		return err
	}
	if err := v.checkMove(m, flags); err != nil || m.n == m.other {
		return err
	}
	if flags == unix.RENAME_EXCHANGE {
		return a.exchange(m)
	}
	return a.rename(m)
}

func (v *View) checkMove(m move, flags uint32) error {
	exchange := flags == unix.RENAME_EXCHANGE
	switch {
	case m.n == nil, m.other == nil && exchange:
		return unix.ENOENT
	case m.other != nil && flags == unix.RENAME_NOREPLACE:
		return unix.EEXIST
	case m.n == m.other:
		return nil
	case inside(m.to, m.n), exchange && inside(m.from, m.other):
		return unix.EINVAL
	case v.anchored(m.n), v.anchored(m.other):
		return unix.EBUSY
	}
	if err := v.checkSameRoot(m.from, m.to); err != nil {
		return err
	}
	// Commit treats the two sides of a .git differently, so a real directory cannot cross in one
	// piece. mv then copies it.
	crosses := m.oldName == gitName || m.newName == gitName || gitDir(m.from) != gitDir(m.to)
	if crosses && (containsRealDir(m.n) || exchange && containsRealDir(m.other)) {
		return unix.EXDEV
	}
	if m.other != nil && !exchange {
		return v.checkRemovable(m.other, m.n.dir != nil)
	}
	return nil
}

func inside(d, outer *node) bool {
	for ; d != nil && outer.dir != nil; d = d.parent() {
		if d == outer {
			return true
		}
	}
	return false
}

func containsRealDir(n *node) bool {
	if n.dir == nil || n.Origin != "" {
		return n.dir != nil
	}
	for _, e := range n.dir.entries {
		if containsRealDir(e.node) {
			return true
		}
	}
	return false
}

// unchanged reports whether the names are still what they were: a claim can find a file replaced.
func (m move) unchanged() bool {
	old, replaced := m.from.dir.entries[m.oldName], m.to.dir.entries[m.newName]
	return old != nil && old.node == m.n && (replaced == nil && m.other == nil || replaced != nil && replaced.node == m.other)
}

func (a Access) rename(m move) error {
	v := a.v
	var soft bool
	var err error
	if m.other != nil {
		soft, err = v.cosmetic(v.unitToPin(gitDir(m.to), m.to, m.newName), m.other, m.n)
	}
	if err == nil {
		err = v.beforeChange(m.from, m.oldName)
	}
	if err == nil && !soft {
		err = v.beforeChange(m.to, m.newName)
	}
	if err == nil {
		err = v.claim(m.n)
	}
	if err == nil && !m.unchanged() {
		err = unix.ESTALE
	}
	if err == nil && m.other != nil && !soft {
		err = v.mask(m.to.dir.entries[m.newName])
	}
	if err != nil {
		return err
	}
	if soft {
		a.touchRemoval(m.from, m.oldName, m.n)
	} else {
		a.touchMove(m, false)
	}
	kind := Created
	if m.other != nil {
		kind = Modified
		v.succeed(m.n, m.other, soft)
		m.other.Ctime = now() // its other names show that it has lost one
		v.save(m.other)
	}
	v.keepBase(m.to, m.newName)
	v.put(m.to, m.newName, m.n)
	v.vacate(m.from.dir.entries[m.oldName])
	a.moved(m, m.n)
	a.changedName(Deleted, m.from, m.oldName, nil)
	a.changedName(kind, m.to, m.newName, m.other)
	return nil
}

// succeed passes on to n what must outlive the file that it replaces.
func (v *View) succeed(n, old *node, soft bool) {
	switch {
	case soft:
		n.Soft = true
		v.setSeen(n, old.Seen)
	case n.IsRegular() && old.IsRegular() && n.Origin == "" && !v.mirrors(old):
		n.Origin = old.Origin // a renamed file stays one when an editor saves it
	}
	// After a power loss, a save must not leave an empty file where the old one was.
	if n.Work != 0 {
		v.batch.Sized(v.WorkFile(n.Work), n.Size)
	}
}

func (a Access) exchange(m move) error {
	v := a.v
	err := errors.Join(v.beforeChange(m.from, m.oldName), v.beforeChange(m.to, m.newName))
	if err == nil {
		err = errors.Join(v.claim(m.n), v.claim(m.other))
	}
	if err == nil && !m.unchanged() {
		err = unix.ESTALE
	}
	if err != nil {
		return err
	}
	a.touchMove(m, true)
	// A spare name keeps the displaced node from being taken for deleted.
	const spare = "/"
	v.put(m.from, spare, m.other)
	v.put(m.to, m.newName, m.n)
	v.put(m.from, m.oldName, m.other)
	v.remove(m.from.dir.entries[spare])
	a.moved(m, m.n)
	a.moved(m, m.other)
	a.changedName(Modified, m.from, m.oldName, nil)
	a.changedName(Modified, m.to, m.newName, nil)
	return nil
}

func (a Access) moved(m move, n *node) {
	at := now()
	n.Ctime = at
	a.v.save(n)
	a.v.reconsiderAddendum(m, n)
	a.v.touchDir(m.from, at)
	a.v.touchDir(m.to, at)
	// The kernel moves a name with the life that it was given.
	if a.v.volatile(m.from) != a.v.volatile(m.to) {
		a.v.expireName(m.to, m.newName)
		a.v.expireName(m.from, m.oldName)
		a.v.staleNode(n, Attributes)
	}
	if n.dir != nil && m.from != m.to {
		a.v.staleNode(n, Content) // its listing has the old ".."
	}
}
