package view

import (
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/relpath"
)

// Rule reports whether a path is to be hidden. It is called with the view locked.
type Rule func(path string, isDir bool) bool

// hiding is one call of Hide.
type hiding struct {
	rule Rule
	// own has the nodes that programs made or moved under this hiding, which never hides them. The
	// rule goes on judging what is in such a directory by the path given here, its first.
	own map[uint64]string
}

// veil keeps names from the mount and from runs. The tree itself has them all, so the owner's
// operations need not know of it. View.veil is nil while nothing is hidden.
type veil struct {
	hidings []*hiding
	// withheld has the names that the kernel may believe to be absent.
	withheld map[*entry]bool
	// emptied has the directories that programs removed, and that stay for what is hidden in them.
	emptied map[*node]bool
}

// Hide returns when the mount no longer shows what the rule picks. reveal ends that.
func (v *View) Hide(rule Rule) (reveal func()) {
	h := &hiding{rule: rule, own: map[uint64]string{}}
	v.mu.Lock()
	if v.veil == nil {
		v.veil = &veil{withheld: map[*entry]bool{}, emptied: map[*node]bool{}}
	}
	v.veil.hidings = append(v.veil.hidings, h)
	_ = v.withErrands(func() error { // a search cannot fail
		v.withholdKnown(v.root)
		return v.pendingErrand()
	})
	v.unlock()
	v.Deliver()
	return sync.OnceFunc(func() {
		v.reveal(h)
		v.Deliver()
	})
}

func (v *View) withholdKnown(d *node) {
	if d.lookups == 0 && !v.anchored(d) { // the kernel gets to a root without the directories above it
		return
	}
	for _, e := range d.dir.entries {
		if v.conceals(e) {
			v.veil.withheld[e] = true
			v.staleName(d, e.name, nil)
		} else if e.node.dir != nil {
			v.withholdKnown(e.node)
		}
	}
}

func (v *View) reveal(h *hiding) {
	v.mu.Lock()
	defer v.unlock()
	veil := v.veil
	veil.hidings = slices.DeleteFunc(veil.hidings, func(other *hiding) bool { return other == h })
	if len(veil.hidings) == 0 {
		v.veil = nil
	}
	_ = v.withErrands(func() error { // a search cannot fail
		v.showUnconcealed(veil)
		return v.pendingErrand()
	})
}

// showUnconcealed tells the kernel of the names that a veil has withheld, and no rule picks any more.
func (v *View) showUnconcealed(veil *veil) {
	if v.veil != nil {
		maps.DeleteFunc(veil.emptied, func(d *node, _ bool) bool { return !v.containsHidden(d) })
	}
	for e := range veil.withheld {
		if e.node == nil {
			delete(veil.withheld, e)
		} else if v.veil == nil || !v.conceals(e) {
			delete(veil.withheld, e)
			v.staleName(e.parent, e.name, nil)
		}
	}
}

// InRun returns the access of a program in a run: like the mount, it is kept from what is hidden.
func (a Access) InRun() Access {
	a.inRun = true
	return a
}

func (a Access) veiled() bool { return a.v.veil != nil && (a.source == FromMount || a.inRun) }

// withholds reports whether the caller must not learn of a name.
func (a Access) withholds(e *entry) bool { return a.veiled() && a.v.withhold(e) }

func (v *View) withhold(e *entry) bool {
	if e == nil || !v.conceals(e) {
		return false
	}
	v.veil.withheld[e] = true
	return true
}

// conceals says yes if it has to ask for an errand.
func (v *View) conceals(e *entry) bool {
	return v.veil.emptied[e.node] || slices.ContainsFunc(v.veil.hidings, func(h *hiding) bool { return v.picks(h, e.node) })
}

// picks judges a node by each name that it has or had, in the view and in the real tree.
func (v *View) picks(h *hiding, n *node) bool {
	if _, own := h.own[n.ID]; own || v.anchored(n) {
		return false
	}
	if n.Origin != "" && h.rule(n.Origin, n.dir != nil) ||
		slices.ContainsFunc(n.links, func(e *entry) bool { return h.picksName(e.parent, e.name, n.dir != nil) }) {
		return true
	}
	return n.dir == nil && n.lacksLinks() && v.picksRealLink(h, n.Seen.Ino, n.Seen.Ctime)
}

func (h *hiding) picksName(d *node, name string, isDir bool) bool {
	path, realPath := relpath.Join(h.pathOf(d), name), d.realPath(name)
	return h.rule(path, isDir) || realPath != "" && realPath != path && h.rule(realPath, isDir)
}

func (h *hiding) pathOf(d *node) string {
	if first, own := h.own[d.ID]; own {
		return first
	}
	if d.parent() == nil {
		return relpath.Top
	}
	return relpath.Join(h.pathOf(d.parent()), d.name())
}

// picksRealLink judges a real file by its other names. Until a search has found them it says yes.
func (v *View) picksRealLink(h *hiding, ino uint64, ctime int64) bool {
	paths, err := v.realNames(ino, ctime)
	return err != nil || slices.ContainsFunc(paths, func(path string) bool { return h.rule(path, false) })
}

// adopt keeps in sight a node that the caller has made, or is about to give another name.
func (a Access) adopt(n *node) {
	if !a.veiled() {
		return
	}
	for _, h := range a.v.veil.hidings {
		first := ""
		if n.dir != nil {
			first = h.pathOf(n)
		}
		h.own[n.ID] = first
	}
}

// checkNotHidden refuses a name that a hidden file has, or had until the session deleted it.
func (a Access) checkNotHidden(dir uint64, name string) error {
	if !a.veiled() {
		return nil
	}
	v := a.v
	d, err := v.changeableDir(dir, name)
	if err != nil {
		return err
	}
	e := v.child(d, name)
	if v.withhold(e) || e == nil && (v.concealsBase(d.realPath(name)) || v.concealsBase(relpath.Join(d.path(), name))) {
		return unix.EACCES
	}
	return nil
}

func (v *View) concealsBase(path string) bool {
	base := v.bases[path]
	return base.Exists() && v.concealsReal(path, base.IsDir())
}

func (v *View) concealsReal(path string, isDir bool) bool {
	stat, _ := v.Real.Lstat(path)
	return slices.ContainsFunc(v.veil.hidings, func(h *hiding) bool {
		return h.rule(path, isDir) || stat.IsHardLinked() && v.picksRealLink(h, stat.Ino, stat.Ctime)
	})
}

// seemsToRemove takes out of sight a directory in which only hidden names are left, so that rm -r
// succeeds and deletes none of them.
func (a Access) seemsToRemove(e *entry) bool {
	if !a.veiled() || e.node.dir == nil {
		return false
	}
	v, d := a.v, e.node
	v.list(d)
	for _, inner := range d.dir.entries {
		if !v.conceals(inner) {
			return false
		}
	}
	if len(d.dir.entries) == 0 || v.errand != nil {
		return false
	}
	v.veil.emptied[d], v.veil.withheld[e] = true, true
	d.generation++ // the kernel takes its inode for dead from now on
	a.changedName(Deleted, e.parent, e.name, d)
	return true
}

// revive answers a mkdir with the directory that seemed to be removed from there; else with nil.
func (a Access) revive(dir uint64, name string, spec NewNode) *node {
	if !a.veiled() || spec.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	v := a.v
	d, err := v.changeableDir(dir, name)
	if err != nil {
		return nil
	}
	e := v.child(d, name)
	if e == nil || !v.veil.emptied[e.node] {
		return nil
	}
	if delete(v.veil.emptied, e.node); v.conceals(e) {
		return nil
	}
	delete(v.veil.withheld, e)
	a.retain(e.node)
	a.changedName(Created, d, name, nil)
	return e.node
}

// checkMovesNothingHidden answers EXDEV for a directory that would take hidden names along, or
// replace one that was emptied. mv then copies what it can see.
func (a Access) checkMovesNothingHidden(m move, flags uint32) error {
	if !a.veiled() || m.n == nil {
		return nil
	}
	v := a.v
	switch {
	case v.withhold(m.from.dir.entries[m.oldName]):
		return unix.ENOENT
	case m.n.dir != nil && v.veil.emptied[m.other]:
		return unix.EXDEV
	}
	if err := a.checkNotHidden(m.to.ID, m.newName); err != nil {
		return err
	}
	if v.wouldMoveHidden(m.n) || flags == unix.RENAME_EXCHANGE && v.wouldMoveHidden(m.other) {
		return unix.EXDEV
	}
	if a.adopt(m.n); flags == unix.RENAME_EXCHANGE && m.other != nil {
		a.adopt(m.other)
	}
	return nil
}

// wouldMoveHidden says yes if it has to ask for an errand.
func (v *View) wouldMoveHidden(n *node) bool {
	if n != nil && n.dir != nil && !slices.Contains(v.found.listed, n) {
		v.errand = v.listBelow(n)
		return true
	}
	return v.containsHidden(n)
}

func (v *View) containsHidden(d *node) bool {
	if d == nil || d.dir == nil {
		return false
	}
	if !d.dir.listed || v.volatile(d) {
		v.rescan(d)
	}
	for name, e := range d.dir.entries {
		if v.conceals(e) || e.shadows && v.concealsReal(d.realPath(name), false) || v.containsHidden(e.node) {
			return true
		}
	}
	return d.dir.err != nil
}

// Conceals reports whether a run must not learn of what is at a path of the view.
func (v *View) Conceals(path string) bool {
	v.mu.Lock()
	defer v.unlock()
	return v.askWithErrands(func() bool { return v.concealsPath(path) })
}

func (v *View) concealsPath(path string) bool {
	d := v.root
	for name := range relpath.Names(path) {
		if v.veil == nil || d.dir == nil {
			return false
		}
		e := v.child(d, name)
		if e == nil {
			return false
		}
		// What a program deleted from a directory that it emptied is no secret.
		if !v.veil.emptied[e.node] && v.conceals(e) {
			return true
		}
		d = e.node
	}
	return false
}

// ConcealsPast reports whether a run must not learn what a path held before.
func (v *View) ConcealsPast(path string, isDir bool) bool {
	v.mu.Lock()
	defer v.unlock()
	return v.askWithErrands(func() bool { return v.veil != nil && v.concealsReal(path, isDir) })
}

// Hides reports whether any rule is in force.
func (v *View) Hides() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.veil != nil
}
