package transaction

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// Swap carries out the steps, durably. After an error the caller must roll back.
func (t *Transaction) Swap() error {
	for _, step := range t.Steps {
		if err := t.FailPoint("swap"); err != nil {
			return failedAt(step.Path, err)
		}
		aside, err := t.swap(step)
		if realtree.Absent(err) || errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTEMPTY) {
			err = ErrChanged
		}
		if errors.Is(err, unix.EXDEV) && slices.ContainsFunc(t.Steps, (*Step).movesDir) {
			err = ErrUnmovable
		}
		if err == nil {
			err = t.FailPoint("verify")
		}
		if err != nil {
			return failedAt(step.Path, err)
		}
		if step.Displaced != nil {
			if below, err := t.compare(aside, step.Displaced, true); err != nil {
				return failedAt(relpath.Join(step.Path, below), err)
			}
		}
	}
	return t.sync(t.touchedDirs())
}

func (j *Journal) touchedDirs() relpath.Set {
	dirs := relpath.Set{}
	for _, step := range j.Steps {
		for _, path := range []string{step.Path, step.In, step.Aside} {
			if path != "" {
				dirs[relpath.Dir(path)] = true
			}
		}
	}
	return dirs
}

// swap does one step, and returns where the displaced file went.
func (t *Transaction) swap(step *Step) (aside string, err error) {
	rename := func(takesDir bool, attempt func() error) error {
		if takesDir && t.FailPoint("rename-directory") != nil {
			return unix.EXDEV // the failure point stands for a filesystem that refuses
		}
		return attempt()
	}
	if step.Built != nil && step.Aside != "" {
		if err = unix.EINVAL; t.FailPoint("exchange") == nil {
			err = rename(step.displacesDir(), func() error { return t.rename(step.In, step.Path, unix.RENAME_EXCHANGE) })
		}
		if !unsupported(err) && !errors.Is(err, unix.EXDEV) {
			step.waiting = err != nil
			return step.In, err
		}
	}
	if step.Aside != "" {
		err := rename(step.displacesDir() || step.Displaced == nil, func() error { return t.move(step.Path, step.Aside) })
		if errors.Is(err, unix.EXDEV) && step.displacesDir() {
			err = t.setAsideByFile(step)
		}
		if err != nil {
			return "", err
		}
		step.waiting = false
		if err := t.FailPoint("aside"); err != nil {
			return "", err
		}
	}
	if step.In != "" {
		return step.Aside, rename(step.Moves, func() error { return t.move(step.In, step.Path) })
	}
	return step.Aside, nil
}

func unsupported(err error) bool {
	return errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EOPNOTSUPP)
}

func (s *Site) rename(from, to string, flags uint) error {
	return s.Real.At(from, func(fromDir int, oldName string) error {
		return s.Real.At(to, func(toDir int, newName string) error {
			return unix.Renameat2(fromDir, oldName, toDir, newName, flags)
		})
	})
}

// move renames without replacing. Where the filesystem cannot promise that, it looks first.
func (s *Site) move(from, to string) error {
	err := s.rename(from, to, unix.RENAME_NOREPLACE)
	if !unsupported(err) {
		return err
	}
	stat, err := s.Real.Lstat(to)
	if err != nil {
		return err
	}
	if stat.Exists() {
		return unix.EEXIST
	}
	return s.rename(from, to, 0)
}

// compare checks that all there is at path is among the items. If not, it says where below path.
func (s *Site) compare(path string, items []Item, reread bool) (below string, err error) {
	expected := byPath(items)
	err = s.Real.Walk(path, func(found string, stat realtree.Stat) error {
		below, _ = relpath.Below(path, found)
		if item, known := expected[below]; !known || !s.matches(found, stat, item, reread) {
			return ErrChanged
		}
		return nil
	})
	return below, err
}

func byPath(items []Item) map[string]Item {
	indexed := make(map[string]Item, len(items))
	for _, item := range items {
		indexed[item.Path] = item
	}
	return indexed
}
