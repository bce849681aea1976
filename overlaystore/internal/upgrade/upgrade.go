// Package upgrade rewrites what a store of format 1 holds for format 2, in which large content has
// other names. It only adds bodies, and collects the changes to the manifest in a batch, so the store
// stays whole in format 1 until its caller applies that.
package upgrade

import (
	"context"
	"errors"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/transaction"
	"stagefs/overlaystore/internal/view"
)

// Upgrade is one upgrade of a store.
type Upgrade struct {
	// Batch has the changes so far.
	Batch manifest.Batch

	shared    *view.Shared
	failPoint func(name string) error
	// These map old names to new ones: of bodies, of real files that were only hashed, and of layers.
	renamed, hashed, layers map[bodies.Hash]bodies.Hash
}

// New returns an upgrade that has changed nothing.
func New(shared *view.Shared, failPoint func(name string) error) *Upgrade {
	return &Upgrade{
		shared: shared, failPoint: failPoint,
		renamed: map[bodies.Hash]bodies.Hash{}, hashed: map[bodies.Hash]bodies.Hash{}, layers: map[bodies.Hash]bodies.Hash{},
	}
}

func isLarge(hash bodies.Hash, size int64) bool { return hash.Known() && size > bodies.MaxWhole }

// body gives stored content its new name.
func (u *Upgrade) body(ctx context.Context, hash *bodies.Hash, size int64) (err error) {
	if !isLarge(*hash, size) {
		return nil
	}
	renamed, done := u.renamed[*hash]
	if !done {
		if renamed, err = u.shared.Bodies.Convert(ctx, *hash); err != nil {
			return err
		}
		u.renamed[*hash] = renamed
		err = u.failPoint("upgrade-body")
	}
	*hash = renamed
	return err
}

// base also renames content that was only hashed, if the store or the real tree still has it. If not,
// the hash becomes unknown, and the base is told by its identity alone.
func (u *Upgrade) base(ctx context.Context, path string, base *layer.Base) error {
	old := base.Hash
	if err := u.body(ctx, &base.Hash, base.Size); err != nil || base.Kept || base.Hash != old || !isLarge(old, base.Size) {
		return err
	}
	if base.Hash = u.hashed[old]; base.Hash.Known() {
		return nil
	}
	fd, stat, err := u.shared.Real.OpenRegular(path)
	if err != nil {
		return nil
	}
	defer realtree.Release(fd)
	if stat.Identity != base.Identity {
		if stat.Size != base.Size {
			return nil
		}
		if found, err := bodies.SumFormat1(fd); err != nil || found != old {
			return nil
		}
	}
	hash, err := bodies.Sum(ctx, fd, stat.Size)
	if after, _ := realtree.Fstat(fd); err == nil && after.Identity == stat.Identity {
		base.Hash, u.hashed[old] = hash, hash
	}
	return ctx.Err()
}

// Pending rewrites a session's changes. A session that is damaged is left as it is.
func (u *Upgrade) Pending(ctx context.Context, session uint64) error {
	var rewrites []func() error
	err := view.EachStored(u.shared.Manifest, session, func(key []byte, record *layer.Record) {
		if isLarge(record.Body, record.Size) {
			rewrites = append(rewrites, func() error {
				err := u.body(ctx, &record.Body, record.Size)
				u.Batch.Put(key, record.Append(nil))
				return err
			})
		}
	}, func(key []byte, path string, base *layer.Base) {
		if isLarge(base.Hash, base.Size) {
			rewrites = append(rewrites, func() error {
				err := u.base(ctx, path, base)
				u.Batch.Put(key, base.Append(nil))
				return err
			})
		}
	})
	if err != nil {
		return unlessDamage(err)
	}
	for _, rewrite := range rewrites {
		if err := rewrite(); err != nil {
			return err
		}
	}
	return nil
}

// Layer rewrites a layer of the history, and gives it its new name. One that is damaged keeps its own.
func (u *Upgrade) Layer(ctx context.Context, hash *bodies.Hash) error {
	if !hash.Known() {
		return nil
	}
	if _, done := u.layers[*hash]; !done {
		renamed, err := u.rewriteLayer(ctx, *hash)
		if err != nil {
			return unlessDamage(err)
		}
		u.layers[*hash] = renamed
	}
	*hash = u.layers[*hash]
	return nil
}

func (u *Upgrade) rewriteLayer(ctx context.Context, old bodies.Hash) (bodies.Hash, error) {
	data, err := u.shared.Bodies.ReadFormat1(old)
	if err != nil {
		return old, err
	}
	saved, err := layer.Decode(data)
	if err != nil {
		return old, err
	}
	// The names of a hard link share a record, which must be renamed once.
	done := map[*layer.Record]bool{}
	for _, record := range saved.Nodes {
		if !done[record] && err == nil {
			done[record], err = true, u.body(ctx, &record.Body, record.Size)
		}
	}
	for path, base := range saved.Bases {
		if err == nil {
			err = u.base(ctx, path, base)
		}
	}
	if err != nil {
		return old, err
	}
	return u.shared.Bodies.Put(saved.Encode())
}

// Journal rewrites the journal of a commit or undo that was interrupted.
func (u *Upgrade) Journal(ctx context.Context, journal *transaction.Journal) error {
	for _, step := range journal.Steps {
		for i := range step.Displaced {
			if err := u.body(ctx, &step.Displaced[i].Hash, step.Displaced[i].Size); err != nil {
				return err
			}
		}
	}
	return nil
}

// unlessDamage lets the upgrade pass over what could not be read before it either.
func unlessDamage(err error) error {
	_, inBody := errors.AsType[*bodies.DamageError](err)
	_, inManifest := errors.AsType[*manifest.DamageError](err)
	if inBody || inManifest || errors.Is(err, layer.ErrMalformed) {
		return nil
	}
	return err
}
