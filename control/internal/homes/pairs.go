package homes

import (
	"encoding/json"
	"errors"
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
	dir   string
	noted []pair
}

type pair struct {
	Session       string
	Project, Home uint64
}

const pairsName = "pairs.json"

// maxPairs is far more than anybody takes back, one undo after another.
const maxPairs = 1000

func (p *Pairs) load(dir string) error {
	p.dir = dir
	data, err := os.ReadFile(filepath.Join(dir, pairsName))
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
	return writeDurably(filepath.Join(p.dir, pairsName), data)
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
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

func (p *Pairs) forget(session string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := len(p.noted)
	if p.noted = slices.DeleteFunc(p.noted, func(noted pair) bool { return noted.Session == session }); len(p.noted) == before {
		return nil
	}
	return p.save()
}

func (p *Pairs) renamePairs(from, to string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.noted {
		if p.noted[i].Session == from {
			p.noted[i].Session = to
		}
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

// noteIfBoth pairs the last entries, if both are new.
func (p *Pairs) noteIfBoth(before, after pair) bool {
	both := after.Project > before.Project && after.Home > before.Home
	if both {
		p.noted = append(p.noted[max(0, len(p.noted)-maxPairs):], after)
		_ = p.save() // on a full disk the command must still work; after a restart it then takes two undos
	}
	return both
}

// Together runs a command that changes both sessions and no real file, so that one undo takes it back.
func (p *Pairs) Together(project *overlaystore.Session, home *Staged, command func() error) error {
	before := lastOf(project, home)
	err := command()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.noteIfBoth(before, lastOf(project, home))
	return err
}

// ToUndo says where the last command of a session has acted.
func (p *Pairs) ToUndo(project *overlaystore.Session, home *Staged) (inProject, inHome bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Contains(p.noted, lastOf(project, home)) {
		return true, true
	}
	when := func(session *overlaystore.Session) time.Time { return lastOperation(session).Time }
	inHome = when(home.Session).After(when(project))
	return !inHome, inHome
}
