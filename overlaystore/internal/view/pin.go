package view

import (
	"io"
	"strings"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/relpath"
)

const gitName = ".git"

// gitDir returns the outermost .git directory that d is or lies in, or nil.
func gitDir(d *node) (git *node) {
	for ; len(d.links) > 0; d = d.links[0].parent {
		if d.links[0].name == gitName {
			git = d
		}
	}
	return git
}

// unit is the part of a real repository that must be frozen before a name in it changes.
type unit struct {
	git     *node
	path    string // real path of the name
	members []string
}

// unitToPin returns no members if the name belongs to no unit, or to one that is pinned already.
func (v *View) unitToPin(git, d *node, name string) unit {
	if git == nil || git.Origin == "" {
		return unit{}
	}
	below, _ := relpath.Below(git.path(), relpath.Join(d.path(), name))
	u := unit{git: git, path: relpath.Join(git.Origin, below)}
	if u.members = v.Policy.Unit(u.path); len(u.members) > 0 {
		if first := v.bases[u.members[0]]; first != nil && first.Pinned {
			u.members = nil
		}
	}
	return u
}

// beforeChange prepares the session for a change to a name in d.
func (v *View) beforeChange(d *node, name string) error {
	git := gitDir(d)
	if git == nil {
		return v.noteWork(d)
	}
	return v.pin(v.unitToPin(git, d, name))
}

// beforeNodeChange prepares the session for a change to the node itself.
func (v *View) beforeNodeChange(n *node) error {
	if err := v.readopt(n); err != nil {
		return err
	}
	for _, e := range n.links {
		if err := v.beforeChange(e.parent, e.name); err != nil {
			return err
		}
	}
	return v.claim(n)
}

// pin freezes a unit, so that the session never sees its own index against a newer HEAD.
func (v *View) pin(u unit) error {
	if len(u.members) == 0 {
		return nil
	}
	if err := v.preparePin(u); err != nil {
		return err
	}
	// The first member stands for the whole, so it goes last.
	for i := len(u.members) - 1; i >= 0; i-- {
		path := u.members[i]
		below, inside := relpath.Below(u.git.Origin, path)
		if !inside {
			continue
		}
		if n := v.walk(u.git, below); n != nil {
			if err := v.pinNode(n, path); err != nil {
				return err
			}
		}
		if v.bases[path] == nil {
			v.setBase(path, &layer.Base{Pinned: true, ChangedAt: now()})
			v.stage(u.git)
		}
	}
	return nil
}

// preparePin asks for all errands first, so that the unit is pinned in one step, and logged as one.
func (v *View) preparePin(u unit) error {
	if err := v.notePositions(u.git.parent()); err != nil {
		return err
	}
	for _, path := range u.members {
		if below, inside := relpath.Below(u.git.Origin, path); inside {
			if err := v.preparePinNode(v.walk(u.git, below)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *View) preparePinNode(n *node) error {
	if n == nil {
		return nil
	}
	if n.dir == nil {
		return v.prepareClaim(n, anyContent)
	}
	v.list(n)
	for name, e := range n.dir.entries {
		if v.isOwnersLock(name, e.node) {
			continue
		}
		if err := v.preparePinNode(e.node); err != nil {
			return err
		}
	}
	return nil
}

func (v *View) isOwnersLock(name string, n *node) bool {
	return v.mirrors(n) && strings.HasSuffix(name, ".lock")
}

func (v *View) pinNode(n *node, path string) error {
	if n.dir != nil && n.Origin != "" {
		v.list(n)
		for name, e := range n.dir.entries {
			// The owner's lock is about to go, and would block the session for ever.
			if v.isOwnersLock(name, e.node) {
				v.staleName(n, name, e.node)
				v.remove(e)
			} else if err := v.pinNode(e.node, relpath.Join(path, name)); err != nil {
				return err
			}
		}
	}
	if err := v.claim(n); err != nil {
		return err
	}
	base := v.bases[path]
	if base == nil {
		return nil
	}
	pinned := *base
	pinned.Pinned = true
	if n.IsRegular() && !base.Kept {
		var err error
		if pinned.Hash, err = v.keepWhole(n); err != nil {
			return err
		}
		if pinned.Kept, pinned.Size = true, n.Size; n.Borrowed {
			v.unborrow(n, pinned.Hash)
		}
	}
	v.setBase(path, &pinned)
	if n.dir != nil {
		// With no origin, names that the owner adds later do not show.
		v.unwatch(n)
		n.Origin = ""
		v.save(n)
	}
	return nil
}

// comparison is what the policy said about two versions of a file.
type comparison struct {
	old, replacement layer.Record
	cosmetic         bool
}

// cosmetic reports whether replacing old by n, in a unit that is not pinned, changes nothing. It says
// no if either has changed while they were compared, which only pins early.
func (v *View) cosmetic(u unit, old, n *node) (bool, error) {
	if len(u.members) == 0 || !old.IsRegular() || !n.IsRegular() || !v.mirrors(old) || v.mirrors(n) || len(n.links) > 1 || n.Origin != "" {
		return false, nil
	}
	if c := v.found.comparison; c != nil {
		return c.cosmetic && c.old == old.Record && c.replacement.ID == n.ID && c.replacement.Ctime == n.Ctime, nil
	}
	return false, v.need(func(found *findings) error {
		found.comparison = v.compare(u.path, old, n)
		return nil
	})
}

func (v *View) compare(path string, old, n *node) *comparison {
	before, err := v.open(old)
	if err != nil {
		return &comparison{}
	}
	defer before.Release()
	after, err := v.open(n)
	if err != nil {
		return &comparison{}
	}
	defer after.Release()
	c := &comparison{old: old.Record, replacement: n.Record}
	v.aside(func() {
		c.cosmetic = v.Policy.Cosmetic(path,
			io.NewSectionReader(before, 0, c.old.Size), io.NewSectionReader(after, 0, c.replacement.Size))
	})
	return c
}
