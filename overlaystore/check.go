package overlaystore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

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
