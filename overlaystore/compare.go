package overlaystore

import (
	"context"
	"slices"
)

// Comparison is the two sides of one change.
type Comparison struct {
	Path string
	// Version is the change's Change.Version.
	Version string
	// Old and New are nil where there is no regular file or link. A rename's Old is from its old name.
	Old, New *Version
	// Divisible says that a Choice of it may have a Part.
	Divisible bool
}

// Compare returns the changes at exactly these paths, and leaves out a path that has none.
func (s *Session) Compare(ctx context.Context, paths []string) (comparisons []Comparison, err error) {
	if err := checkPaths(paths); err != nil {
		return nil, err
	}
	named := scopeOf(paths).named
	err = s.operate(func() error {
		seals := func(sv *survey, it *item) bool { return listed(sv, it) || it.class == ignored && named[it.Path] }
		sv, err := s.consistentSurvey(ctx, seals)
		if err != nil {
			return err
		}
		index, linked := indexOf(list(sv.items, false)), sv.linked()
		for _, path := range paths {
			members := sv.members(index, path)
			if members == nil {
				continue
			}
			comparison := Comparison{Path: path, Version: changeVersion(members)}
			if it := sv.byPath[path]; slices.Contains(members, it) && it.lost == "" {
				comparison.Old, comparison.New = sv.sides(it)
				comparison.Divisible = len(members) == 1 && it.divisible(linked)
			}
			comparisons = append(comparisons, comparison)
		}
		return nil
	})
	return comparisons, err
}

func (sv *survey) sides(it *item) (before, after *Version) {
	store, from := sv.session.store, it.Real
	if it.kind == Renamed {
		from = it.Node.Origin
	}
	if old := it.replaced(); old != nil {
		before = store.baseVersion(from, old, it.Node)
	}
	if it.Node != nil {
		after = store.versionOf(it.Node.Meta, it.Node.Body, it.Node.Size)
	}
	return before, after
}
