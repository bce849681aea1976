package bundle

import (
	"slices"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// All leaves out every bundle.
func All(all []*Bundle) []*Bundle { return all }

// Countable leaves out the bundles whose lines in a listing can be counted from their summaries.
func Countable(all []*Bundle) []*Bundle {
	mayUnfold := plan.MayUnfold(Summaries(all))
	return slices.DeleteFunc(all, func(b *Bundle) bool { return mayUnfold(b.Summary) })
}

// Folded leaves out the bundles of which a listing names no path but that of an ignored tree.
func Folded(all []*Bundle) []*Bundle {
	return slices.DeleteFunc(Countable(all), func(b *Bundle) bool { return !b.Folds })
}

// Outside leaves out the bundles that have nothing at or below the paths.
func (x *Index) Outside(paths relpath.Set) Choice {
	return func(all []*Bundle) []*Bundle {
		entered := map[*Bundle]bool{}
		for path := range paths {
			entered[x.at(path)] = true
		}
		return slices.DeleteFunc(all, func(b *Bundle) bool { return entered[b] || paths.Covers(b.Dir) })
	}
}
