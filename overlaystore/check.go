package overlaystore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// outcome is what landing an item would do to the real tree as it is now.
type outcome struct {
	*item
	// current is what the real tree has in the slot; nil if nothing, or a directory that moves away.
	current *layer.Base
	// result is what it should have; nil for nothing. If that is a real directory, source describes it.
	result *layer.Record
	source *layer.Base
	// write says that the real tree changes; merged, that the result has edits from both sides.
	write, merged bool
	conflict      string
	// marked is the content with conflict markers, if the conflict is one of lines.
	marked []byte
	// strangers says that the directory to be deleted has real files that the session never saw.
	strangers bool
	// links is the number of names that the current file has, once it is preserved. linkTo is a real
	// file of which the result is to be another name.
	links  uint32
	linkTo string
}

// checker compares items with the real tree. It writes nothing there.
type checker struct {
	*Store
	sv *survey
	// force takes the session's side in each conflict. spare keeps a directory that has strangers.
	force, spare bool
	// twins is that of the commit which is being taken back.
	twins      map[string]string
	outcomes   []*outcome
	ofItem     map[*item]*outcome
	absentDirs relpath.Set
	unreadable map[string]error
}

// check returns an outcome for each selected item, sorted by path.
func (c checker) check(ctx context.Context, selected map[*item]bool) ([]*outcome, error) {
	c.Store, c.ofItem, c.absentDirs = c.sv.session.store, map[*item]*outcome{}, relpath.Set{}
	c.unreadable = map[string]error{}
	for _, it := range c.sv.items {
		if !selected[it] {
			continue
		}
		o := &outcome{item: it, result: it.Node}
		c.outcomes, c.ofItem[it] = append(c.outcomes, o), o
		var err error
		if o.current, err = c.look(it.Real); err != nil {
			o.lost = "the real tree cannot be read here: " + err.Error()
		}
		if it.Vacated && (it.Node == nil || o.current.Exists() && o.current.IsDir()) {
			o.current = nil
		}
	}
	for _, o := range c.outcomes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := c.decide(ctx, o); err != nil {
			return nil, fmt.Errorf("check %q: %w", o.Path, err)
		}
	}
	c.linkUnchanged()
	for _, o := range c.outcomes {
		c.relink(o, c.twins[o.Path])
	}
	if err := c.checkRemovedDirs(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(c.outcomes, func(a, b *outcome) int { return relpath.Compare(a.Path, b.Path) })
	return c.outcomes, nil
}

// look describes a real path; nil if nothing is there.
func (c *checker) look(path string) (*layer.Base, error) {
	if path == "" {
		return nil, nil
	}
	if !c.absentDirs[relpath.Dir(path)] {
		stat, err := c.shared.Real.Lstat(path)
		if err != nil {
			return nil, err
		}
		if stat.Exists() {
			return layer.BaseOf(c.shared.Real, path, stat)
		}
	}
	c.absentDirs[path] = true
	return nil, nil
}

// hash fills in the hash of a real regular file. It stays unknown if the file cannot be read.
func (c *checker) hash(path string, current *layer.Base) bodies.Hash {
	if !current.Hash.Known() {
		if fd, stat, err := c.shared.Real.OpenRegular(path); err == nil {
			defer realtree.Release(fd)
			if hash, err := bodies.Sum(fd, stat.Size); err == nil {
				current.Hash = hash
			}
		} else {
			c.unreadable[path] = err
		}
	}
	return current.Hash
}

// unchanged reports whether the real file has the content of the base. Either may be nil.
func (c *checker) unchanged(path string, base, current *layer.Base) bool {
	switch {
	case base == nil || current == nil:
		return base == current
	case base.IsRegular() && current.IsRegular() && base.Identity == current.Identity:
		if base.Hash.Known() {
			current.Hash = base.Hash
		}
		return true
	}
	return c.has(path, current, base.Record())
}

// has reports whether the real file has the content of a record.
func (c *checker) has(path string, current *layer.Base, record *layer.Record) bool {
	if current == nil {
		return false
	}
	if current.IsRegular() && current.Size == record.Size && record.Body.Known() {
		c.hash(path, current)
	}
	return holds(record, current)
}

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

// checkRemovedDirs makes sure that a directory goes only if all that is in it goes.
func (c *checker) checkRemovedDirs() error {
	byReal := map[string]*outcome{}
	var dirs []*outcome
	for _, o := range c.outcomes {
		if byReal[o.Real] = o; o.write && o.current != nil && o.current.IsDir() {
			dirs = append(dirs, o)
		}
	}
	slices.SortFunc(dirs, func(a, b *outcome) int { return relpath.Compare(b.Real, a.Real) })
	for _, dir := range dirs {
		entries, err := c.shared.Real.List(dir.Real)
		if err != nil {
			dir.conflict = "the real directory cannot be read: " + err.Error()
		}
		var strangers []string
		for _, entry := range entries {
			path := relpath.Join(dir.Real, entry.Name)
			switch inner := byReal[path]; {
			case inner != nil && (inner.write || inner.conflict != "" || inner.Vacated && entry.IsDir()):
			case inner != nil && dir.Node == nil && !inner.Vacated, c.spare && dir.Node == nil:
				dir.write = false
			case c.force:
				if err := c.removeStranger(dir, path); err != nil {
					return err
				}
			default:
				strangers = append(strangers, fmt.Sprintf("%q", entry.Name))
			}
		}
		if len(strangers) > 0 && dir.conflict == "" {
			dir.strangers, dir.conflict = true, "deleted here, but the real tree has new files in it: "+strings.Join(strangers, ", ")
		}
	}
	return nil
}

// removeStranger adds the outcomes that let a forced commit delete, and undo restore, a real tree.
func (c *checker) removeStranger(dir *outcome, top string) error {
	return c.shared.Real.Walk(top, func(path string, stat realtree.Stat) error {
		current, err := layer.BaseOf(c.shared.Real, path, stat)
		below, _ := relpath.Below(dir.Real, path)
		slot := &layer.Slot{Path: relpath.Join(dir.Path, below), Real: path, Base: current, Buried: true}
		c.outcomes = append(c.outcomes, &outcome{item: &item{Slot: slot, kind: Deleted}, current: current, write: true})
		return err
	})
}

// digest covers what the outcomes would apply, and what would be imported into git.
func digest(outcomes []*outcome, git string) string {
	sum := sha256.New()
	for _, o := range outcomes {
		if !o.write && o.conflict == "" {
			continue
		}
		_, _ = fmt.Fprintf(sum, "%q %q", o.Path, o.Real)
		if r := o.result; r != nil {
			_, _ = fmt.Fprintf(sum, " %o %d %d %d %q %q %s", r.Mode, r.UID, r.GID, r.Rdev, r.Target, r.Xattrs, r.Body)
		}
		if o.Moved() {
			_, _ = fmt.Fprintf(sum, " %q", o.Node.Origin)
		}
		_, _ = fmt.Fprintln(sum)
	}
	_, _ = fmt.Fprint(sum, git)
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}
