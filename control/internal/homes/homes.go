// Package homes keeps what sessions have staged in a home.
//
// A home has a store of its own beside the project's, with a session of the same name for each that
// has asked for it. So its changes are in no digest, checkpoint, step or gate of the project, and a
// run that does not ask for the home has no way to them. Pairs ties together the two halves of a
// command that acts on both.
//
//	homes/HASH/dir    the path of the home
//	homes/HASH/store  its overlaystore
//	homes/pairs.json
//	homes/landing.json  during a commit to both
//	homes/following.json  during the renaming or removal of a session
package homes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/control/internal/workspace"
	"stagefs/overlaystore"
)

// Config is what a Keeper needs from its daemon.
type Config struct {
	Workspace workspace.Workspace
	Merger    overlaystore.Merger
	FailPoint func(name string) error
	Retention func() (overlaystore.Retention, error)
}

// Keeper has the homes of one workspace. There is more than one only if HOME has changed.
type Keeper struct {
	Pairs
	config    Config
	following sync.Mutex // held through each Follow

	mu    sync.Mutex // guards homes
	homes []*Home
}

// Home is one home, and the store of what is staged in it.
type Home struct {
	Dir string
	*overlaystore.Store
}

// Open opens the stores that exist, which ends their interrupted commits. The Keeper can be used
// despite an error: a home that has gone must not stand between people and their projects.
func Open(ctx context.Context, config Config) (*Keeper, error) {
	k := &Keeper{config: config}
	failure := k.load(k.stateDir())
	entries, _ := os.ReadDir(k.stateDir())
	for _, entry := range entries {
		dir, err := os.ReadFile(filepath.Join(k.stateDir(), entry.Name(), "dir"))
		if err != nil || k.stateDirOf(string(dir)) != filepath.Join(k.stateDir(), entry.Name()) {
			continue
		}
		if _, err = k.At(ctx, string(dir)); !errors.Is(err, os.ErrNotExist) {
			failure = errors.Join(failure, err)
		}
	}
	return k, failure
}

func (k *Keeper) stateDir() string { return filepath.Join(k.config.Workspace.StateDir, "homes") }

func (k *Keeper) stateDirOf(home string) string {
	return filepath.Join(k.stateDir(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(home))))
}

// Fenced returns the directories that a home's view leaves empty: the project is staged once, and
// stagefs's own files not at all.
func Fenced(w workspace.Workspace) []string { return append(w.PrivateDirs(), w.Root) }

// At returns the home at dir, whose store it makes if need be.
func (k *Keeper) At(ctx context.Context, dir string) (*Home, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if at := slices.IndexFunc(k.homes, func(home *Home) bool { return home.Dir == dir }); at >= 0 {
		return k.homes[at], nil
	}
	options := overlaystore.Options{
		Root: dir, Dir: filepath.Join(k.stateDirOf(dir), "store"), Git: rules{k.config.Merger, dir},
		FailPoint: k.config.FailPoint, Retention: k.config.Retention, Home: &overlaystore.HomeOptions{},
	}
	for _, fenced := range Fenced(k.config.Workspace) {
		if below, inside := Below(dir, fenced); inside {
			options.Home.Fenced = append(options.Home.Fenced, below)
		}
	}
	if name := filepath.Join(k.stateDirOf(dir), "dir"); !exists(name) {
		if err := writeDurably(name, []byte(dir)); err != nil {
			return nil, err
		}
	}
	store, err := overlaystore.Open(ctx, options)
	if err != nil {
		return nil, err
	}
	k.homes = append(k.homes, &Home{dir, store})
	return k.homes[len(k.homes)-1], nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Below returns an absolute path relative to dir, and whether it is dir or lies in it.
func Below(dir, path string) (string, bool) {
	below, err := filepath.Rel(dir, path)
	return below, err == nil && filepath.IsLocal(below)
}

// All returns the homes that have a store.
func (k *Keeper) All() []*Home {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Clone(k.homes)
}

// Of returns the home of a session; nil if none of its runs has asked for one.
func (k *Keeper) Of(name string) (*Staged, error) {
	for _, home := range k.All() {
		if session, err := home.Session(name); err == nil {
			return &Staged{Session: session, Home: home}, nil
		} else if !errors.Is(err, overlaystore.ErrNotFound) {
			return nil, err
		}
	}
	return nil, nil
}

// Remove drops all that a session has in a home. That must not be mounted.
func (k *Keeper) Remove(ctx context.Context, name string) error {
	for _, home := range k.All() {
		if err := home.Remove(ctx, name, true); err != nil && !errors.Is(err, overlaystore.ErrNotFound) {
			return err
		}
	}
	return k.forget(name)
}

// OtherHomeError refuses a run whose HOME is not the one in which its session has changes.
func OtherHomeError(staged *Staged, asked string) error {
	return control.NewError(control.Rejected,
		fmt.Sprintf("session %s has changes in the home %s, so it cannot stage %s as well; nothing was run",
			staged.Name(), control.Path(staged.Home.Dir).Display(), control.Path(asked).Display()),
		fmt.Sprintf("Drop them with `stagefs discard %q`, use another session, or add --home=read-only.", staged.Home.Dir))
}

// Close closes the stores.
func (k *Keeper) Close() (err error) {
	for _, home := range k.All() {
		err = errors.Join(err, home.Close())
	}
	return err
}
