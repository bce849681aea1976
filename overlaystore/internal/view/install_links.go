package view

import (
	"maps"

	"stagefs/overlaystore/internal/layer"
)

// When a real file with several names shows again, it must be one node with those that never left.

// withoutLinkedTouches takes the new touches of such files out of a layer, which does not know their
// other names, and returns their times by path.
func (v *View) withoutLinkedTouches(next *layer.Layer) (*layer.Layer, map[string]int64) {
	touches := map[string]int64{}
	var mapping *layer.Mapping
	for path, record := range next.Nodes {
		if !record.Soft || !record.Borrowed || record.ID != 0 {
			continue
		}
		if mapping == nil {
			mapping = next.Mapping()
		}
		if stat, _ := v.Real.Lstat(mapping.Real(path)); stat.IsHardLinked() {
			touches[path] = record.Mtime
		}
	}
	if len(touches) > 0 {
		next = next.Clone()
		maps.DeleteFunc(next.Nodes, func(path string, _ *layer.Record) bool { _, taken := touches[path]; return taken })
	}
	return next, touches
}

// touchLinked gives those times to the nodes that have the names now.
func (v *View) touchLinked(touches map[string]int64) {
	for path, mtime := range touches {
		if n := v.walk(v.root, path); n != nil && n.IsRegular() && v.mirrors(n) {
			n.Mtime, n.Ctime, n.Soft = mtime, mtime, true
			v.stage(n)
			v.save(n)
			v.staleNode(n, Attributes)
		}
	}
}

// unmaskLinks counts a real name for its file again when the base that masked it goes.
func (v *View) unmaskLinks(in *installation) {
	for path, base := range in.oldBases {
		if in.Next.Bases[path] != nil || base.IsDir() {
			continue
		}
		for _, n := range v.mirrorsOf(base.Ino) {
			if stat, _ := v.Real.Lstat(path); n.is(stat) {
				n.realLinks = min(n.realLinks+1, stat.Nlink)
				v.staleNode(n, Attributes)
			}
		}
	}
}
