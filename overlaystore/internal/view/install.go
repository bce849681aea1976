package view

import (
	"errors"
	"maps"
	"slices"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Transition replaces a session's changes.
type Transition struct {
	// Next must be normalized. It may refer to working files only as a snapshot taken while frozen did.
	Next *layer.Layer
	// Replaces, if set, is a snapshot of a part of the session, and all else stays as it is. Next must
	// keep the directories that lead to the rest.
	Replaces *layer.Layer
	// Stay has the paths whose node must stay although its content moves between the session and
	// the real tree, so that programs which have it open go on. The value is the real file that now
	// holds that content; a Size of -1 says that it holds other bytes.
	Stay  map[string]realtree.Identity
	State State
	// ForgetReads starts a new period for edited_meanwhile.
	ForgetReads bool
	// Also adds changes that must take effect together with the transition.
	Also func(*manifest.Batch)
}

// Exclusive is a time in which no request is served.
type Exclusive struct{ v *View }

// Exclude stops serving requests until End. The view must be frozen.
func (v *View) Exclude() Exclusive {
	v.mu.Lock()
	return Exclusive{v}
}

// End serves requests again.
func (e Exclusive) End() { e.v.unlock() }

// Install carries out a transition in one durable batch, to which each of also adds. If it fails,
// the view is as it was.
func (e Exclusive) Install(t Transition, also ...func(*manifest.Batch)) error {
	return e.v.install(t, also)
}

// installation is a transition with a node chosen for each of its paths.
type installation struct {
	Transition
	paths []string // of Next, parents first
	// before has the nodes that are staged now, and after those that will be.
	before, after map[string]*node
	records       map[*node]*layer.Record
	inos          map[uint64]bool
	// oldBases has the bases that Next replaces.
	oldBases map[string]*layer.Base
}

func (v *View) install(t Transition, also []func(*manifest.Batch)) error {
	var touches map[string]int64
	t.Next, touches = v.withoutLinkedTouches(t.Next)
	in := &installation{
		Transition: t, paths: t.Next.Paths(), before: map[string]*node{}, after: map[string]*node{},
		records: map[*node]*layer.Record{}, inos: map[uint64]bool{},
	}
	v.findReplaced(in)
	v.chooseNodes(in)
	if in.Replaces != nil && in.strandsOthers() {
		return errors.New("other changes would lose their directory; nothing was changed")
	}
	for n, record := range in.records {
		if record.Work != 0 && (!n.staged || n.Work != record.Work) {
			return errors.New("a file that is being written would lose its content; nothing was changed")
		}
	}

	if in.Replaces == nil {
		v.restartChanges(false)
	}
	v.flush()
	v.logInstallation(in)
	for _, add := range also {
		add(&v.batch)
	}
	err := v.Manifest.Commit(&v.batch)
	v.batch.Reset()
	if err != nil {
		return err
	}

	v.installing = true
	defer func() { v.installing = false }()
	stale := v.staleAfter(in)
	v.retire(in)
	v.place(in)
	v.unmaskLinks(in)
	v.replaceBases(in)
	v.setState(t.State)
	// All of that is in the manifest already.
	for _, n := range v.dirty {
		n.dirty = false
	}
	v.dirty = v.dirty[:0]
	v.batch.Reset()

	v.rescanInstalled(stale)
	v.touchLinked(touches)
	if t.ForgetReads {
		v.restartReads()
	}
	v.revision.Add(1)
	return nil
}

// compacted copies a map. Unlike maps.Clone, it leaves behind the room that deleted entries took.
func compacted[Key comparable, Value any](m map[Key]Value) map[Key]Value {
	return maps.Collect(maps.All(m))
}

// chooseNodes keeps the node that has a path where programs would not notice a difference. Other
// files get new nodes, and the old ones behave like unlinked files.
func (v *View) chooseNodes(in *installation) {
	linked := map[*layer.Record]*node{}
	for _, path := range in.paths {
		wanted := in.Next.Nodes[path]
		if n := linked[wanted]; n != nil {
			in.after[path] = n
			continue
		}
		live := v.root
		if path != relpath.Top {
			dir, name := relpath.Split(path)
			if e := in.after[dir].dir.entries[name]; e == nil {
				live = nil
			} else {
				live = e.node
			}
		}
		n, record := live, *wanted
		if record.IsDir() && record.Ino == 0 && record.Ctime == 0 {
			record = v.fillIn(record, live)
		}
		if _, stays := in.Stay[path]; live == nil || in.records[live] != nil || live.Type() != record.Type() ||
			live.dir == nil && !stays && !live.SameContent(wanted) {
			record.ID = 0
			n = v.newNode(record)
			holder := v.byIno[record.Ino]
			if record.Ino == 0 || in.inos[record.Ino] || holder != nil && (holder != live || len(live.links) > 1) {
				n.Ino = v.freeIno(firstOwnIno + n.ID)
			}
		}
		record.ID, record.Ino = n.ID, n.Ino
		in.after[path], in.records[n], in.inos[n.Ino] = n, &record, true
		if n.dir == nil {
			linked[wanted] = n
		}
	}
}

// fillIn gives attributes to a directory that a layer has only because it leads to a change.
func (v *View) fillIn(record layer.Record, live *node) layer.Record {
	var model node
	top := v.root
	model.Record = record
	model.UID, model.GID, model.Size, model.Mtime, model.Ctime = top.UID, top.GID, directorySize, now(), now()
	if stat, _ := v.Real.Lstat(record.Origin); record.Origin != "" && stat.IsDir() {
		model.take(stat)
		model.Ino = v.inoOf(stat)
	} else if live != nil && live.dir != nil {
		model.Meta = live.Meta
	}
	return model.Record
}

func (v *View) logInstallation(in *installation) {
	at := now()
	// Tools that cache listings, as git does, go by the directory's time.
	touchParent := func(path string) {
		if record := in.records[in.after[relpath.Dir(path)]]; record != nil && record.IsDir() {
			record.Mtime, record.Ctime = at, at
		}
	}
	for path, n := range in.before {
		if in.after[path] != n && path != relpath.Top {
			dir, name := relpath.Split(path)
			v.batch.Delete(v.key(entryKey, in.before[dir].ID, name))
			touchParent(path)
		}
		record := in.records[n]
		if record == nil {
			v.batch.Delete(v.key(nodeKey, n.ID, ""))
		}
	}
	for _, path := range in.paths {
		if n := in.after[path]; in.before[path] != n && path != relpath.Top {
			dir, name := relpath.Split(path)
			v.saveName(in.after[dir].ID, name, n.ID)
			touchParent(path)
		}
	}
	mapping := in.Next.Mapping()
	for path := range in.oldBases {
		if in.Next.Bases[path] == nil {
			v.saveBase(path, nil)
			touchParent(mapping.View(path))
		}
	}
	for path, base := range in.Next.Bases {
		if v.bases[path] != base {
			v.saveBase(path, base)
			touchParent(mapping.View(path))
		}
	}
	for n, record := range in.records {
		if !n.staged || *record != n.Record {
			v.saveRecord(record)
		}
	}
	saveGob(v, stateKey, in.State)
	if in.Also != nil {
		in.Also(&v.batch)
	}
}

// retire takes the staged names that the transition does not keep out of the session.
func (v *View) retire(in *installation) {
	landed := map[*node]realtree.Identity{}
	for path, n := range in.before {
		if in.after[path] == n {
			continue
		}
		if n.dir != nil {
			// Whether a real directory takes it over shows when its parent is rescanned.
			n.staged, n.Seen = false, realtree.Identity{}
			continue
		}
		if identity, stays := in.Stay[path]; stays && in.records[n] == nil && in.after[path] == nil {
			landed[n] = identity
			continue
		}
		dir, name := relpath.Split(path)
		d := in.before[dir]
		v.staleName(d, name, n)
		v.remove(d.dir.entries[name])
		if in.after[path] == nil {
			v.announce(Event{Kind: Deleted}, d, name)
		}
	}
	for n, identity := range landed {
		n.staged, n.Soft = false, false
		v.borrow(n, identity)
	}
}

// place puts the chosen nodes under their names.
func (v *View) place(in *installation) {
	for _, path := range in.paths {
		n := in.after[path]
		if record := in.records[n]; !n.staged || *record != n.Record {
			v.reassign(in, n, record)
		}
		if path == relpath.Top {
			continue
		}
		dir, name := relpath.Split(path)
		d := in.after[dir]
		var old *node
		if e := d.dir.entries[name]; e != nil {
			old = e.node
		}
		if old != n {
			v.staleName(d, name, old)
			v.put(d, name, n)
			kind := Modified
			if old == nil && in.before[path] == nil {
				kind = Created
			}
			v.announce(Event{Kind: kind}, d, name)
		}
	}
}

func (v *View) reassign(in *installation, n *node, record *layer.Record) {
	what := Attributes
	if n.dir == nil && !n.SameContent(record) {
		v.releaseWork(n)
		n.file.Drop()
		what, n.blocks = Content, -1
	}
	// Real hard links that the session does not have part company with it.
	if !n.staged && n.dir == nil {
		for _, e := range slices.Clone(n.links) {
			if in.after[e.path()] != n {
				v.staleName(e.parent, e.name, nil)
				v.remove(e)
			}
		}
	}
	v.setSeen(n, record.Seen)
	n.Record, n.staged = *record, true
	v.logNode(n)
	delete(v.backdated, n)
	v.staleNode(n, what)
}
