package homes

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"stagefs/overlaystore"
)

// followingName holds a Move from before the project makes it until the home has made it too.
const followingName = "following.json"

// Move is the renaming of a session or, with no To, its removal.
type Move struct{ From, To string }

// Follow makes a move in the project and then in the home, which must not be mounted. If the process
// dies in between, CatchUp ends it: the home's changes would else pass to the next session of that name.
func (k *Keeper) Follow(ctx context.Context, move Move, inProject func() error) error {
	if staged, err := k.Of(move.From); staged == nil && err == nil {
		return inProject()
	}
	k.following.Lock()
	defer k.following.Unlock()
	data, _ := json.Marshal(move) // which cannot fail
	// A removal must work on a full disk.
	if err := writeDurably(filepath.Join(k.dir, followingName), data); err != nil && move.To != "" {
		return err
	}
	defer k.dropNote(followingName)
	if err := inProject(); err != nil {
		return err
	}
	if k.config.FailPoint != nil {
		if err := k.config.FailPoint("home-follows"); err != nil {
			return err
		}
	}
	return k.moveInHome(context.WithoutCancel(ctx), move)
}

// CatchUp ends a move that the last daemon made in the project only.
func (k *Keeper) CatchUp(ctx context.Context, store *overlaystore.Store) error {
	data, err := os.ReadFile(filepath.Join(k.dir, followingName))
	if err != nil {
		return nil
	}
	defer k.dropNote(followingName)
	var move Move
	if err := json.Unmarshal(data, &move); err != nil {
		return err
	}
	if _, err := store.Session(move.From); !errors.Is(err, overlaystore.ErrNotFound) {
		return nil
	}
	return k.moveInHome(ctx, move)
}

func (k *Keeper) moveInHome(ctx context.Context, move Move) error {
	if move.To == "" {
		return k.Remove(ctx, move.From)
	}
	staged, err := k.Of(move.From)
	if staged == nil {
		return err
	}
	if err := staged.Rename(ctx, move.To); err != nil {
		return err
	}
	return k.renamePairs(move.From, move.To)
}
