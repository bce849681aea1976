package plan

import (
	"context"
	"fmt"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
)

// decide works out one outcome: what the real tree should have there, or why that is a conflict.
func (c *checking) decide(ctx context.Context, o *Outcome) (err error) {
	switch {
	case o.Lost != "":
		o.Conflict = o.Lost
		return nil
	case o.Node == nil:
		err = c.decideRemoval(o)
	case o.Node.IsDir():
		err = c.decideDir(o)
	case o.Kind == "":
	default:
		err = c.decideFile(ctx, o)
	}
	if cause := c.unreadable[o.Real]; cause != nil && o.Conflict != "" {
		o.Conflict = "the real file cannot be read to compare it: " + cause.Error()
	}
	cacheGoesAlong := o.Node == nil && o.IsScratch()
	if err == nil && o.Conflict != "" && (c.Force || cacheGoesAlong) {
		o.takeSessionSide()
	}
	return err
}

// takeSessionSide settles a conflict by force.
func (o *Outcome) takeSessionSide() {
	o.Conflict, o.Merged, o.Result, o.Write = "", false, o.Node, o.Node != nil || o.Current != nil
	if o.Result != nil && o.Result.IsDir() {
		o.Result = new(*o.Node)
		switch {
		case o.Source == nil && o.Current != nil && o.Current.IsDir():
			// A move whose source has gone deletes nothing: the real directory in its place stays.
			o.Source, o.Current, o.Result.Origin = o.Current, nil, o.Real
		case o.Source == nil:
			o.Result.Origin = ""
		case !o.Moved():
			o.Result.Origin = o.Real
		}
	}
}

func (c *checking) decideRemoval(o *Outcome) error {
	if o.Current == nil {
		return nil
	}
	base, err := c.ancestor(o.Item)
	switch {
	case err != nil:
		return err
	case o.Partner != nil:
		o.Write = true // the new name of a rename takes the real tree's edits
	case c.Integrated[o.Real] && base != nil && c.unchanged(o.Real, base, o.Current):
		o.Write = true
	case base == nil:
		o.Merged = true // the session's git never had it, so it did not mean to delete it
	case c.unchanged(o.Real, base, o.Current) && c.unchanged(o.Real, o.Old(), o.Current):
		o.Write = true
	case c.Refreshed != nil && c.Refreshed(o.Real, base):
		o.Write = true
	default:
		o.Conflict = "deleted here, but changed in the real tree"
	}
	return nil
}

func (c *checking) decideDir(o *Outcome) (err error) {
	base, sourceBase := o.Old(), o.Old()
	o.Result = new(*o.Node)
	switch {
	case o.Moved():
		if o.Source, err = c.look(o.Node.Origin); err != nil {
			return err
		}
		sourceBase = c.sv.Layer.Bases[o.Node.Origin]
		if o.Source == nil || !o.Source.IsDir() {
			o.Source, o.Conflict = nil, fmt.Sprintf("moved here from %q, which has gone from the real tree", o.Node.Origin)
			return nil
		}
		o.Write = true
	case o.Current != nil && o.Current.IsDir():
		o.Source, o.Current, o.Result.Origin = o.Current, nil, o.Real
		base = nil
	default:
		o.Result.Origin, o.Write = "", true
		if o.Current == nil && o.Kind == Modified {
			o.Conflict = "changed here, but deleted in the real tree"
		}
	}
	if o.Current != nil && !c.unchanged(o.Real, base, o.Current) {
		o.Conflict = bothChanged(base)
	}
	if o.Source != nil {
		c.mergeMeta(o, sourceBase, o.Source)
		o.Write = o.Write || o.Result.Meta != o.Source.Meta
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
func (c *checking) mergeMeta(o *Outcome, base, current *layer.Base) {
	ours, meta := o.Node.Meta, o.Node.Meta
	if base == nil || base.Type() != ours.Type() {
		if ours.IsDir() {
			o.Result.Meta = current.Meta
		}
		return
	}
	if current.Type() != ours.Type() {
		return
	}
	if ours.Mode == base.Mode {
		meta.Mode = current.Mode
	} else if current.Mode != base.Mode && current.Mode != ours.Mode {
		o.Conflict = fmt.Sprintf("its mode was changed to %o here and to %o in the real tree", ours.Mode&0o7777, current.Mode&0o7777)
	}
	if ours.UID == base.UID && ours.GID == base.GID {
		meta.UID, meta.GID = current.UID, current.GID
	}
	if ours.Xattrs == base.Xattrs {
		meta.Xattrs = current.Xattrs
	}
	meta.Target, meta.Rdev = o.Result.Target, o.Result.Rdev
	if meta != o.Result.Meta {
		o.Result = new(*o.Result)
		o.Result.Meta = meta
	}
}

func (c *checking) decideFile(ctx context.Context, o *Outcome) error {
	// A renamed file merges with what the real tree has under its old name.
	against := o
	if o.Kind == Renamed {
		against = c.ofRenameEnd[o.Partner]
	}
	renamed, old := against != o, against.Old()
	base, err := c.ancestor(against.Item)
	if err != nil {
		return err
	}
	if c.Integrated[against.Real] {
		old = asAncestor(old, base)
		base = old
	}
	if base == nil {
		base = old // it only matters that a pinned commit lacked a file if it is deleted
	}
	ours, pinned := o.Node, base
	if old != nil && base != old && !c.unchanged(against.Real, old, against.Current) {
		// The real file has changed again since the base, so the two are accounted for in turn.
		if ours, err = c.withoutReverts(ctx, o, base, old); err != nil || o.Conflict != "" {
			return err
		}
		base = old
	}
	// The real tree has made the same change: it has the content, and of a rename no longer the old name.
	arrived := c.has(o.Real, o.Current, o.Node) && (!renamed || against.Current == nil)
	// Newer real commits deleted the file, and git in the session only put the pinned version back.
	resurrected := against.Current == nil && !renamed && base != old && o.Node.HasContentOf(base)
	ready := c.readyMerge(against)
	switch {
	case against.Base != nil && against.Base.Marked && c.hasMarkers(o.Node):
		o.Conflict = "it still has conflict markers from sync"
	case c.unchanged(against.Real, base, against.Current), arrived:
	case resurrected:
		o.Result, o.Merged = nil, true
		return nil
	case against.Current == nil:
		o.Conflict = "changed here, but deleted in the real tree"
	case c.has(against.Real, against.Current, o.Node):
	case ready != nil:
		o.Merged = true
		if o.Result, err = WithContent(c.Bodies, o.Node, ready.Result); err != nil {
			return err
		}
	default:
		if err := c.mergeContent(ctx, o, ours, base, against); err != nil {
			return err
		}
	}
	newNameTaken := renamed && o.Current != nil
	if newNameTaken && o.Conflict == "" && !c.has(o.Real, o.Current, o.Result) {
		o.Conflict = bothChanged(nil)
	}
	if against.Current != nil {
		modeBase := old
		if restoresExecutableBit(o.Node, pinned, old) {
			modeBase = new(*old)
			modeBase.Mode, o.Merged = o.Node.Mode, true
		}
		c.mergeMeta(o, modeBase, against.Current)
	}
	o.Write = !c.has(o.Real, o.Current, o.Result) || o.Result.Meta != o.Current.Meta
	return nil
}

func (c *checking) readyMerge(o *Outcome) *ReadyMerge {
	for _, ready := range c.Merges {
		if ready.Path == o.Real && o.Current != nil && o.Current.IsRegular() && c.hash(o.Real, o.Current) == bodies.HashOf(ready.Real) {
			return &ready
		}
	}
	return nil
}

// asAncestor returns a base with the content of a commit's version, which may be nil. Of the
// permissions, git knows only the executable bits.
func asAncestor(base, committed *layer.Base) *layer.Base {
	if base == nil || committed == nil || base.Type() != committed.Type() {
		return committed
	}
	ancestor := new(*committed)
	ancestor.UID, ancestor.GID, ancestor.Xattrs = base.UID, base.GID, base.Xattrs
	if (base.Mode^committed.Mode)&unix.S_IXUSR == 0 {
		ancestor.Mode = base.Mode
	}
	return ancestor
}

// restoresExecutableBit reports whether git has put the pinned commit's executable bit back, which
// is no change of the session's. Either base may be nil.
func restoresExecutableBit(node *layer.Record, pinned, base *layer.Base) bool {
	if pinned == nil || base == nil {
		return false
	}
	bit := pinned.Mode & unix.S_IXUSR
	return node.Mode&unix.S_IXUSR == bit && base.Mode&unix.S_IXUSR != bit
}

// linkUnchanged rewrites an unchanged file too if it has got another name, to keep them linked.
func (c *checking) linkUnchanged() {
	written, linked := map[*layer.Record]*layer.Record{}, c.sv.Linked()
	for _, o := range c.outcomes {
		if linked[o.Node] && o.Write && !o.Merged && o.Node.IsRegular() {
			written[o.Node] = o.Result
		}
	}
	for _, o := range c.outcomes {
		result := written[o.Node]
		if result == nil || o.Merged || o.Conflict != "" {
			continue
		}
		getsTheSame := o.Write && o.Result.Meta == result.Meta
		if getsTheSame || c.has(o.Real, o.Current, result) && o.Current.Meta == result.Meta {
			o.Result, o.Write = result, true
		}
	}
}
