// Package bundle lets a survey pass over the parts of a large session that have not changed.
//
// After a survey, the [Index] packs its items into bundles: a few hundred paths each, made of whole
// subtrees of one directory. A bundle keeps what later operations need to know of them: a
// plan.Summary, and the stored layer that checkpoints share. The next survey leaves it out, unless
// the operation needs its items. So a survey's layer is always the session's, less whole bundles.
//
// A bundle is dissolved when something changes in it, or in the ignore rules above it. What depends
// on paths elsewhere, such as a rename, a hard link or git's state, is never bundled, and neither are
// the directories above a bundle. The index lives in memory only.
package bundle

import (
	"slices"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/view"
)

// Bundle is some entries of one directory, each with all that lies below it.
type Bundle struct {
	*plan.Summary
	// Folds says that status needs only the summary: all is in ignored trees, and no commit takes it along.
	Folds bool

	// masks has the ignored files of which the view does not tell when the real ones become newer, or
	// cease to be. While masksKnown is set, newerMasks has those that are.
	masks, newerMasks []Mask
	masksKnown        bool
	// roots has the entries, and paths those and all below them, in the order of a survey.
	roots, paths []string
	hasIgnored   bool
	dissolved    bool
	// whole is the bundle in a checkpoint, and light in one that omits new ignored trees; nil until saved.
	whole, light *Piece
}

// Piece is a bundle's share of a checkpoint.
type Piece struct {
	// Hash is that of a stored layer; zero if that would be empty.
	Hash    bodies.Hash
	Summary *plan.Summary
	// Omitted has the ignored trees of which it leaves something out.
	Omitted []string
}

// Index is the bundles of one session. Its zero value has none.
type Index struct {
	// Sizes is DefaultSizes if it is zero.
	Sizes Sizes

	bundles []*Bundle // in the order of their first roots
	byRoot  map[string]*Bundle
	// unbundled has the other paths of the session's nodes and bases, provided that current is set.
	unbundled []string
	current   bool
	watches   maskWatch
}

// Choice picks, among all bundles, those that a survey leaves out.
type Choice func(all []*Bundle) (leftOut []*Bundle)

// Extent is what a survey takes from the view, besides what has changed.
type Extent struct {
	// Whole says that it takes all, and Paths is then empty.
	Whole   bool
	Paths   []string
	LeftOut []*Bundle
}

// Begin starts a survey. It dissolves the bundles that the changes affect, or that have something at
// or below a path whose ignore rules are stale. choose may be nil, to leave out none. Unless Finish
// follows, the next survey is of the whole session.
func (x *Index) Begin(changes view.Changes, stale []string, choose Choice) Extent {
	if !x.current || changes.Unknown {
		x.Clear()
	}
	x.current = false
	trees := relpath.Set{}
	for _, path := range stale {
		trees[path] = true
		x.dissolveAt(path)
	}
	for path := range changes.Trees {
		trees[path] = true
		x.dissolveAt(path)
	}
	for _, path := range changes.Paths {
		x.dissolveAt(path)
	}
	for _, b := range x.bundles {
		// Whether an ignored file is part of a new tree, or masks a real one, depends on the directories above it.
		b.dissolved = b.dissolved || trees.Covers(b.Dir) || b.hasIgnored && changes.NewOrigins.Covers(b.Dir)
	}
	x.dropDissolved()

	var extent Extent
	if choose != nil {
		extent.LeftOut = choose(slices.Clone(x.bundles))
	}
	if len(extent.LeftOut) == 0 {
		return Extent{Whole: true}
	}
	leftOut := make(map[*Bundle]bool, len(extent.LeftOut))
	for _, b := range extent.LeftOut {
		leftOut[b] = true
	}
	extent.Paths = x.unbundled
	for _, b := range x.bundles {
		if !leftOut[b] {
			extent.Paths = append(extent.Paths, b.paths...)
		}
	}
	return extent
}

// Clear dissolves all bundles, and gives back their watches.
func (x *Index) Clear() {
	x.watches.release()
	*x = Index{Sizes: x.Sizes}
}

// Empty reports whether there are no bundles.
func (x *Index) Empty() bool { return len(x.bundles) == 0 }

// at returns the bundle that has a path, or would have it; nil if there is none.
func (x *Index) at(path string) *Bundle {
	if x.Empty() {
		return nil
	}
	for above := range relpath.Upward(path) {
		if b := x.byRoot[above]; b != nil {
			return b
		}
	}
	return nil
}

func (x *Index) dissolveAt(path string) {
	if b := x.at(path); b != nil {
		b.dissolved = true
	}
}

func (x *Index) dropDissolved() {
	x.bundles = slices.DeleteFunc(x.bundles, func(b *Bundle) bool {
		if b.dissolved {
			x.unbundled = append(x.unbundled, b.paths...)
			for _, root := range b.roots {
				delete(x.byRoot, root)
			}
		}
		return b.dissolved
	})
}

// Summaries returns those of the bundles.
func Summaries(bundles []*Bundle) []*plan.Summary {
	summaries := make([]*plan.Summary, len(bundles))
	for i, b := range bundles {
		summaries[i] = b.Summary
	}
	return summaries
}

// HasIgnored reports whether some bundle has an ignored item.
func (x *Index) HasIgnored() bool {
	return slices.ContainsFunc(x.bundles, func(b *Bundle) bool { return b.hasIgnored })
}
