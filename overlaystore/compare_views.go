package overlaystore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// DiffTo returns the files in which another session's view may differ from this one's, sorted by
// path. Both sides may be equal. It looks only at paths that one of the two has changed, and never
// into a .git.
func (s *Session) DiffTo(ctx context.Context, other *Session, selection Selection) ([]FileDiff, error) {
	if err := checkPaths(selection.Paths); err != nil {
		return nil, err
	}
	sides := [2]comparedView{{session: s}, {session: other}}
	changed := relpath.Set{}
	for i := range sides {
		if err := sides[i].readChanges(ctx, selection.Ignored); err != nil {
			return nil, err
		}
		beyond, err := sides[i].session.pathsBeyondDiff(ctx, sides[1-i].session)
		if err != nil {
			return nil, err
		}
		for _, path := range slices.AppendSeq(beyond, maps.Keys(sides[i].files)) {
			changed[path] = true
			changed.AddAbove(path)
		}
	}
	for _, path := range selection.Paths {
		if !changed[path] && !sides[0].has(path) && !sides[1].has(path) {
			return nil, newError(ErrNotFound, "", "%q is in neither session", path)
		}
	}
	sc := plan.ScopeOf(selection.Paths)
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(changed)), func(path string) bool {
		return path == relpath.Top || relpath.InGit(path) || !sc.Whole && !sc.Named.Covers(path)
	})
	for i, side := range sides {
		// A session that lacks a root has that as it really is.
		for _, path := range paths {
			if _, _, has := RootOf(side.session.Roots(), path); relpath.Outside(path) && !has {
				side.files[path] = sides[1-i].session.realVersion(path)
			}
		}
		if err := side.readTheRest(ctx, paths, selection.Ignored); err != nil {
			return nil, err
		}
	}
	diffs := fileDiffs{}
	for _, path := range paths {
		diffs.add(path, sides[0].files[path], sides[1].files[path])
	}
	return diffs.sorted(), nil
}

// comparedView is one side of DiffTo.
type comparedView struct {
	session *Session
	// files has nil for a path that is known to hold no file or link.
	files map[string]*Version
}

func (v *comparedView) readChanges(ctx context.Context, withIgnored bool) error {
	diffs, err := v.session.Diff(ctx, Selection{Ignored: withIgnored})
	v.files = map[string]*Version{}
	for _, diff := range diffs {
		v.files[diff.Path] = diff.New
	}
	return err
}

func (v *comparedView) has(path string) bool {
	_, err := v.session.Tree().Lstat(path)
	return err == nil
}

// readTheRest adds the paths that only the other side has changed. The sides can have different
// rules, so each leaves out what its own ignore.
func (v *comparedView) readTheRest(ctx context.Context, paths []string, withIgnored bool) (err error) {
	var present []string
	for _, path := range paths {
		if _, known := v.files[path]; !known {
			if v.files[path], err = versionIn(v.session.Tree(), path); err != nil {
				return err
			}
		}
		if v.files[path] != nil && !withIgnored {
			present = append(present, path)
		}
	}
	ignored, err := v.session.ignoredAmong(ctx, present)
	for path := range ignored {
		v.files[path] = nil
	}
	return err
}

// versionIn returns the regular file or link at a path of a tree, or nil.
func versionIn(tree Tree, path string) (*Version, error) {
	info, err := tree.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || realtree.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	version := &Version{Mode: info.Mode(), Size: info.Size()}
	switch info.Mode().Type() {
	case 0:
		version.Open = func() (io.ReadCloser, error) { return tree.Open(path) }
	case fs.ModeSymlink:
		version.Open = func() (io.ReadCloser, error) {
			target, err := tree.Readlink(path)
			return io.NopCloser(strings.NewReader(target)), err
		}
	default:
		return nil, nil
	}
	return version, nil
}
