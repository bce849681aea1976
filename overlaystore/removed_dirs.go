package overlaystore

import (
	"fmt"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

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
