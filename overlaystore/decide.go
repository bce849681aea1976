package overlaystore

import (
	"context"
	"fmt"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
)

// decide works out one outcome: what the real tree should have there, or why that is a conflict.
func (c *checker) decide(ctx context.Context, o *outcome) (err error) {
	switch {
	case o.lost != "":
		o.conflict = o.lost
		return nil
	case o.Node == nil:
		err = c.decideRemoval(o)
	case o.Node.IsDir():
		err = c.decideDir(o)
	case o.kind == "":
	default:
		err = c.decideFile(ctx, o)
	}
	if cause := c.unreadable[o.Real]; cause != nil && o.conflict != "" {
		o.conflict = "the real file cannot be read to compare it: " + cause.Error()
	}
	if err != nil || o.conflict == "" || !c.force {
		return err
	}
	o.conflict, o.merged, o.result, o.write = "", false, o.Node, o.Node != nil || o.current != nil
	if o.result != nil && o.result.IsDir() {
		o.result = new(*o.Node)
		switch {
		case o.source == nil && o.current != nil && o.current.IsDir():
			// A move whose source has gone deletes nothing: the real directory in its place stays.
			o.source, o.current, o.result.Origin = o.current, nil, o.Real
		case o.source == nil:
			o.result.Origin = ""
		case !o.Moved():
			o.result.Origin = o.Real
		}
	}
	return nil
}

func (c *checker) decideRemoval(o *outcome) error {
	if o.current == nil {
		return nil
	}
	base, err := c.ancestor(o.item)
	switch {
	case err != nil:
		return err
	case o.partner != nil:
		o.write = true // the new name of a rename takes the real tree's edits
	case base == nil:
		o.merged = true // the session's git never had it, so it did not mean to delete it
	case c.unchanged(o.Real, base, o.current) && c.unchanged(o.Real, o.Old(), o.current):
		o.write = true
	default:
		o.conflict = "deleted here, but changed in the real tree"
	}
	return nil
}

func (c *checker) decideDir(o *outcome) (err error) {
	base, sourceBase := o.Old(), o.Old()
	o.result = new(*o.Node)
	switch {
	case o.Moved():
		if o.source, err = c.look(o.Node.Origin); err != nil {
			return err
		}
		if sourceBase = c.sv.layer.Bases[o.Node.Origin]; o.source == nil || !o.source.IsDir() {
			o.source, o.conflict = nil, fmt.Sprintf("moved here from %q, which has gone from the real tree", o.Node.Origin)
			return nil
		}
		o.write = true
	case o.current != nil && o.current.IsDir():
		o.source, o.current, o.result.Origin = o.current, nil, o.Real
		base = nil
	default:
		o.result.Origin, o.write = "", true
		if o.current == nil && o.kind == Modified {
			o.conflict = "changed here, but deleted in the real tree"
		}
	}
	if o.current != nil && !c.unchanged(o.Real, base, o.current) {
		o.conflict = bothChanged(base)
	}
	if o.source != nil {
		c.mergeMeta(o, sourceBase, o.source)
		o.write = o.write || o.result.Meta != o.source.Meta
	}
	return nil
}

func bothChanged(base *layer.Base) string {
	if base == nil {
		return "added here and, differently, in the real tree"
	}
	return "changed here and in the real tree"
}

// mergeMeta gives the result the mode, owner and extended attributes of the side that changed them.
func (c *checker) mergeMeta(o *outcome, base, current *layer.Base) {
	ours, meta := o.Node.Meta, o.Node.Meta
	if base == nil || base.Type() != ours.Type() {
		if ours.IsDir() {
			o.result.Meta = current.Meta
		}
		return
	}
	if current.Type() != ours.Type() {
		return
	}
	if ours.Mode == base.Mode {
		meta.Mode = current.Mode
	} else if current.Mode != base.Mode && current.Mode != ours.Mode {
		o.conflict = fmt.Sprintf("its mode was changed to %o here and to %o in the real tree", ours.Mode&0o7777, current.Mode&0o7777)
	}
	if ours.UID == base.UID && ours.GID == base.GID {
		meta.UID, meta.GID = current.UID, current.GID
	}
	if ours.Xattrs == base.Xattrs {
		meta.Xattrs = current.Xattrs
	}
	if meta.Target, meta.Rdev = o.result.Target, o.result.Rdev; meta != o.result.Meta {
		o.result = new(*o.result)
		o.result.Meta = meta
	}
}

func (c *checker) decideFile(ctx context.Context, o *outcome) error {
	// A renamed file merges with what the real tree has under its old name.
	against := o
	if o.kind == Renamed {
		against = c.ofItem[o.partner]
	}
	base, err := c.ancestor(against.item)
	if err != nil {
		return err
	}
	if base == nil {
		base = against.Old() // it only matters that a pinned commit lacked a file if it is deleted
	}
	ours, pinned := o.Node, base
	if old := against.Old(); old != nil && base != old && !c.unchanged(against.Real, old, against.current) {
		// The real file has changed again since the base, so the two are accounted for in turn.
		if ours, err = c.withoutReverts(ctx, o, base, old); err != nil || o.conflict != "" {
			return err
		}
		base = old
	}
	arrived := c.has(o.Real, o.current, o.Node)
	switch {
	case against.Base != nil && against.Base.Marked && c.hasMarkers(o.Node):
		o.conflict = "it still has conflict markers from sync"
	case c.unchanged(against.Real, base, against.current), arrived && (against == o || against.current == nil):
	case against.current == nil && against == o && base != against.Old() && holds(o.Node, base):
		o.result, o.merged = nil, true // newer real commits deleted it, and git put it back
		return nil
	case against.current == nil:
		o.conflict = "changed here, but deleted in the real tree"
	case c.has(against.Real, against.current, o.Node):
	default:
		if err := c.mergeContent(ctx, o, ours, base, against); err != nil {
			return err
		}
	}
	if against != o && o.current != nil && o.conflict == "" && !c.has(o.Real, o.current, o.result) {
		o.conflict = bothChanged(nil)
	}
	if against.current != nil {
		modeBase := against.Old()
		// git put the pinned commit's executable bit back, which is no change of the session's.
		if pinned != nil && modeBase != nil && (pinned.Mode^o.Node.Mode)&unix.S_IXUSR == 0 && (pinned.Mode^modeBase.Mode)&unix.S_IXUSR != 0 {
			modeBase = new(*modeBase)
			modeBase.Mode, o.merged = o.Node.Mode, true
		}
		c.mergeMeta(o, modeBase, against.current)
	}
	o.write = !c.has(o.Real, o.current, o.result) || o.result.Meta != o.current.Meta
	return nil
}

// linkUnchanged rewrites an unchanged file too if it has got another name, to keep them linked.
func (c *checker) linkUnchanged() {
	written := map[*layer.Record]*layer.Record{}
	for _, o := range c.outcomes {
		if o.write && !o.merged && o.Node != nil && o.Node.IsRegular() {
			written[o.Node] = o.result
		}
	}
	for _, o := range c.outcomes {
		if result := written[o.Node]; result != nil && !o.merged && o.conflict == "" &&
			(o.write && o.result.Meta == result.Meta || c.has(o.Real, o.current, result) && o.current.Meta == result.Meta) {
			o.result, o.write = result, true
		}
	}
}
