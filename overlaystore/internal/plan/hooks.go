package plan

import (
	"context"
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// guardHooks guards the items that decide which hooks git runs, from a directory of the work tree.
func (sv *Survey) guardHooks(ctx context.Context, rules Rules, candidates []*Item) error {
	var paths []string
	var asked []*Item
	for _, it := range candidates {
		// A moved directory can bring hooks in, as a link can, so it is asked about as one.
		suffix := ""
		if it.IsDir() && !it.Moved() {
			suffix = "/"
		}
		for _, path := range slices.Compact([]string{it.Path, it.Real}) {
			if path != "" && path != relpath.Top && !relpath.InGit(path) {
				paths, asked = append(paths, path+suffix), append(asked, it)
			}
		}
	}
	if len(paths) == 0 {
		return nil
	}
	isHook, err := rules.UntrackedHooks(ctx, paths)
	guarded, moves := newItemSet(), sv.moves()
	for i := range isHook {
		if isHook[i] {
			guarded.add(asked[i])
		}
	}
	// All that would take a guarded directory along to its new place must wait for it.
	guarded.close(func(it *Item) {
		if it.Class != GitState {
			it.Class, it.IgnoredTree = Guarded, ""
		}
		if it.Moved() {
			guarded.add(sv.ByReal[it.Node.Origin])
		}
		if it.Vacated {
			guarded.add(moves[it.Real])
			for above := range relpath.Above(it.Real) {
				if dir := sv.ByReal[above]; dir.RemovesDir() {
					guarded.add(dir)
				}
			}
		}
		if it.Moved() || it.Vacated || it.RemovesDir() {
			for _, inner := range sv.Below(it.Path) {
				guarded.add(inner)
			}
		}
	})
	return err
}
