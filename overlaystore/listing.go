package overlaystore

import (
	"cmp"
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// line is one change as people are shown it: an item, or an ignored tree of them.
type line struct {
	*item
	path   string
	folded []*item
}

// An ignored tree's changes to existing files are shown by name while there are this few.
const fewExisting = 10

// list picks the lines that stand for the given items, sorted by path. A directory that is added or
// deleted is left to the files in it. With all set, nothing is folded.
func list(items []*item, all bool) []line {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool {
		oldName := it.Node == nil && (it.Vacated || it.partner != nil)
		return it.kind == "" || it.class == gitState || oldName
	})
	existing := map[string]int{}
	spokenFor, spokenForIgnored := relpath.Set{}, relpath.Set{}
	for _, it := range items {
		if it.Base != nil {
			existing[it.fold]++
		}
		speaks := spokenFor
		if it.class == ignored {
			speaks = spokenForIgnored
		}
		if speaks.AddAbove(it.Path); it.partner != nil {
			speaks.AddAbove(it.partner.Path)
		}
	}
	var lines []line
	folds := map[string]int{}
	for _, it := range items {
		switch at, started := folds[it.fold]; {
		case !all && it.fold != "" && (it.Base == nil || existing[it.fold] > fewExisting):
			if !started {
				at, folds[it.fold] = len(lines), len(lines)
				lines = append(lines, line{item: it, path: it.fold})
			}
			lines[at].folded = append(lines[at].folded, it)
		case it.IsDir() && (it.kind == Added || it.kind == Deleted) &&
			(spokenFor[it.Path] || it.class == ignored && spokenForIgnored[it.Path]):
		default:
			lines = append(lines, line{item: it, path: it.Path})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(a.path, b.path) })
	return lines
}

func pathsOf(lines []line) []string {
	paths := make([]string, len(lines))
	for i, line := range lines {
		paths[i] = line.path
	}
	return slices.Compact(paths)
}

func (it *item) editedMeanwhile() bool {
	if it.kind == Renamed && it.partner != nil {
		it = it.partner
	}
	return it.Base != nil && it.Base.EditedMeanwhile
}

// mergePaths returns the paths of both lists, sorted, each once.
func mergePaths(a, b []string) []string {
	merged := slices.Concat(a, b)
	slices.Sort(merged)
	return slices.Compact(merged)
}
