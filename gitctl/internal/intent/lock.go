package intent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

const (
	// indexPatience is how long an editor's background `git status` may keep us waiting.
	indexPatience = 3 * time.Second
	// refPatience is far longer than a living git holds the lock of a ref.
	refPatience = time.Second
)

// marker exists while git may hold locks on our behalf.
func (m *mover) marker() string { return filepath.Join(m.real.CommonDir, m.mark+".lock") }

// lock takes the index lock of each work tree in the plan. Git respects any file of that name; a
// symbolic link gets its content in the same step, so it can always be recognised as ours.
func (m *mover) lock(ctx context.Context) error {
	for _, worktree := range m.plan.Worktrees {
		if !repo.Disk(m.abs(worktree.GitDir)).Has("HEAD") {
			continue
		}
		var err error
		name := path.Join(string(worktree.GitDir), "index.lock")
		free := waitUntil(ctx, indexPatience, func() bool {
			err = os.Symlink(m.mark, m.abs(Bytes(name)))
			return !errors.Is(err, fs.ErrExist)
		})
		if !free {
			return &overlaystore.Error{
				Kind: overlaystore.ErrWrite, Message: "another git command is using the real repository",
				Failures: []overlaystore.Failure{{Path: name, Reason: "is held"}},
				Remedy:   "Let that command finish, or remove the lock if none is running, then try again.",
			}
		}
		if err != nil {
			return err
		}
	}
	return os.WriteFile(m.marker(), nil, 0o666)
}

// unlock removes every file that bears our mark.
func (m *mover) unlock() error {
	ours := []string{m.marker()}
	for _, worktree := range m.plan.Worktrees {
		gitDir := m.abs(worktree.GitDir)
		ours = append(ours, m.draftIndex(gitDir), m.draftIndex(gitDir)+".lock")
		lock := filepath.Join(gitDir, "index.lock")
		if target, _ := os.Readlink(lock); target == m.mark {
			ours = append(ours, lock)
		}
	}
	for _, file := range ours {
		// On a read-only file system, removing fails even where there is nothing to remove.
		if _, err := os.Lstat(file); err == nil {
			if err := os.Remove(file); err != nil {
				return err
			}
		}
	}
	return nil
}

// clearLeftovers removes the locks of a run that was killed. Those that git took for it bear no
// mark: they are the ones on our refs that came after the marker, and that nobody lets go of.
func (m *mover) clearLeftovers(ctx context.Context) error {
	marker, err := os.Lstat(m.marker())
	if err != nil {
		return m.unlock()
	}
	suspects := map[string]fs.FileInfo{}
	for _, lock := range m.locksOfGit() {
		if info, err := os.Lstat(lock); err == nil && !info.ModTime().Before(marker.ModTime()) {
			suspects[lock] = info
		}
	}
	waitUntil(ctx, refPatience, func() bool {
		for lock, first := range suspects {
			if now, err := os.Lstat(lock); err != nil || !os.SameFile(first, now) || !now.ModTime().Equal(first.ModTime()) {
				delete(suspects, lock)
			}
		}
		return len(suspects) == 0
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	for lock := range suspects {
		if err := os.Remove(lock); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return m.unlock()
}

func (m *mover) locksOfGit() []string {
	var locks []string
	add := func(dir string, names ...string) {
		for _, name := range names {
			locks = append(locks, filepath.Join(dir, name))
		}
	}
	add(m.real.CommonDir, "packed-refs.lock", "packed-refs.new", "config.lock", "HEAD.lock", "reftable/tables.list.lock")
	for _, move := range m.plan.Refs {
		add(m.real.CommonDir, string(move.Name)+".lock")
	}
	for _, worktree := range m.plan.Worktrees {
		add(m.abs(worktree.GitDir), "HEAD.lock", "reftable/tables.list.lock")
	}
	return locks
}

func waitUntil(ctx context.Context, patience time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for !holds() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}
