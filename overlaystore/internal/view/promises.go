package view

import "slices"

// maxAbsent bounds the missing names that are remembered for one directory.
const maxAbsent = 64

// promises is what the kernel may keep for long about a directory's names, apart from its entries.
type promises struct {
	// absent has names that were missing while the directory was new. Commit gives it an origin,
	// for which there may be no watch.
	absent []string
	// othersAbsent says that there are missing names that absent does not have.
	othersAbsent bool
	// withdrawn says that the kernel keeps nothing for long.
	withdrawn bool
}

func (p *promises) appeared(name string) {
	if at := slices.Index(p.absent, name); at >= 0 {
		p.absent = slices.Delete(p.absent, at, at+1)
	}
}

// promiseAbsent reports whether the kernel may keep for long that a name is missing.
func (a Access) promiseAbsent(d *node, name string) bool {
	switch p := &d.dir.promises; {
	case a.source != FromMount || slices.Contains(p.absent, name):
	case d.Origin != "":
		p.othersAbsent = true
	case len(p.absent) < maxAbsent:
		p.absent = append(p.absent, name)
	default:
		return false
	}
	return true
}

// withdrawPromises makes the kernel ask again about a directory that has no watch.
func (v *View) withdrawPromises(d *node) {
	p := d.dir.promises
	if d.dir.promises = (promises{withdrawn: true}); p.withdrawn {
		return
	}
	for _, name := range p.absent {
		v.expireName(d, name)
	}
	for name, e := range d.dir.entries {
		if e.node.lookups > 0 {
			v.expireName(d, name)
			v.staleNode(e.node, Attributes)
		}
	}
	// Unknown names go only with the directory's own. It had a watch, so the real one was replaced.
	if p.othersAbsent && d.parent() != nil {
		v.staleName(d.parent(), d.name(), nil)
	}
	v.staleNode(d, Content)
}

func (v *View) expireName(d *node, name string) {
	if d.lookups > 0 {
		v.notices = append(v.notices, Notice{What: Expiry, Dir: d.ID, Name: name})
	}
}
