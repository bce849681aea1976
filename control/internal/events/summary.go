package events

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"stagefs/control"
	"stagefs/overlaystore"
)

// A summary reads the whole session, so it waits for a quiet moment, though not for ever, and then
// rests for a multiple of the time that it took.
const (
	quiet      = 100 * time.Millisecond
	patience   = 2 * time.Second
	restFactor = 9
)

// Summary is an event that describes the state of a session.
type Summary struct {
	Type string
	// Describe returns a comparable body, or nil if there is nothing to describe.
	Describe func(context.Context, *overlaystore.Session) (control.EventBody, error)
}

// Touched says that a session may have changed in any way. It is for the daemon's own use, so a
// subscriber gets it only by naming it.
type Touched struct{}

// EventType implements control.EventBody.
func (Touched) EventType() string { return "internal.touched" }

func (f *feed) reportSummaries(ctx context.Context) {
	for await(ctx, f.touched) && f.awaitQuiet(ctx) {
		f.hub.Publish(f.name, Touched{})
		started := time.Now()
		for _, summary := range f.hub.config.Summaries {
			if f.wants(summary.Type) {
				f.sumUp(ctx, summary)
			}
		}
		// The time may have gone into waiting for a commit's check, hence the cap.
		pause(ctx, min(restFactor*time.Since(started), 5*patience))
	}
}

func (f *feed) awaitQuiet(ctx context.Context) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		select {
		case <-f.touched:
		case <-time.After(quiet):
			return true
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (f *feed) sumUp(ctx context.Context, summary Summary) {
	f.summing.Lock()
	defer f.summing.Unlock()
	body, err := summary.Describe(ctx, f.session.Load())
	switch {
	case ctx.Err() != nil || errors.Is(err, context.Canceled) || errors.Is(err, overlaystore.ErrNotFound):
	case err != nil:
		if !f.complained[summary.Type] {
			f.complained[summary.Type] = true
			slog.Warn("cannot work out an event", "event", summary.Type, "error", err)
		}
	case body != f.summaries[summary.Type]:
		if f.summaries[summary.Type] = body; body != nil {
			f.hub.Publish(f.name, body)
		}
	}
}
