package intent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

func (m *mover) draftIndex(gitDir string) string { return filepath.Join(gitDir, "index."+m.mark) }

// moveIndexes edits a copy of each index and renames it into place, while we hold index.lock. The
// new entries have no stat data, so the next git status reads their files once.
func (m *mover) moveIndexes(ctx context.Context, left *remainder) error {
	for _, worktree := range left.worktrees {
		if worktree.index == nil {
			continue
		}
		gitDir := worktree.repository.GitDir
		index, draft := filepath.Join(gitDir, "index"), m.draftIndex(gitDir)
		if err := copyIndex(index, draft); err != nil {
			return err
		}
		// Git 2.39 misorders a sparse index that gains an entry inside its last directory. The next
		// command that writes the index makes it sparse again.
		git := Durable(worktree.repository.Git()).WithEnv("GIT_INDEX_FILE=" + draft).WithConfig("index.sparse=false")
		if err := editIndex(ctx, git, worktree.index, left.format); err != nil {
			return err
		}
		if err := repo.Publish(draft, index); err != nil {
			return err
		}
	}
	return nil
}

// copyIndex keeps the time, by which git tells which cached stat data is too recent to trust.
func copyIndex(index, draft string) error {
	file, err := os.Open(index)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := repo.WriteFile(draft, file, info.Mode()); err != nil {
		return err
	}
	return os.Chtimes(draft, time.Time{}, info.ModTime())
}

func editIndex(ctx context.Context, git gitcmd.Git, changes []IndexChange, format repo.Format) error {
	var removals, additions []repo.Entry
	flagged := map[string][]string{}
	for _, change := range changes {
		path := string(change.Path)
		// A merged entry replaces whatever is there.
		if len(change.New) == 0 || change.New[0].Stage != 0 {
			removals = append(removals, format.Removal(path))
		}
		for _, entry := range change.New {
			additions = append(additions, repo.Entry{Path: path, Mode: entry.Mode, ID: entry.ID, Stage: entry.Stage})
			if entry.SkipWorktree {
				flagged["--skip-worktree"] = append(flagged["--skip-worktree"], path)
			}
			if entry.AssumeUnchanged {
				flagged["--assume-unchanged"] = append(flagged["--assume-unchanged"], path)
			}
		}
	}
	if err := repo.SetEntries(ctx, git, append(removals, additions...)); err != nil {
		return err
	}
	for flag, paths := range flagged {
		if err := git.Run(ctx, gitcmd.Join(paths, "\x00"), "update-index", flag, "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}
