package plan

import "stagefs/overlaystore/internal/relpath"

// Summary stands for items that a survey leaves out: some entries of one directory, each with all
// that lies below it. None of them is tied to an item elsewhere, as by a rename or a hard link.
type Summary struct {
	Dir string
	// Trees has what a listing folds, provided that their trees have many existing files.
	Trees []*Tally
	// Unfolded counts the other lines of a listing.
	Unfolded Counts
	// HasWork says that some item IsWork, and OldestWork when the first of those was changed.
	HasWork    bool
	OldestWork int64
	// SeenByGit has the real paths of the items for which that method is true.
	SeenByGit []string

	// These say what Dir has directly in it, which decides how a new directory is classified.
	hasIgnored, hasUnignored, hasScratch, hasUnscratched bool
	// These say that there are lines to speak for Dir in a listing.
	speaks, speaksIgnored bool
}

// Counts adds up the lines of a listing.
type Counts struct {
	// Changes leaves out the Ignored ones.
	Changes, Ignored int
	BytesPending     int64
}

func (c *Counts) add(other Counts) {
	c.Changes, c.Ignored, c.BytesPending = c.Changes+other.Changes, c.Ignored+other.Ignored, c.BytesPending+other.BytesPending
}

// Count adds up a listing, and the lines that its summaries stand for.
func Count(lines []Line, summaries []*Summary) (counts Counts) {
	for _, line := range lines {
		if line.Ignored() {
			counts.Ignored++
		} else {
			counts.Changes++
		}
		for _, it := range line.Members() {
			counts.BytesPending += it.PendingBytes()
		}
		for _, tally := range line.Tallies {
			counts.BytesPending += tally.BytesPending
		}
	}
	for _, summary := range summaries {
		counts.add(summary.Unfolded)
	}
	return counts
}

// Summarize describes classified items that lie below dir.
func Summarize(dir string, items []*Item) *Summary {
	s := &Summary{Dir: dir}
	var unfolded []Line
	for _, line := range list(items, nil, func(it *Item, _ int) bool { return it.IgnoredTree != "" }) {
		if line.Folds() {
			s.Trees = append(s.Trees, new(line.Tally()))
		} else {
			unfolded = append(unfolded, line)
		}
	}
	s.Unfolded = Count(unfolded, nil)
	for _, it := range items {
		if it.IsWork() {
			s.HasWork, s.OldestWork = true, Earlier(s.OldestWork, it.ChangedAt())
		}
		if it.SeenByGit() {
			s.SeenByGit = append(s.SeenByGit, it.Real)
		}
		isIgnored, isChange := it.Class == Ignored, it.Kind != ""
		if it.IsListed() {
			s.speaks, s.speaksIgnored = s.speaks || !isIgnored, s.speaksIgnored || isIgnored
		}
		if relpath.Dir(it.Path) == dir {
			s.hasIgnored, s.hasUnignored = s.hasIgnored || isChange && isIgnored, s.hasUnignored || isChange && !isIgnored
			s.hasScratch, s.hasUnscratched = s.hasScratch || it.scratchRoot != "", s.hasUnscratched || isChange && it.scratchRoot == ""
		}
	}
	return s
}

// dirsWhere returns the directories of the summaries that pass a test.
func dirsWhere(summaries []*Summary, test func(*Summary) bool) relpath.Set {
	dirs := relpath.Set{}
	for _, summary := range summaries {
		if test(summary) {
			dirs[summary.Dir] = true
		}
	}
	return dirs
}

// MayUnfold returns a test for those of the summaries that cannot stand in for their items in a listing,
// because they have some of the few existing files of an ignored tree, which are shown by name.
func MayUnfold(summaries []*Summary) func(*Summary) bool {
	existing := existingIn(summaries)
	return func(summary *Summary) bool {
		for _, tally := range summary.Trees {
			if tally.existing > 0 && existing[tally.Tree] <= fewExisting {
				return true
			}
		}
		return false
	}
}

// existingIn counts the changes to existing files in each ignored tree.
func existingIn(summaries []*Summary) map[string]int {
	existing := map[string]int{}
	for _, summary := range summaries {
		for _, tally := range summary.Trees {
			existing[tally.Tree] += tally.existing
		}
	}
	return existing
}

// Earlier returns the earlier of two times, of which 0 is none.
func Earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
