package overlaystore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/progress"
)

// Retention says how much history the store keeps by itself. A zero field takes its default.
type Retention struct {
	// MaxAge is how long automatic history stays: 7 days by default.
	MaxAge time.Duration
	// MaxBytes bounds the content that only automatic history has, in all sessions: 2 GiB by default.
	MaxBytes int64
	// UndoAge is how long what undo needs stays: 30 days, which is also the least.
	UndoAge time.Duration
}

const (
	day             = 24 * time.Hour
	defaultMaxAge   = 7 * day
	defaultMaxBytes = 2 << 30
	minUndoAge      = 30 * day
)

// expiry returns when a piece of history is too old, if it ever is.
func (r *Retention) expiry(piece retained) (_ time.Time, expires bool) {
	switch {
	case r == nil || piece.lifespan == permanent:
		return time.Time{}, false
	case piece.lifespan == undoable:
		return piece.since.Add(max(r.UndoAge, minUndoAge)), true
	}
	return piece.since.Add(cmp.Or(r.MaxAge, defaultMaxAge)), true
}

// GCOptions says which history GC drops.
type GCOptions struct {
	// OlderThan drops entries older than this, if it is positive.
	OlderThan time.Duration
	// Keep drops all but this many of a session's newest entries, unless it is negative.
	Keep int
	// Named lets it drop checkpoints that have a name.
	Named bool
}

// GC drops old history, and then the bodies that nothing refers to. It never drops staged work. It
// waits for each session's operation to end, and keeps none waiting for long.
//
// The store does the same by itself, for the history that its Retention lets go.
func (s *Store) GC(ctx context.Context, options GCOptions) (GCResult, error) {
	ctx = progress.Without(ctx, "wait") // waiting for each session is a part of "mark"
	progress.Report(ctx, "mark", 0, 0)
	if err := s.collecting.take(ctx); err != nil {
		return GCResult{}, err
	}
	defer s.collecting.end()
	c := s.newCollection()
	err := c.dropAskedFor(ctx, options)
	if err == nil {
		err = c.run(ctx)
	}
	if err == nil {
		err = s.shared.Manifest.Purge()
	}
	if errors.Is(err, context.Canceled) && c.result.HistoryEntries > 0 {
		err = newError(context.Canceled, "", "cancelled after it had dropped history; the space is freed in the background")
	}
	return c.result, s.explain(err)
}

// collection is one round of thinning the history and deleting the bodies that nothing needs.
type collection struct {
	*Store
	// limits is nil if the settings cannot be read. No history is thinned then.
	limits *Retention
	result GCResult
	// nextExpiry is when the next piece of history is too old; zero if none will be.
	nextExpiry time.Time
}

// sessionPiece is a piece of the history of a session.
type sessionPiece struct {
	retained
	session *Session
}

func (s *Store) newCollection() *collection {
	c := &collection{Store: s}
	if limits, err := s.retention(); err == nil {
		c.limits = &limits
	}
	return c
}

func (c *collection) run(ctx context.Context) error {
	c.shared.Manifest.MakeRoom()
	if err := c.drop(ctx, c.expired()); err != nil {
		return err
	}
	surplus, err := c.sweep(ctx)
	if err != nil || len(surplus) == 0 {
		return err
	}
	// Up to its removal the surplus can be restored, so its bodies go only after marking anew.
	if err := c.drop(ctx, surplus); err != nil {
		return err
	}
	_, err = c.sweep(ctx)
	return err
}

func (c *collection) dropAskedFor(ctx context.Context, options GCOptions) error {
	var doomed []sessionPiece
	for _, session := range c.allSessions() {
		for _, piece := range session.stepsToDrop(options) {
			doomed = append(doomed, sessionPiece{piece, session})
		}
		c.mu.Lock()
		for i, record := range session.history {
			old := options.OlderThan > 0 && time.Since(record.Time) > options.OlderThan
			surplus := options.Keep >= 0 && i < len(session.history)-options.Keep
			if (old || surplus) && (record.Name == "" || options.Named) {
				drop := func(batch *manifest.Batch) func() { return session.dropHistory(record, batch) }
				doomed = append(doomed, sessionPiece{retained{drop: drop}, session})
			}
		}
		c.mu.Unlock()
	}
	return c.drop(ctx, doomed)
}

func (c *collection) expired() (expired []sessionPiece) {
	for _, session := range c.allSessions() {
		for _, piece := range session.retained() {
			switch expiry, expires := c.limits.expiry(piece); {
			case !expires:
			case time.Now().After(expiry):
				expired = append(expired, sessionPiece{piece, session})
			case c.nextExpiry.IsZero() || expiry.Before(c.nextExpiry):
				c.nextExpiry = expiry
			}
		}
	}
	return expired
}

func (c *collection) drop(ctx context.Context, doomed []sessionPiece) error {
	bySession := map[*Session][]retained{}
	for _, piece := range doomed {
		bySession[piece.session] = append(bySession[piece.session], piece.retained)
	}
	for session, pieces := range bySession {
		err := session.operate(ctx, func() error {
			var batch manifest.Batch
			var dropped []func()
			for _, piece := range pieces {
				if note := piece.drop(&batch); note != nil {
					dropped = append(dropped, note)
				}
			}
			// On a full disk the batch waits in memory. No body is deleted until it is synced.
			c.shared.Manifest.Append(&batch)
			for _, note := range dropped {
				note()
			}
			c.result.HistoryEntries += len(dropped)
			return nil
		})
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// sweep deletes the bodies that nothing needs, and returns the history that is over the limit of size.
func (c *collection) sweep(ctx context.Context) (surplus []sessionPiece, err error) {
	count, freed, err := c.shared.Bodies.Sweep(ctx, func() (tally *bodies.Tally, err error) {
		pending := newMarks()
		history, err := c.markSessions(ctx, pending)
		if err == nil {
			err = c.markJournal(ctx, pending)
		}
		if err == nil {
			tally, surplus, err = c.tally(ctx, pending, history)
		}
		return tally, err
	})
	c.result.Bodies, c.result.Bytes = c.result.Bodies+count, c.result.Bytes+freed
	return surplus, err
}

// markSessions looks at each session between two of its operations. A later operation can only use
// what was marked then, or what it stores itself, which a sweep spares. An earlier one may have made a
// session, so it goes on until it has seen them all.
func (c *collection) markSessions(ctx context.Context, pending marks) (history []sessionPiece, err error) {
	for seen := map[*Session]bool{}; ; {
		sessions := slices.DeleteFunc(c.allSessions(), func(session *Session) bool { return seen[session] })
		if len(sessions) == 0 {
			return history, nil
		}
		for _, session := range sessions {
			seen[session] = true
			if err := session.awaitChanges(ctx); err != nil {
				return nil, err
			}
			err := session.operate(ctx, func() error {
				err := session.markPending(pending)
				for _, piece := range session.retained() {
					history = append(history, sessionPiece{piece, session})
				}
				return err
			})
			if err != nil && !errors.Is(err, ErrNotFound) {
				return nil, err
			}
		}
	}
}

// awaitChanges returns when the changes to the view that are under way have ended. One of them may
// have stored a body before the sweep began, and not refer to it yet.
func (s *Session) awaitChanges(ctx context.Context) error {
	s.loading.Lock()
	loaded := s.view
	s.loading.Unlock()
	if loaded == nil {
		return nil
	}
	return loaded.AwaitChanges(ctx)
}

func (c *collection) markJournal(ctx context.Context, pending marks) error {
	if err := c.realTreeTurn.take(ctx); err != nil {
		return err
	}
	defer c.realTreeTurn.end()
	if c.unfinished != nil {
		c.unfinished.Files.MarkBodies(pending.used)
	}
	return nil
}

// tally adds up all that is needed. Automatic history comes last, newest first, so that each piece is
// charged with what would go if it and all older ones went.
func (c *collection) tally(ctx context.Context, pending marks, history []sessionPiece) (_ *bodies.Tally, surplus []sessionPiece, err error) {
	var thinnable []sessionPiece
	for _, piece := range history {
		if piece.lifespan == automatic && c.limits != nil {
			thinnable = append(thinnable, piece)
		} else if err := errors.Join(ctx.Err(), piece.mark(pending)); err != nil {
			return nil, nil, err
		}
	}
	tally, err := c.shared.Bodies.NewTally()
	if err = errors.Join(err, tally.Add(pending.used)); err != nil {
		return nil, nil, err
	}
	slices.SortStableFunc(thinnable, func(a, b sessionPiece) int { return b.since.Compare(a.since) })
	var total int64
	for _, piece := range thinnable {
		own := pending.next()
		if err := errors.Join(ctx.Err(), piece.mark(own)); err != nil {
			return nil, nil, err
		}
		bytes, err := tally.Measure(own.used)
		if err != nil {
			return nil, nil, err
		}
		if total += bytes; total > cmp.Or(c.limits.MaxBytes, defaultMaxBytes) {
			surplus = append(surplus, piece)
		}
	}
	return tally, surplus, nil
}
