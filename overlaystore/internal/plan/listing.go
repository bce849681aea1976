package plan

import (
	"cmp"
	"slices"

	"stagefs/overlaystore/internal/relpath"
)

// Line is one change as people are shown it: an item, or an ignored tree of them folded into one.
type Line struct {
	Path string
	// Item is the first of Folded, if that is set.
	Item   *Item
	Folded []*Item
}

// Members returns the items that the line stands for.
func (l Line) Members() []*Item {
	if l.Folded != nil {
		return l.Folded
	}
	return []*Item{l.Item}
}

// An ignored tree's changes to existing files are shown by name while there are this few.
const fewExisting = 10

// List picks the lines that stand for the given items, sorted by path. A directory that is added or
// deleted is left to the files in it, and caches are left out. With all set, nothing is folded.
func List(items []*Item, all bool) []Line {
	items = slices.DeleteFunc(slices.Clone(items), func(it *Item) bool {
		oldName := it.Node == nil && (it.Vacated || it.Partner != nil)
		return it.Kind == "" || it.Class == GitState || oldName || it.IsScratch()
	})
	existing := map[string]int{}
	spokenFor, spokenForIgnored := relpath.Set{}, relpath.Set{}
	for _, it := range items {
		if it.Base != nil {
			existing[it.IgnoredTree]++
		}
		speaks := spokenFor
		if it.Class == Ignored {
			speaks = spokenForIgnored
		}
		speaks.AddAbove(it.Path)
		if it.Partner != nil {
			speaks.AddAbove(it.Partner.Path)
		}
	}
	var lines []Line
	lineOfTree := map[string]int{}
	for _, it := range items {
		folds := !all && it.IgnoredTree != "" && (it.Base == nil || existing[it.IgnoredTree] > fewExisting)
		dirComesOrGoes := it.IsDir() && (it.Kind == Added || it.Kind == Deleted)
		filesSpeakForIt := spokenFor[it.Path] || it.Class == Ignored && spokenForIgnored[it.Path]
		switch {
		case folds:
			at, started := lineOfTree[it.IgnoredTree]
			if !started {
				at, lineOfTree[it.IgnoredTree] = len(lines), len(lines)
				lines = append(lines, Line{Item: it, Path: it.IgnoredTree})
			}
			lines[at].Folded = append(lines[at].Folded, it)
		case dirComesOrGoes && filesSpeakForIt:
		default:
			lines = append(lines, Line{Item: it, Path: it.Path})
		}
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(a.Path, b.Path) })
	return lines
}

// PathsOf returns the paths of the lines, each once.
func PathsOf(lines []Line) []string {
	paths := make([]string, len(lines))
	for i, line := range lines {
		paths[i] = line.Path
	}
	return slices.Compact(paths)
}
