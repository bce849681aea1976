package overlaystore

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Diff returns the files that the selected changes affect, sorted by path: base against view. A
// moved directory is expanded into its files. Of a real .git, only guarded changes are among them.
// Their versions can be opened until ctx ends.
func (s *Session) Diff(ctx context.Context, selection Selection) ([]FileDiff, error) {
	return s.diff(ctx, selection, false)
}

// DiffToCommit is Diff without what a commit would leave out: changes that the real tree has made
// too, and what git in the session has put back from before the owner's newer commits.
func (s *Session) DiffToCommit(ctx context.Context, selection Selection) ([]FileDiff, error) {
	return s.diff(ctx, selection, true)
}

func (s *Session) diff(ctx context.Context, selection Selection, toCommit bool) (diffs []FileDiff, err error) {
	if err := checkPaths(selection.Paths); err != nil {
		return nil, err
	}
	if s.branch != nil {
		return s.diffBranch(ctx, selection)
	}
	sc := plan.ScopeOf(selection.Paths)
	asked := func(it *plan.Item) bool { return it.Class != plan.Ignored || sc.Asks(it, selection.Ignored) }
	err = s.operate(ctx, func() error {
		sv, err := s.consistentSurvey(ctx, func(sv *survey, it *plan.Item) bool {
			return listed(sv, it) || it.Class == plan.Ignored && asked(it)
		})
		if err != nil {
			return err
		}
		if err := cmp.Or(sv.needGit("diff"), sv.checkKnown(selection.Paths)); err != nil {
			return err
		}
		selected := sv.ToCommit(Selection{Paths: selection.Paths, Ignored: selection.Ignored})
		var outcomes []*plan.Outcome
		if toCommit {
			if outcomes, err = sv.checker().Check(ctx, sv.Survey, selected); err != nil {
				return err
			}
		}
		files, merged := fileDiffs{}, sv.mergedWithNewerCommits(outcomes)
		for _, it := range plan.EffectsOf(outcomes).Active(sv.Items) {
			if outcome := merged[it]; outcome != nil {
				sv.addMergedDiff(ctx, files, outcome)
				continue
			}
			if (selected[it] || it.Class == plan.Guarded && sc.Covers(it)) && asked(it) {
				if err := sv.addDiffs(ctx, files, it, selection.Ignored); err != nil {
					return err
				}
			}
		}
		sv.holdBodies(ctx)
		diffs = files.sorted()
		return nil
	})
	return diffs, err
}

type fileDiffs map[string]FileDiff

func (f fileDiffs) add(path string, before, after *Version) {
	if before != nil || after != nil {
		f[path] = FileDiff{Path: path, Old: cmp.Or(before, f[path].Old), New: cmp.Or(after, f[path].New)}
	}
}

func (f fileDiffs) sorted() []FileDiff {
	return slices.SortedFunc(maps.Values(f), func(a, b FileDiff) int { return cmp.Compare(a.Path, b.Path) })
}

// mergedWithNewerCommits picks the files that newer real commits have changed, and that would land.
func (sv *survey) mergedWithNewerCommits(outcomes []*plan.Outcome) map[*plan.Item]*plan.Outcome {
	merged := map[*plan.Item]*plan.Outcome{}
	for _, o := range outcomes {
		_, newer := sv.git.Ancestors[o.Real]
		staysInPlace := o.Partner == nil && o.Path == o.Real
		if newer && staysInPlace && o.Conflict == "" && !o.IsDir() {
			merged[o.Item] = o
		}
	}
	return merged
}

// addMergedDiff shows such a file as the commit would change it. Against its base, it could seem to
// revert those commits.
func (sv *survey) addMergedDiff(ctx context.Context, files fileDiffs, o *plan.Outcome) {
	store := sv.session.store
	before := sv.session.realVersion(o.Real)
	files.add(o.Path, before, nil)
	switch {
	case o.Result == nil:
	case before != nil && o.Result.HasContentOf(o.Current):
		files.add(o.Path, nil, &Version{Mode: layer.FileMode(o.Result.Mode), Size: before.Size, Open: before.Open})
	default:
		context.AfterFunc(ctx, store.shared.Bodies.Hold(o.Result.Body))
		files.add(o.Path, nil, store.versionOf(o.Result.Meta, o.Result.Body, o.Result.Size))
	}
}

func (sv *survey) addDiffs(ctx context.Context, files fileDiffs, it *plan.Item, withIgnored bool) error {
	store := sv.session.store
	unchanged := it.Kind == "" && it.Path == it.Real
	gitsOwn := relpath.InGit(it.Path) && it.Class != plan.Plain && it.Class != plan.Guarded
	if unchanged || gitsOwn || it.Lost != "" {
		return nil
	}
	if old := it.Old(); old != nil {
		files.add(it.Real, sv.session.baseVersion(it.Real, old, it.Node), nil)
	}
	if it.Node != nil {
		files.add(it.Path, nil, store.versionOf(it.Node.Meta, it.Node.Body, it.Node.Size))
	}
	if !it.Moved() {
		return nil
	}
	moved, isIgnored := map[string]*Version{}, relpath.Set{}
	err := sv.session.view.Real.Walk(it.Node.Origin, func(path string, _ realtree.Stat) error {
		if path != it.Node.Origin && sv.Layer.Bases[path] != nil || relpath.InGit(path) {
			return realtree.ErrSkip
		}
		moved[path] = sv.session.realVersion(path)
		return nil
	})
	if err == nil && !withIgnored {
		isIgnored, err = sv.session.ignoredAmong(ctx, slices.Collect(maps.Keys(moved)))
	}
	for path, version := range moved {
		if !isIgnored[path] {
			below, _ := relpath.Below(it.Node.Origin, path)
			files.add(path, version, nil)
			// A new file of the session may have this name too; its item comes later, and wins.
			files.add(relpath.Join(it.Path, below), nil, version)
		}
	}
	return err
}

// versionOf describes sealed content; nil for what a patch cannot hold.
func (s *Store) versionOf(meta layer.Meta, body bodies.Hash, size int64) *Version {
	version := &Version{Mode: layer.FileMode(meta.Mode), Size: size}
	switch {
	case meta.IsRegular():
		version.Open = func() (io.ReadCloser, error) { return s.openBody(body, size) }
	case meta.IsSymlink():
		version.Open = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(meta.Target)), nil }
	default:
		return nil
	}
	return version
}

// baseVersion falls back on the real file as it is now where the base's content was not kept.
func (s *Session) baseVersion(path string, base *layer.Base, node *layer.Record) *Version {
	if !base.IsRegular() || base.Kept || node != nil && node.HasContentOf(base) {
		return s.store.versionOf(base.Meta, base.Hash, base.Size)
	}
	return s.realVersion(path)
}

func (s *Session) realVersion(path string) *Version {
	stat, _ := s.view.Real.Lstat(path)
	meta := layer.MetaOf(stat)
	if meta.IsSymlink() {
		meta.Target, _ = s.view.Real.Readlink(path)
	}
	version := s.store.versionOf(meta, bodies.Hash{}, stat.Size)
	if meta.IsRegular() {
		version.Open = func() (io.ReadCloser, error) { return openIn(s.view.Real, path) }
	}
	return version
}
