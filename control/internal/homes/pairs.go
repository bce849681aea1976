package homes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"stagefs/overlaystore"
)

// Pairs notes which entries of a project's history and of its home's came from one command.
type Pairs struct {
	mu    sync.Mutex // held through each such command; guards the rest
	path  string
	noted struct {
		Pairs []pair
		// Landing has the last entries before a commit to both, for as long as that is under way.
		Landing *pair
	}
}

type pair struct {
	Session       string
	Project, Home uint64
}

// maxPairs is far more than anybody takes back, one undo after another.
const maxPairs = 1000

func (p *Pairs) load(path string) error {
	p.path = path
	data, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, &p.noted)
}

func (p *Pairs) save() error {
	data, err := json.Marshal(p.noted)
	if err != nil {
		return err
	}
	return writeDurably(p.path, data)
}

func writeDurably(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.Create(path + ".new")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (p *Pairs) forget(session string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.noted.Pairs)
	if p.noted.Pairs = slices.DeleteFunc(p.noted.Pairs, func(noted pair) bool { return noted.Session == session }); len(p.noted.Pairs) == before {
		return nil
	}
	return p.save()
}

// lastOperation returns what undo would take back; its ID is 0 if there is nothing.
func lastOperation(session *overlaystore.Session) overlaystore.HistoryEntry {
	for _, entry := range session.Log() {
		if entry.Kind != "checkpoint" {
			return entry
		}
	}
	return overlaystore.HistoryEntry{}
}

func lastOf(project *overlaystore.Session, home *Staged) pair {
	return pair{project.Name(), lastOperation(project).ID, lastOperation(home.Session).ID}
}

// noteIfBoth pairs the last entries, if both are new, and reports whether there is something to save.
func (p *Pairs) noteIfBoth(before, after pair) bool {
	both := after.Project > before.Project && after.Home > before.Home
	if both {
		p.noted.Pairs = append(p.noted.Pairs[max(0, len(p.noted.Pairs)-maxPairs):], after)
	}
	return both
}

// Together runs a command that changes both sessions and no real file, so that one undo takes it back.
func (p *Pairs) Together(project *overlaystore.Session, home *Staged, command func() error) error {
	before := lastOf(project, home)
	err := command()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.noteIfBoth(before, lastOf(project, home)) {
		_ = p.save() // on a full disk a discard must still work; it then takes two undos
	}
	return err
}

// CommitBoth commits to the project and then to the home. If the second fails, or the process dies
// before it has landed, the first is undone. The project's half calls begin when it is about to write.
func (p *Pairs) CommitBoth(ctx context.Context, project *overlaystore.Session, home *Staged, inProject func(begin func() error) error, inHome func() error) error {
	var before *pair
	err := inProject(func() error {
		if before == nil {
			p.mu.Lock()
		}
		before = new(lastOf(project, home))
		p.noted.Landing = before
		return p.save()
	})
	if before == nil {
		return err
	}
	defer p.mu.Unlock()
	if err != nil {
		p.noted.Landing = nil
		_ = p.save() // what is left there names no commit
		return err
	}
	if err = inHome(); err == nil {
		p.noteIfBoth(*before, lastOf(project, home))
		p.noted.Landing = nil
		return p.save()
	}
	_, undoing := p.settle(context.WithoutCancel(ctx), project, home)
	return errors.Join(undoing, err)
}

// settle ends the commit that Landing notes: it stands if both halves do.
func (p *Pairs) settle(ctx context.Context, project *overlaystore.Session, home *Staged) (takenBack bool, err error) {
	before, after := *p.noted.Landing, lastOf(project, home)
	if !p.noteIfBoth(before, after) && after.Project > before.Project && lastOperation(project).Kind == "commit" {
		if _, err = project.Undo(ctx); err != nil {
			err = fmt.Errorf("a commit has landed in the project but not in the home, and cannot be taken back: %w", err)
		}
		takenBack = err == nil
	}
	p.noted.Landing = nil
	return takenBack, errors.Join(err, p.save())
}

// Recover ends a commit to both that the last daemon left half done. It returns what the owner must know.
func (k *Keeper) Recover(ctx context.Context, store *overlaystore.Store) (notice string) {
	k.Pairs.mu.Lock()
	defer k.Pairs.mu.Unlock()
	if k.noted.Landing == nil {
		return ""
	}
	project, err := store.Session(k.noted.Landing.Session)
	home, _ := k.Of(k.noted.Landing.Session)
	if err != nil || home == nil {
		k.noted.Landing = nil
		_ = k.save() // the next daemon finds no such session either
		return ""
	}
	switch takenBack, err := k.settle(ctx, project, home); {
	case err != nil:
		return err.Error()
	case takenBack:
		return "An interrupted commit had not reached the home, and was taken back."
	}
	return ""
}

// ToUndo says where the last command of a session has acted.
func (p *Pairs) ToUndo(project *overlaystore.Session, home *Staged) (inProject, inHome bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.noted.Pairs, lastOf(project, home)) {
		return true, true
	}
	when := func(session *overlaystore.Session) time.Time { return lastOperation(session).Time }
	inHome = when(home.Session).After(when(project))
	return !inHome, inHome
}
