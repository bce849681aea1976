package transaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Some directories cannot be renamed: overlayfs answers EXDEV for those of a lower layer, and any
// filesystem does between mounts or subvolumes. Such a directory is set aside file by file, and is
// moved by building a copy and removing the original.

// ErrUnmovable is a swap that failed because a directory cannot be moved. Once it is rolled back, the
// changes can be planned again through [Site.MovesAsCopies].
var ErrUnmovable = fmt.Errorf("the filesystem cannot move this directory: %w", unix.EXDEV)

// displacesDir reports whether the step removes a real directory.
func (step *Step) displacesDir() bool { return step.Displaced != nil && step.Displaced[0].isDir() }

// movesDir reports whether the step parks a real directory, or brings one to its new place.
func (step *Step) movesDir() bool { return step.Moves || step.Aside != "" && step.Displaced == nil }

func (item Item) isDir() bool { return item.Mode&unix.S_IFMT == unix.S_IFDIR }

// setAsideByFile does what renaming the step's directory to Aside would. The directories stay until
// all files have left, so that a crash leaves every file under exactly one of the two names.
func (s *Site) setAsideByFile(step *Step) error {
	var dirs []string
	for _, item := range step.Displaced {
		from, to := relpath.Join(step.Path, item.Path), relpath.Join(step.Aside, item.Path)
		err := s.FailPoint("by-file")
		switch {
		case err != nil:
		case item.isDir():
			dirs, err = append(dirs, from), s.openAndCopyDir(from, to)
		default:
			err = s.move(from, to)
		}
		if err != nil {
			return err
		}
	}
	for _, dir := range slices.Backward(dirs) {
		if err := s.FailPoint("by-file"); err != nil {
			return err
		}
		if err := s.Real.At(dir, func(parent int, name string) error { return unix.Unlinkat(parent, name, unix.AT_REMOVEDIR) }); err != nil {
			return err
		}
	}
	return nil
}

// openAndCopyDir makes an empty directory with the attributes of another. Its owner can write to both.
func (s *Site) openAndCopyDir(from, to string) error {
	stat, err := s.Real.Lstat(from)
	if err != nil || !stat.IsDir() {
		return cmp.Or(err, ErrChanged)
	}
	original, err := layer.BaseOf(s.Real, from, stat)
	if err == nil {
		_, err = s.make(context.Background(), to, original.Record(), "")
	}
	if err == nil && stat.Mode&ownerAccess != ownerAccess {
		err = s.chmod(from, stat.Mode|ownerAccess)
	}
	return err
}

// moveInto is move for a directory that may still be there in part. It reports whether all went;
// a file whose name is taken stays.
func (s *Site) moveInto(from, to string) (whole bool, err error) {
	switch err := s.move(from, to); {
	case err == nil || realtree.Absent(err):
		return err == nil, nil
	case !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENOTEMPTY):
		return false, err
	}
	source, _ := s.Real.Lstat(from)
	if target, _ := s.Real.Lstat(to); !source.IsDir() || !target.IsDir() {
		return false, nil
	}
	entries, err := s.Real.List(from)
	if err != nil {
		return false, err
	}
	whole = true
	for _, entry := range entries {
		if err := s.FailPoint("roll-back"); err != nil {
			return false, err
		}
		moved, err := s.moveInto(relpath.Join(from, entry.Name), relpath.Join(to, entry.Name))
		if err != nil {
			return false, err
		}
		whole = whole && moved
	}
	if err := s.sync(relpath.Set{to: true}); err != nil || !whole {
		return false, err
	}
	return true, s.unlink(from, source)
}

// closeDirs takes back the access that was given to a step's read-only directories.
func (s *Site) closeDirs(step *Step) error {
	for _, item := range slices.Backward(step.Displaced) {
		if !item.isDir() || item.Mode&ownerAccess == ownerAccess {
			continue
		}
		path := relpath.Join(step.Path, item.Path)
		if stat, _ := s.Real.Lstat(path); stat.Mode == item.Mode|ownerAccess {
			if err := s.chmod(path, item.Mode); err != nil {
				return err
			}
		}
	}
	return nil
}

// MovesAsCopies returns changes with the same result that move no directory: what lies in a moved
// one is made anew at its new path, and removed from its old one. keep must store the content of a
// real file, and note its hash in the description.
func (s *Site) MovesAsCopies(ctx context.Context, changes []*Change, keep func(path string, file *layer.Base) error) ([]*Change, error) {
	moves := map[string]string{}
	for _, change := range changes {
		if change.moves() {
			moves[change.New.Origin] = change.Path
		}
	}
	copied := changesByPath{}
	var inPlace []*Change
	for _, change := range changes {
		if change.Source != nil && layer.Relocated(change.New.Origin, moves) == change.New.Origin {
			inPlace = append(inPlace, change) // a directory that only gets other attributes
			continue
		}
		if change.Old != nil {
			copied.at(change.Real).Old = change.Old
		}
		if change.New != nil {
			target := copied.at(change.Path)
			target.New, target.LinkTo = change.New, change.LinkTo
		}
	}
	linked := map[[2]uint64]*layer.Record{}
	for origin := range moves {
		err := s.Real.Walk(origin, func(path string, stat realtree.Stat) error {
			if path != origin && moves[path] != "" {
				return realtree.ErrSkip
			}
			source := copied.at(path)
			if source.Old != nil {
				return nil // it is removed or replaced anyway
			}
			file, err := layer.BaseOf(s.Real, path, stat)
			if err == nil && file.IsRegular() {
				err = keep(path, file)
			}
			if err != nil {
				return failedAt(path, err)
			}
			// The names of a hard link share a record, and so stay one file.
			inode := [2]uint64{stat.Dev, stat.Ino}
			if linked[inode] == nil || !stat.IsHardLinked() {
				linked[inode] = file.Record()
			}
			target := copied.at(layer.Relocated(path, moves))
			source.Old, target.New = file, cmp.Or(target.New, linked[inode])
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	all := slices.AppendSeq(inPlace, maps.Values(copied))
	slices.SortStableFunc(all, func(a, b *Change) int { return relpath.Compare(a.Path, b.Path) })
	return all, nil
}

// changesByPath holds changes whose path is the same before and after.
type changesByPath map[string]*Change

func (c changesByPath) at(path string) *Change {
	if c[path] == nil {
		c[path] = &Change{Path: path, Real: path}
	}
	return c[path]
}
