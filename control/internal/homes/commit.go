package homes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"stagefs/overlaystore"
)

// landingName holds the last entries before a commit to both, for as long as that is under way. It is a
// file of its own so that it can go on a full disk.
const landingName = "landing.json"

// CommitBoth commits to the project and then to the home. If the second fails, or the process dies
// before it has landed, the first is undone. The project's half calls begin when it is about to write.
func (p *Pairs) CommitBoth(ctx context.Context, project *overlaystore.Session, home *Staged, inProject func(begin func() error) error, inHome func() error) error {
	var before *pair
	err := inProject(func() error {
		if before == nil {
			p.mu.Lock()
		}
		before = new(lastOf(project, home))
		data, _ := json.Marshal(before) // which cannot fail
		return writeDurably(filepath.Join(p.dir, landingName), data)
	})
	if before == nil {
		return err
	}
	defer p.mu.Unlock()
	defer p.dropNote(landingName)
	if err != nil {
		return err
	}
	if err = inHome(); err != nil {
		return errors.Join(takeBack(context.WithoutCancel(ctx), project, *before), err)
	}
	p.noteIfBoth(*before, lastOf(project, home))
	return nil
}

func (p *Pairs) dropNote(name string) {
	if os.Remove(filepath.Join(p.dir, name)) == nil {
		_ = syncDir(p.dir) // a disk that fails here takes no further commit
	}
}

// commitsSince reports whether the project has had a commit since, and whether that is all.
func commitsSince(project *overlaystore.Session, before pair) (landed, alone bool) {
	since := slices.DeleteFunc(project.Log(), func(entry overlaystore.HistoryEntry) bool {
		return entry.Kind == "checkpoint" || entry.ID <= before.Project
	})
	return slices.ContainsFunc(since, func(entry overlaystore.HistoryEntry) bool { return entry.Kind == "commit" }), len(since) == 1
}

// takeBack undoes the project's half, if that has landed.
func takeBack(ctx context.Context, project *overlaystore.Session, before pair) (err error) {
	switch landed, alone := commitsSince(project, before); {
	case !landed:
		return nil
	case alone:
		_, err = project.Undo(ctx)
	default:
		err = errors.New("another command has acted on the session since")
	}
	if err != nil {
		return fmt.Errorf("a commit has landed in the project but not in the home, and cannot be taken back: %w", err)
	}
	return nil
}

// Recover ends a commit to both that the last daemon left half done. It returns what the owner must know.
func (k *Keeper) Recover(ctx context.Context, store *overlaystore.Store) (notice string) {
	k.Pairs.mu.Lock()
	defer k.Pairs.mu.Unlock()
	data, err := os.ReadFile(filepath.Join(k.dir, landingName))
	if err != nil {
		return ""
	}
	defer k.dropNote(landingName)
	var before pair
	_ = json.Unmarshal(data, &before) // then it names no session
	project, err := store.Session(before.Session)
	home, _ := k.Of(before.Session)
	if err != nil || home == nil {
		return ""
	}
	if landed, _ := commitsSince(project, before); !landed || k.noteIfBoth(before, lastOf(project, home)) {
		return ""
	}
	if err := takeBack(ctx, project, before); err != nil {
		return err.Error()
	}
	return "An interrupted commit had not reached the home, and was taken back."
}
