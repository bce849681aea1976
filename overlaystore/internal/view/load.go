package view

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/watch"
)

// OpenOver loads the view of a session. A new one has nothing in the manifest to look for. lostWrite
// hears of programs that write to a file which Install has replaced; it must not use the view.
func OpenOver(under lower.Tree, shared *Shared, session uint64, isNew bool, lostWrite func(path string)) (*View, error) {
	top, err := under.Lstat(relpath.Top)
	if err != nil {
		return nil, err
	}
	v := &View{
		Shared: shared, Real: under, keys: keysOf(session), workDir: WorkDir(session), device: top.Dev, lostWrite: lostWrite,
		queue: watch.NewQueue(), noticed: make(chan struct{}, 1),
		nodes: map[uint64]*node{}, byIno: map[uint64]*node{}, bases: map[string]*layer.Base{},
		reads: map[string]version{}, backdated: map[*node]bool{}, displaced: map[*node]string{},
		renumbered: map[uint64][]*node{}, lastID: RootID, epoch: 1,
	}
	v.supply.spares = make(chan emptyWork, spareSize)
	v.supply.last.Store(uint64(now()))
	v.revision.Store(uint64(time.Now().UnixMicro()))
	v.root = v.newNode(layer.Record{ID: RootID, Ino: top.Ino, Meta: layer.MetaOf(top), Origin: relpath.Top})
	v.root.take(top)
	if !isNew {
		if err := v.load(); err != nil {
			return nil, err
		}
	}
	v.mu.Lock()
	v.nodes[RootID], v.byIno[v.root.Ino] = v.root, v.root
	v.rescanStaged(v.root, false)
	v.unlock()

	stopping, stopped := make(chan struct{}), make(chan struct{})
	v.stop = sync.OnceFunc(func() { close(stopping); <-stopped })
	go func() {
		defer close(stopped)
		v.run(stopping)
	}()
	return v, nil
}

type storedName struct {
	name string
	id   uint64
}

func (v *View) load() error {
	records, names := map[uint64]*node{}, map[uint64][]storedName{}
	err := v.Manifest.Scan(v.keys, func(key, value []byte) error {
		kind, rest := key[len(v.keys)], key[len(v.keys)+1:]
		switch {
		case kind == nodeKey:
			var record layer.Record
			err := record.Decode(value)
			records[record.ID], v.lastID = v.newNode(record), max(v.lastID, record.ID)
			return err
		case kind == entryKey && len(rest) > idSize && len(value) == idSize:
			parent := binary.BigEndian.Uint64(rest)
			names[parent] = append(names[parent], storedName{string(rest[idSize:]), binary.BigEndian.Uint64(value)})
			return nil
		case kind == baseKey:
			base := new(layer.Base)
			v.bases[string(rest)] = base
			return base.Decode(value)
		case kind == stateKey:
			return gob.NewDecoder(bytes.NewReader(value)).Decode(&v.state)
		case kind == readsKey:
			return gob.NewDecoder(bytes.NewReader(value)).Decode(&v.reads)
		}
		return layer.ErrMalformed
	})
	if err != nil {
		return err
	}
	if root := records[RootID]; root != nil {
		v.root, v.nodes[RootID] = root, root
	}
	if err := v.connect(v.root, records, names); err != nil {
		return err
	}
	if len(v.nodes) != len(records) {
		return fmt.Errorf("%w: %d files have no name", layer.ErrMalformed, len(records)-len(v.nodes))
	}
	for _, n := range records {
		n.staged = true
	}
	return v.loadWork()
}

func (v *View) connect(d *node, records map[uint64]*node, names map[uint64][]storedName) error {
	for _, stored := range names[d.ID] {
		n := records[stored.id]
		if n == nil || n.dir != nil && n.named() {
			return fmt.Errorf("%w: the name %q leads nowhere", layer.ErrMalformed, relpath.Join(d.path(), stored.name))
		}
		if v.put(d, stored.name, n); n.dir != nil {
			if err := v.connect(n, records, names); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadWork takes sizes and times from the working files, since writes are not logged, and deletes
// the files that nothing refers to.
func (v *View) loadWork() error {
	dir, err := realtree.Open(v.Manifest.Path(v.workDir))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	files, err := dir.List(relpath.Top)
	if err = errors.Join(err, dir.Close()); err != nil {
		return err
	}
	owners := map[uint64]*node{}
	for _, n := range v.nodes {
		if n.Work != 0 {
			owners[n.Work] = n
			v.supply.last.Store(max(v.supply.last.Load(), n.Work))
		}
	}
	for _, file := range files {
		work, _ := strconv.ParseUint(file.Name, 36, 64)
		n := owners[work]
		if n == nil {
			v.garbage = append(v.garbage, v.workDir+"/"+file.Name)
			continue
		}
		n.Size, n.workShared = file.Size, file.Nlink > 1
		if n.Written {
			n.Mtime, n.Ctime = max(n.Mtime, file.Mtime), max(n.Ctime, file.Mtime)
		}
	}
	return nil
}
