package plan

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

// Outcome is what landing an item would do to the real tree as it is now.
type Outcome struct {
	*Item
	// Current is what the real tree has in the slot; nil if nothing, or a directory that moves away.
	Current *layer.Base
	// Result is what it should have; nil for nothing. If that is a real directory, Source describes it.
	Result *layer.Record
	Source *layer.Base
	// Write says that the real tree changes; Merged, that the result has edits from both sides.
	Write, Merged bool
	Conflict      string
	// Marked is the content with conflict markers, if the conflict is one of lines.
	Marked []byte
	// Strangers says that the directory to be deleted has real files that the session never saw.
	Strangers bool
	// Links is the number of names that the current file has, once it is preserved. LinkTo is a real
	// file of which the result is to be another name.
	Links  uint32
	LinkTo string
}

// Checker compares items with the real tree. It writes nothing there.
type Checker struct {
	Real   *realtree.Tree
	Bodies Bodies
	Merger Merger
	// Drivers may be nil. Then all text is merged by lines.
	Drivers Drivers
	// Reverts says that the items take a commit back. A union would keep the very lines that are to go.
	Reverts bool
	// Ancestors has the version in the session's pinned commit of each path that newer real commits
	// have changed; nil where that commit had none.
	Ancestors map[string]*Version
	// Integrated has those of them whose version is from a newer commit, which the session has merged
	// or rebased on. What the real file held before that no longer counts.
	Integrated relpath.Set
	// Merges count while the real file still has the content that they were made from.
	Merges []ReadyMerge
	// Refreshed reports whether a real file in a .git differs from a base only in what git caches.
	// It may be nil.
	Refreshed func(path string, base *layer.Base) bool
	// Force takes the session's side in each conflict. Spare keeps a directory that has strangers.
	Force, Spare bool
	// Twins maps a file that undo brings back to another name that the file had, and may still have.
	Twins map[string]string
}

// ReadyMerge is the session's change to a file, made in the content that the real file has now.
type ReadyMerge struct {
	Path         string
	Real, Result []byte
}

// checking is one call of Check.
type checking struct {
	Checker
	ctx         context.Context
	sv          *Survey
	outcomes    []*Outcome
	ofRenameEnd map[*Item]*Outcome
	absentDirs  relpath.Set
	unreadable  map[string]error
}

// Check returns an outcome for each selected item, sorted by path.
func (checker Checker) Check(ctx context.Context, sv *Survey, selected map[*Item]bool) ([]*Outcome, error) {
	c := &checking{Checker: checker, ctx: ctx, sv: sv, ofRenameEnd: map[*Item]*Outcome{}, absentDirs: relpath.Set{}, unreadable: map[string]error{}}
	for _, it := range c.sv.Items {
		if !selected[it] {
			continue
		}
		o := &Outcome{Item: it, Result: it.Node}
		c.outcomes = append(c.outcomes, o)
		if it.Partner != nil {
			c.ofRenameEnd[it] = o
		}
		// Noting each file of a large new tree as absent would only take memory.
		if !it.IsDir() && c.absentDirs[relpath.Dir(it.Real)] {
			continue
		}
		var err error
		if o.Current, err = c.look(it.Real); err != nil {
			o.Lost = "the real tree cannot be read here: " + err.Error()
		}
		if it.Vacated && (it.Node == nil || o.Current.Exists() && o.Current.IsDir()) {
			o.Current = nil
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
		c.relink(o, c.Twins[o.Path])
	}
	if err := c.checkRemovedDirs(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(c.outcomes, func(a, b *Outcome) int { return relpath.Compare(a.Path, b.Path) })
	// A hash that was cut short looks like a conflict.
	return c.outcomes, ctx.Err()
}

// look describes a real path; nil if nothing is there.
func (c *checking) look(path string) (*layer.Base, error) {
	if path == "" {
		return nil, nil
	}
	if !c.absentDirs[relpath.Dir(path)] {
		stat, err := c.Real.Lstat(path)
		if err != nil {
			return nil, err
		}
		if stat.Exists() {
			return layer.BaseOf(c.Real, path, stat)
		}
	}
	c.absentDirs[path] = true
	return nil, nil
}

// hash fills in the hash of a real regular file. It stays unknown if the file cannot be read.
func (c *checking) hash(path string, current *layer.Base) bodies.Hash {
	if !current.Hash.Known() {
		if fd, stat, err := c.Real.OpenRegular(path); err == nil {
			defer realtree.Release(fd)
			if hash, err := bodies.Sum(c.ctx, fd, stat.Size); err == nil {
				current.Hash = hash
			}
		} else {
			c.unreadable[path] = err
		}
	}
	return current.Hash
}

// unchanged reports whether the real file has the content of the base. Either may be nil.
func (c *checking) unchanged(path string, base, current *layer.Base) bool {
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
func (c *checking) has(path string, current *layer.Base, record *layer.Record) bool {
	if current == nil {
		return false
	}
	if current.IsRegular() && current.Size == record.Size && record.Body.Known() {
		c.hash(path, current)
	}
	return record.HasContentOf(current)
}

// Digest covers what the outcomes would apply, and what would be imported into git.
func Digest(outcomes []*Outcome, git string) string {
	sum := sha256.New()
	var f fields
	for _, o := range outcomes {
		if !o.Write && o.Conflict == "" {
			continue
		}
		var result layer.Record // its mode of 0 says that there is none
		if o.Result != nil {
			result = *o.Result
		}
		movedFrom := ""
		if o.Moved() {
			movedFrom = o.Node.Origin
		}
		f = append(f[:0].texts(o.Path, o.Real, movedFrom).meta(result.Meta), result.Body[:]...)
		sum.Write(f)
	}
	sum.Write(f[:0].texts("", git)) // no outcome has an empty path
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}

// relink lets a file that undo brings back be its twin again, if that is still the same file.
func (c *checking) relink(o *Outcome, twin string) {
	if twin == "" || !o.Write || o.Merged || o.Result == nil {
		return
	}
	if current, _ := c.look(twin); current != nil && current.Mode == o.Result.Mode && c.has(twin, current, o.Result) {
		o.LinkTo = twin
	}
}
