package transaction

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// RollBack takes back whatever was done of a transaction, and overwrites nothing that was edited since.
// It can be interrupted and called again.
func (s *Site) RollBack(j *Journal) error {
	if j.Phase == Swapping {
		for _, step := range slices.Backward(j.Steps) {
			if err := s.FailPoint("roll-back"); err != nil {
				return err
			}
			if err := s.takeBack(j, step); err != nil {
				return failedAt(step.Path, err)
			}
			if err := s.closeDirs(step); err != nil {
				return failedAt(step.Path, err)
			}
		}
	}
	for _, step := range j.Steps {
		if step.In != "" && !step.Moves {
			if err := s.removeAll(step.In); err != nil {
				return failedAt(step.In, err)
			}
		}
	}
	for _, opened := range slices.Backward(j.Opened) {
		if stat, _ := s.Real.Lstat(opened.Path); stat.Mode == opened.During && opened.During != opened.Before {
			if err := s.chmod(opened.Path, opened.Before); err != nil {
				return failedAt(opened.Path, err)
			}
		}
	}
	return s.sync(j.touchedDirs())
}

// brings reports whether a file is the one that the step puts in place. On overlayfs a directory and a
// file can have the same inode number.
func (step *Step) brings(stat realtree.Stat) bool {
	bringsDir := step.Moves || step.Built != nil && step.Built[0].isDir()
	return stat.Exists() && stat.Ino == step.Ino && stat.IsDir() == bringsDir
}

// displacedAt returns where a step has put what it displaced; "" if it has not, or no longer.
func (s *Site) displacedAt(step *Step) (string, error) {
	if step.Aside == "" {
		return "", nil
	}
	if stat, err := s.Real.Lstat(step.Aside); err != nil || stat.Exists() {
		return step.Aside, err
	}
	if step.Built != nil {
		if stat, err := s.Real.Lstat(step.In); err != nil || stat.Exists() && !step.brings(stat) {
			return step.In, err
		}
	}
	return "", nil
}

func (s *Site) takeBack(j *Journal, step *Step) error {
	aside, err := s.displacedAt(step)
	if err != nil {
		return err
	}
	stat, err := s.Real.Lstat(step.Path)
	if err != nil {
		return err
	}
	if step.In != "" && step.brings(stat) {
		var edited error
		if step.Built != nil {
			_, edited = s.compare(step.Path, step.Built, false)
		}
		switch {
		case edited != nil:
			s.Notify(fmt.Sprintf("%q was edited while a commit was unfinished, so that edit was left in place.", step.Path))
			err = s.removeUnedited(step)
		case aside == step.In:
			return s.exchangeBack(j, step)
		default:
			err = s.move(step.Path, step.In)
		}
		if err != nil {
			return err
		}
	}
	if aside == "" {
		return s.rebuild(step)
	}
	if whole, err := s.moveInto(aside, step.Path); whole || err != nil {
		return err
	}
	return s.rescue(j, aside, step.Path)
}

// missing returns the part of what a step displaced that is not at its path, with the directories.
func (s *Site) missing(step *Step) (items []Item, err error) {
	anyMissing := false
	for _, item := range step.Displaced {
		stat, err := s.Real.Lstat(relpath.Join(step.Path, item.Path))
		if err != nil || item.isDir() && stat.Exists() && !stat.IsDir() {
			return nil, err // the owner has put something else there
		}
		if !stat.Exists() || item.isDir() {
			items, anyMissing = append(items, item), anyMissing || !stat.Exists()
		}
	}
	if !anyMissing {
		return nil, nil
	}
	return items, nil
}

// rebuild makes what a step displaced again from the bodies, as far as it has gone: after a crash
// the temporary names look like junk, and git clean removes them.
func (s *Site) rebuild(step *Step) error {
	parent, err := s.Real.Lstat(relpath.Dir(step.Path))
	if err != nil || step.Displaced == nil || step.waiting || parent.Ino != step.Parent {
		return err
	}
	// Under the name that the next attempt clears away, so that a crash leaves no half of a file.
	draft := step.Aside + "0000000"
	if err := s.removeAll(draft); err != nil {
		return err
	}
	missing, err := s.missing(step)
	if missing == nil {
		return err
	}
	unsynced := relpath.Set{}
	for _, item := range missing {
		path := relpath.Join(draft, item.Path)
		record := &layer.Record{
			Meta: layer.Meta{Mode: item.Mode, UID: parent.UID, GID: parent.GID, Target: item.Target},
			Body: item.Hash, Size: item.Size, Atime: item.Mtime, Mtime: item.Mtime,
		}
		if _, err := s.make(context.Background(), path, record, ""); err != nil {
			return err
		}
		if record.IsRegular() || record.IsDir() {
			unsynced[path] = true
		}
	}
	if err := s.sync(unsynced); err != nil {
		return err
	}
	s.Notify(fmt.Sprintf("%q had gone while a commit was unfinished, and was made again from the store.", step.Path))
	if _, err := s.moveInto(draft, step.Path); err != nil {
		return err
	}
	return s.removeAll(draft)
}

// exchangeBack undoes an exchange, and makes sure that it did not catch a file saved just then.
func (s *Site) exchangeBack(j *Journal, step *Step) error {
	if err := s.rename(step.In, step.Path, unix.RENAME_EXCHANGE); err != nil {
		return err
	}
	if _, err := s.compare(step.In, step.Built, false); err != nil {
		return s.rescue(j, step.In, step.Path)
	}
	return nil
}

// removeUnedited takes out of a tree that was put in place all that is still as it was built.
func (s *Site) removeUnedited(step *Step) error {
	for _, item := range slices.Backward(step.Built) {
		path := relpath.Join(step.Path, item.Path)
		stat, err := s.Real.Lstat(path)
		if err == nil && stat.Exists() && s.matches(path, stat, item, false) {
			err = s.unlink(path, stat)
		}
		if err != nil && !errors.Is(err, unix.ENOTEMPTY) {
			return err
		}
	}
	return nil
}

// Finish deletes what a transaction that stands has set aside, and sets the directories' attributes.
// It can be interrupted and called again.
func (s *Site) Finish(j *Journal) error {
	var failures error
	for _, step := range j.Steps {
		if step.Displaced == nil {
			continue
		}
		if err := s.FailPoint("clean-up"); err != nil {
			return err
		}
		failures = errors.Join(failures, failedAt(step.Path, s.dispose(j, step)))
	}
	dirs := j.touchedDirs()
	for _, dir := range slices.Backward(j.Closed) {
		err := s.withDir(dir.Path, func(name string) error { return setMeta(name, dir.From, dir.To) })
		if dirs[dir.Path] = true; !realtree.Absent(err) {
			failures = errors.Join(failures, failedAt(dir.Path, err))
		}
	}
	return errors.Join(failures, s.sync(dirs))
}

func (s *Site) dispose(j *Journal, step *Step) error {
	aside, err := s.displacedAt(step)
	if err != nil || aside == "" {
		return err
	}
	// A program that had the old file open may have written to it since it was checked.
	if _, err := s.compare(aside, step.Displaced, false); err != nil || s.removeAll(aside) != nil {
		return s.rescue(j, aside, step.Path)
	}
	return nil
}

// rescue gets a file out of its temporary name, to where the owner can find it.
func (s *Site) rescue(j *Journal, temp, path string) error {
	var target string
	err := os.MkdirAll(s.RescueDir, 0o700)
	if err == nil {
		target, err = os.MkdirTemp(s.RescueDir, j.ID+"-")
	}
	_, name := relpath.Split(path)
	if err == nil {
		target = filepath.Join(target, name)
		err = s.Real.At(temp, func(dir int, name string) error { return unix.Renameat(dir, name, unix.AT_FDCWD, target) })
	}
	if err != nil {
		_ = os.Remove(filepath.Dir(target))
		dir, tempName := relpath.Split(temp)
		target = relpath.Join(dir, name[:min(len(name), 200)]+".stagefs-rescued-"+tempName[len(realtree.TempPrefix):])
		if err := s.move(temp, target); err != nil {
			return err
		}
	}
	s.Notify(fmt.Sprintf("Another version of %q was kept at %q.", path, target))
	return nil
}

func (s *Site) unlink(path string, stat realtree.Stat) error {
	return s.Real.At(path, func(dir int, name string) error {
		if stat.IsDir() {
			return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, name, 0)
	})
}

// removeAll deletes a tree under a temporary name, read-only directories included.
func (s *Site) removeAll(path string) error {
	var dirs []realtree.Entry
	err := s.Real.Walk(path, func(found string, stat realtree.Stat) error {
		if !stat.IsDir() {
			return s.unlink(found, stat)
		}
		if dirs = append(dirs, realtree.Entry{Name: found, Stat: stat}); stat.Mode&ownerAccess != ownerAccess {
			return s.chmod(found, stat.Mode|ownerAccess)
		}
		return nil
	})
	for i := len(dirs) - 1; err == nil && i >= 0; i-- {
		err = s.unlink(dirs[i].Name, dirs[i].Stat)
	}
	return err
}
