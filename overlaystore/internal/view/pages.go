package view

// EachWithPages visits the named files of which the kernel may have pages: those with the given inode
// numbers or, given nil, all. visit must not use the view.
func (a Access) EachWithPages(inos []uint64, visit func(id, ino uint64, path string)) {
	v := a.v
	v.mu.Lock()
	defer v.mu.Unlock()
	consider := func(n *node) {
		if n != nil && n.cached && n.lookups > 0 {
			visit(n.ID, n.Ino, v.pathInMount(n))
		}
	}
	for _, ino := range inos {
		consider(v.byIno[ino])
	}
	if inos == nil {
		for _, n := range v.byIno {
			consider(n)
		}
	}
}
