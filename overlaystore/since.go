package overlaystore

import (
	"context"
	"slices"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// DiffSince is Diff for the view at a checkpoint against the view now. A checkpoint holds changes,
// not the tree, so it covers the paths that were changed then or are now. Both sides may be equal.
func (s *Session) DiffSince(ctx context.Context, idOrName string, selection Selection) (diffs []FileDiff, err error) {
	if err := checkPaths(selection.Paths); err != nil {
		return nil, err
	}
	sc := plan.ScopeOf(selection.Paths)
	err = s.operate(ctx, func() error {
		checkpoint, then, err := s.openCheckpoint(idOrName)
		if err != nil {
			return err
		}
		if err := then.classify(ctx); err != nil {
			return err
		}
		omitted := plan.ScopeOf(checkpoint.Omitted).Named
		asked := func(sv *survey, it *plan.Item) bool {
			return it.Class != plan.Ignored || sc.Asks(it, selection.Ignored) && (!omitted[it.IgnoredTree] || !sv.Loose(it))
		}
		now, err := s.consistentSurvey(ctx, func(sv *survey, it *plan.Item) bool {
			return listed(sv, it) || it.Class == plan.Ignored && asked(sv, it)
		})
		if err != nil {
			return err
		}
		if err := now.checkKnown(selection.Paths, then); err != nil {
			return err
		}
		earlier, later := fileDiffs{}, fileDiffs{}
		for sv, files := range map[*survey]fileDiffs{then: earlier, now: later} {
			for _, it := range sv.Items {
				if it.Class == plan.GitState || !asked(sv, it) {
					continue
				}
				if err := sv.addDiffs(ctx, files, it, selection.Ignored); err != nil {
					return err
				}
			}
		}
		then.holdBodies(ctx)
		now.holdBodies(ctx)
		same := sameInBoth(then, now)
		diffs = slices.DeleteFunc(s.between(earlier, later).sorted(), func(diff FileDiff) bool {
			return same[diff.Path] || !sc.Whole && !sc.Named.Covers(diff.Path)
		})
		return nil
	})
	return diffs, err
}

// between compares the results of two sets of changes to one tree.
func (s *Session) between(earlier, later fileDiffs) fileDiffs {
	files := fileDiffs{}
	for path, diff := range later {
		if then, changed := earlier[path]; changed {
			diff.Old = then.New
		}
		files.add(path, diff.Old, diff.New)
	}
	for path, then := range earlier {
		if _, changed := later[path]; !changed {
			files.add(path, then.New, s.realVersion(path))
		}
	}
	return files
}

// sameInBoth returns the files that are known to be equal without reading them.
func sameInBoth(then, now *survey) relpath.Set {
	same := relpath.Set{}
	for path, it := range now.ByPath {
		if old := then.ByPath[path]; old != nil && old.Node != nil && it.Node != nil && !it.Node.IsDir() {
			same[path] = old.Node.Mode == it.Node.Mode && old.Node.SameContent(it.Node)
		}
	}
	return same
}
