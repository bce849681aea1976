package overlaystore

import (
	"context"
	"slices"

	"stagefs/overlaystore/internal/plan"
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
	named := plan.ScopeOf(paths).Named
	err = s.operate(ctx, func() error {
		seals := func(sv *survey, it *plan.Item) bool {
			return listed(sv, it) || it.Class == plan.Ignored && named[it.Path]
		}
		sv, err := s.consistentSurvey(ctx, seals)
		if err != nil {
			return err
		}
		sv.holdBodies(ctx)
		index, linked := plan.IndexOf(plan.List(sv.Items, false)), sv.Linked()
		for _, path := range paths {
			members := sv.Members(index, path)
			if members == nil {
				continue
			}
			comparison := Comparison{Path: path, Version: plan.ChangeVersion(members)}
			if it := sv.ByPath[path]; slices.Contains(members, it) && it.Lost == "" {
				comparison.Old, comparison.New = sv.sides(it)
				comparison.Divisible = len(members) == 1 && it.Divisible(linked)
			}
			comparisons = append(comparisons, comparison)
		}
		if s.branch != nil {
			comparisons, err = sv.compareInBranch(ctx, paths, comparisons)
		}
		return err
	})
	return comparisons, err
}

func (sv *survey) sides(it *plan.Item) (before, after *Version) {
	store, from := sv.session.store, it.Real
	if it.Kind == Renamed {
		from = it.Node.Origin
	}
	if old := it.Replaced(); old != nil {
		before = sv.session.baseVersion(from, old, it.Node)
	}
	if it.Node != nil {
		after = store.versionOf(it.Node.Meta, it.Node.Body, it.Node.Size)
	}
	return before, after
}
