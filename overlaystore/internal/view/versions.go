package view

import (
	"context"
	"log/slog"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/trail"
)

// Taking a version copies and hashes nothing. Where the content is a working file, the version awaits
// the node's seal. That comes in the background, or else with the next write to the file.

// version describes a node as it is now. n may be nil.
func (v *View) version(n *node) *trail.Version {
	if n == nil {
		return nil
	}
	version := &trail.Version{Record: layer.Record{Meta: n.Meta, Ino: n.Ino, Mtime: n.Mtime, Origin: n.Origin}}
	if n.dir == nil && (len(n.links) > 1 || n.realLinks > 1 && v.mirrors(n)) {
		version.ID = n.Ino
	}
	if !n.IsRegular() {
		version.Size = int64(len(n.Target))
		return version
	}
	// A write that is under way has told the trail already, so it belongs in this version.
	if n.Work == 0 && n.io.TryLock() {
		n.io.Unlock()
		n.giveContent(version)
		return version
	}
	if len(v.awaited[n]) == 0 {
		n.refs++
	}
	version.Node, v.awaited[n] = n.ID, append(v.awaited[n], version)
	return version
}

// giveContent leaves the version without content if the node has a working file.
func (n *node) giveContent(version *trail.Version) {
	version.Size, version.Node = n.Size, 0
	switch {
	case n.Borrowed:
		version.Borrowed, version.Origin, version.Seen = true, n.source(), n.Seen
	case n.Work == 0:
		version.Body = n.Body
	}
}

// resolveVersions ends the wait of a node's versions. They get its content if that is sealed.
func (v *View) resolveVersions(n *node) {
	versions := v.awaited[n]
	if len(versions) == 0 {
		return
	}
	for _, version := range versions {
		n.giveContent(version)
	}
	v.stopAwaiting(n)
}

func (v *View) stopAwaiting(n *node) {
	delete(v.awaited, n)
	if n.refs--; !n.named() {
		v.releaseIfUnused(n)
	}
}

// sealVersions gives a node's versions their content. Its content lock is held. A failure costs only
// that content: recording must never fail a write.
func (v *View) sealVersions(ctx context.Context, n *node) {
	if n.Work != 0 && v.hasRoomToCopy(n) {
		if err := v.sealContent(ctx, n); err != nil && ctx.Err() != nil {
			return // they go on waiting
		} else if err != nil {
			slog.Warn("cannot keep a file for its step", "path", n.path(), "error", err)
		}
	}
	v.resolveVersions(n)
}

// hasRoomToCopy reports whether the next write could make its own copy of the file once it is sealed.
func (v *View) hasRoomToCopy(n *node) bool {
	const spare = 4 << 20
	var disk unix.Statfs_t
	return unix.Statfs(v.Manifest.Path("."), &disk) != nil || int64(disk.Bavail)*disk.Bsize > min(n.Size, v.blocks(n)*512)+spare
}

// SealVersion gives a version its content, if it still awaits that. It may be called while frozen.
func (v *View) SealVersion(ctx context.Context, version *trail.Version) {
	v.mu.Lock()
	n := v.nodes[version.Node]
	v.mu.Unlock()
	if n == nil {
		return
	}
	n.io.Lock()
	defer n.io.Unlock()
	v.mu.Lock()
	defer v.unlock()
	if version.Node != 0 {
		v.sealVersions(ctx, n)
	}
}

// DropVersions says that nobody needs the content of these versions. They may be nil.
func (v *View) DropVersions(versions []*trail.Version) {
	const atOnce = 256
	for some := range slices.Chunk(versions, atOnce) {
		v.mu.Lock()
		for _, version := range some {
			v.dropVersion(version)
		}
		v.unlock()
	}
}

func (v *View) dropVersion(version *trail.Version) {
	if version == nil || version.Node == 0 {
		return
	}
	n := v.nodes[version.Node]
	version.Node = 0
	if v.awaited[n] = slices.DeleteFunc(v.awaited[n], func(other *trail.Version) bool { return other == version }); len(v.awaited[n]) == 0 {
		v.stopAwaiting(n)
	}
}

// KeptBase returns the body that holds a real file as it was seen; the zero Hash if there is none.
func (v *View) KeptBase(path string, seen realtree.Identity) bodies.Hash {
	v.mu.Lock()
	defer v.mu.Unlock()
	if base := v.bases[path]; base != nil && base.Kept && versionOf(base.Identity) == versionOf(seen) {
		return base.Hash
	}
	return bodies.Hash{}
}
