package view

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"strconv"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
)

// keys is the prefix of one session's keys in the manifest. After it come:
//
//	'n' ID           a layer.Record
//	'e' parent name  the ID of the node with that name
//	'b' real path    a layer.Base
//	's'              the State, as a gob
//	'r'              the first reads, as a gob
//
// IDs are eight bytes, big-endian.
type keys []byte

const (
	nodeKey  = 'n'
	entryKey = 'e'
	baseKey  = 'b'
	stateKey = 's'
	readsKey = 'r'
	idSize   = 8
	// maxRealPath keeps the key of a base within bbolt's limit.
	maxRealPath = 30_000
)

func keysOf(session uint64) keys { return binary.BigEndian.AppendUint64([]byte{'v'}, session) }

// WorkRoot holds a directory of working files for each session.
const WorkRoot = "work"

// WorkDir returns the directory of a session's working files.
func WorkDir(session uint64) string { return WorkRoot + "/" + strconv.FormatUint(session, 10) }

// WorkFile returns the name in the store of a working file.
func (v *View) WorkFile(work uint64) string { return v.workDir + "/" + strconv.FormatUint(work, 36) }

// key builds a key in scratch space, which lasts until the next one.
func (v *View) key(kind byte, id uint64, name string) []byte {
	v.scratch = append(append(v.scratch[:0], v.keys...), kind)
	if id != 0 {
		v.scratch = binary.BigEndian.AppendUint64(v.scratch, id)
	}
	v.scratch = append(v.scratch, name...)
	return v.scratch
}

// stage puts a named node in the manifest, with all that leads to it.
func (v *View) stage(n *node) {
	if n.staged || !n.named() {
		return
	}
	n.staged = true
	v.save(n)
	for _, e := range n.links {
		v.stage(e.parent)
		v.saveEntry(e)
	}
}

// unstage takes a node out of the manifest, and leaves it in the tree.
func (v *View) unstage(n *node) {
	if n.staged {
		for _, e := range n.links {
			v.deleteEntry(e)
		}
		v.deleteRecord(n)
	}
}

// save logs the node's record, as it is at the end of the critical section.
func (v *View) save(n *node) {
	v.logNode(n)
	if n.staged && !n.dirty {
		n.dirty = true
		v.dirty = append(v.dirty, n)
	}
}

func (v *View) saveRecord(record *layer.Record) {
	size := len(v.key(nodeKey, record.ID, ""))
	v.scratch = record.Append(v.scratch)
	v.batch.Put(v.scratch[:size], v.scratch[size:])
}

func (v *View) deleteRecord(n *node) {
	if n.staged {
		v.batch.Delete(v.key(nodeKey, n.ID, ""))
		if n.Work != 0 {
			v.batch.Dropped(v.WorkFile(n.Work))
		}
	}
	n.staged, n.Soft = false, false
}

func (v *View) saveEntry(e *entry) {
	v.logName(e.parent, e.name, e.node.dir != nil)
	v.saveName(e.parent.ID, e.name, e.node.ID)
}

func (v *View) saveName(parent uint64, name string, id uint64) {
	var value [idSize]byte
	binary.BigEndian.PutUint64(value[:], id)
	v.batch.Put(v.key(entryKey, parent, name), value[:])
}

func (v *View) deleteEntry(e *entry) {
	v.logName(e.parent, e.name, e.node.dir != nil)
	v.batch.Delete(v.key(entryKey, e.parent.ID, e.name))
}

// setBase records, replaces or, given nil, forgets the base of a real path.
func (v *View) setBase(path string, base *layer.Base) {
	if v.saveBase(path, base); base == nil {
		delete(v.bases, path)
	} else {
		v.bases[path] = base
	}
}

func (v *View) saveBase(path string, base *layer.Base) {
	v.logPath(path)
	key := v.key(baseKey, 0, path)
	if base == nil {
		v.batch.Delete(key)
		return
	}
	v.scratch = base.Append(key)
	v.batch.Put(v.scratch[:len(key)], v.scratch[len(key):])
}

func saveGob[T State | map[string]version](v *View, kind byte, value T) {
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(value) // these types always encode
	v.batch.Put(v.key(kind, 0, ""), encoded.Bytes())
}

func (v *View) saveReads() {
	if len(v.reads) > 0 {
		saveGob(v, readsKey, v.reads)
	}
}

// releaseWork gives up the node's working file.
func (v *View) releaseWork(n *node) {
	if n.Work == 0 {
		return
	}
	file := v.WorkFile(n.Work)
	if n.staged {
		v.batch.Dropped(file)
	}
	v.garbage = append(v.garbage, file)
	n.file.Drop()
	n.Work, n.Under, n.Written, n.workShared = 0, bodies.Hash{}, false, false
}

// flush logs the changes made so far as one batch.
func (v *View) flush() {
	for _, n := range v.dirty {
		if n.dirty = false; n.staged {
			v.saveRecord(&n.Record)
		}
	}
	clear(v.dirty)
	v.dirty = v.dirty[:0]
	if !v.batch.Empty() && !v.destroyed {
		v.Manifest.Append(&v.batch)
	}
	v.batch.Reset()
	for _, file := range v.garbage {
		v.Manifest.Remove(file)
	}
	v.garbage = v.garbage[:0]
}
