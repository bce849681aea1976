package plan

import (
	"fmt"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// checkRemovedDirs makes sure that a directory goes only if all that is in it goes.
func (c *checking) checkRemovedDirs() error {
	byReal := map[string]*Outcome{}
	var dirs []*Outcome
	for _, o := range c.outcomes {
		byReal[o.Real] = o
		if o.Write && o.Current != nil && o.Current.IsDir() {
			dirs = append(dirs, o)
		}
	}
	slices.SortFunc(dirs, func(a, b *Outcome) int { return relpath.Compare(b.Real, a.Real) })
	for _, dir := range dirs {
		entries, err := c.Real.List(dir.Real)
		if err != nil {
			dir.Conflict = "the real directory cannot be read: " + err.Error()
		}
		var strangers []string
		for _, entry := range entries {
			path := relpath.Join(dir.Real, entry.Name)
			inner := byReal[path]
			accountedFor := inner != nil && (inner.Write || inner.Conflict != "" || inner.Vacated && entry.IsDir())
			// Its own outcome keeps it, as for a file that the session's git never had.
			stays := inner != nil && !inner.Vacated
			switch {
			case accountedFor:
			case dir.Node == nil && (stays || c.Spare):
				dir.Write = false
			case c.Force, c.sv.isScratchIn(dir.Item, path, entry.IsDir()):
				if err := c.removeStranger(dir, path); err != nil {
					return err
				}
			default:
				strangers = append(strangers, fmt.Sprintf("%q", entry.Name))
			}
		}
		if len(strangers) > 0 && dir.Conflict == "" {
			dir.Strangers, dir.Conflict = true, "deleted here, but the real tree has new files in it: "+strings.Join(strangers, ", ")
		}
	}
	return nil
}

// removeStranger adds the outcomes that let a forced commit delete, and undo restore, a real tree.
func (c *checking) removeStranger(dir *Outcome, top string) error {
	return c.Real.Walk(top, func(path string, stat realtree.Stat) error {
		current, err := layer.BaseOf(c.Real, path, stat)
		below, _ := relpath.Below(dir.Real, path)
		slot := &layer.Slot{Path: relpath.Join(dir.Path, below), Real: path, Base: current, Buried: true}
		c.outcomes = append(c.outcomes, &Outcome{Item: &Item{Slot: slot, Kind: Deleted}, Current: current, Write: true})
		return err
	})
}
