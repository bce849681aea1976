package overlaystore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/upgrade"
)

// migrate brings a store of format 1, whose catalog is loaded, to the present format. After an error
// or a crash the store still has format 1, and the catalog in memory must not be used.
func (s *Store) migrate(ctx context.Context) error {
	if outdated, err := s.shared.Manifest.Outdated(); err != nil || !outdated {
		return err
	}
	u := upgrade.New(&s.shared, s.site.FailPoint)
	err := s.rewriteCatalog(ctx, u)
	if err == nil {
		err = s.site.FailPoint("upgrade")
	}
	if err == nil {
		err = s.shared.Manifest.Upgrade(&u.Batch)
	}
	if err != nil {
		return fmt.Errorf("cannot migrate the store to format %s, so it keeps format 1 and all that it had: %w", manifest.Format, err)
	}
	_ = s.site.FailPoint("upgraded")
	return nil
}

func (s *Store) rewriteCatalog(ctx context.Context, u *upgrade.Upgrade) error {
	now := time.Now()
	for _, session := range s.allSessions() {
		if err := u.Pending(ctx, session.id); err != nil {
			return err
		}
		for _, record := range session.history {
			if err := errors.Join(ctx.Err(), u.Layer(ctx, &record.Saved), u.Layer(ctx, &record.Other)); err != nil {
				return err
			}
			record.Migrated = now
			u.Batch.Put(keyOf(historyPrefix, session.id, record.ID), encode(record))
		}
	}
	if s.unfinished == nil {
		return nil
	}
	err := u.Journal(ctx, &s.unfinished.Files)
	u.Batch.Put([]byte(journalKey), encode(s.unfinished))
	return err
}
