package plan

import (
	"slices"
	"strings"

	"stagefs/overlaystore/internal/relpath"
)

// Line is one change as people are shown it: an item, or an ignored tree of them folded into one.
type Line struct {
	Path string
	// Item is nil if the line folds. It then stands for Folded, and for what Tallies adds up.
	Item    *Item
	Folded  []*Item
	Tallies []*Tally
}

// Folds reports whether the line stands for an ignored tree.
func (l Line) Folds() bool { return l.Item == nil }

// Ignored reports whether git ignores what the line stands for.
func (l Line) Ignored() bool { return l.Folds() || l.Item.Class == Ignored }

// Members returns the items that the line stands for.
func (l Line) Members() []*Item {
	if l.Folds() {
		return l.Folded
	}
	return []*Item{l.Item}
}

// An ignored tree's changes to existing files are shown by name while there are this few.
const fewExisting = 10

// IsListed reports whether the item is a change that a listing shows, folds, or leaves to the files in it.
func (it *Item) IsListed() bool {
	oldName := it.Node == nil && (it.Vacated || it.Partner != nil)
	return it.Kind != "" && it.Class != GitState && !oldName && !it.IsScratch()
}

// List picks the lines that stand for the given items, sorted by path. A directory that is added or
// deleted is left to the files in it, and caches are left out. With all set, nothing is folded.
func List(items []*Item, all bool) []Line {
	if all {
		return list(items, nil, func(*Item, int) bool { return false })
	}
	return ListWith(items, nil)
}

// ListWith is a folding List of items together with summaries, none of which MayUnfold. Of those it
// has only the lines that fold.
func ListWith(items []*Item, summaries []*Summary) []Line {
	return list(items, summaries, func(it *Item, existing int) bool {
		return it.IgnoredTree != "" && (it.Base == nil || existing > fewExisting)
	})
}

// list asks folds about each item, with the number of changes to existing files in its ignored tree.
func list(items []*Item, summaries []*Summary, folds func(it *Item, existing int) bool) []Line {
	items = slices.DeleteFunc(slices.Clone(items), func(it *Item) bool { return !it.IsListed() })
	existing := existingIn(summaries)
	spokenFor, spokenForIgnored := relpath.Set{}, relpath.Set{}
	for _, summary := range summaries {
		if summary.speaks {
			spokenFor.AddUpward(summary.Dir)
		}
		if summary.speaksIgnored {
			spokenForIgnored.AddUpward(summary.Dir)
		}
	}
	unfoldable := 0
	for _, it := range items {
		if it.IgnoredTree == "" {
			unfoldable++
		} else if it.Base != nil {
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

	lines, positions := make([]Line, 0, unfoldable), map[string]int{}
	lineOf := func(tree string) *Line {
		if _, started := positions[tree]; !started {
			positions[tree], lines = len(lines), append(lines, Line{Path: tree})
		}
		return &lines[positions[tree]]
	}
	for _, it := range items {
		dirComesOrGoes := it.IsDir() && (it.Kind == Added || it.Kind == Deleted)
		switch {
		case folds(it, existing[it.IgnoredTree]):
			line := lineOf(it.IgnoredTree)
			line.Folded = append(line.Folded, it)
		case dirComesOrGoes && (spokenFor[it.Path] || it.Class == Ignored && spokenForIgnored[it.Path]):
		default:
			lines = append(lines, Line{Item: it, Path: it.Path})
		}
	}
	for _, summary := range summaries {
		for _, tally := range summary.Trees {
			line := lineOf(tally.Tree)
			line.Tallies = append(line.Tallies, tally)
		}
	}
	SortLines(lines)
	return lines
}

// SortLines sorts by path. An item comes before a tree that has the same.
func SortLines(lines []Line) {
	slices.SortFunc(lines, func(a, b Line) int {
		switch {
		case a.Path != b.Path:
			return strings.Compare(a.Path, b.Path)
		case a.Folds() == b.Folds():
			return strings.Compare(a.realPath(), b.realPath())
		case a.Folds():
			return 1
		}
		return -1
	})
}

func (l Line) realPath() string {
	if l.Folds() {
		return ""
	}
	return l.Item.Real
}

// PathsOf returns the paths of the lines, each once.
func PathsOf(lines []Line) []string {
	paths := make([]string, len(lines))
	for i, line := range lines {
		paths[i] = line.Path
	}
	return slices.Compact(paths)
}
