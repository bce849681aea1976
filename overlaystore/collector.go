package overlaystore

import (
	"context"
	"log/slog"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// collectorTick is how often the collector looks whether anything has changed.
	collectorTick = time.Second
	// collectorRest is how many times its CPU time the collector rests after a collection.
	collectorRest = 50
	// collectorPeriod bounds the wait for what no change announces: new settings, or the last close of a
	// deleted file.
	collectorPeriod = time.Minute
)

// startCollector collects in the background, soon after each change, until stop.
func (s *Store) startCollector() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.runCollector(ctx)
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func (s *Store) runCollector(ctx context.Context) {
	var due time.Time
	var appended uint64
	var lastFailure string
	for rest := collectorTick; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		rest = collectorTick
		changed := s.shared.Manifest.Appended() != appended || s.shared.Bodies.Released()
		if !changed && time.Now().Before(due) {
			continue
		}
		appended = s.shared.Manifest.Appended()
		c := s.newCollection()
		var err error
		rest = max(rest, collectorRest*cpuTime(func() { err = c.runInBackground(ctx) }))
		if due = time.Now().Add(collectorPeriod); !c.nextExpiry.IsZero() && c.nextExpiry.Before(due) {
			due = c.nextExpiry
		}
		if err != nil && ctx.Err() == nil && err.Error() != lastFailure {
			slog.Warn("cannot free unused content", "error", err)
			lastFailure = err.Error()
		}
	}
}

func (c *collection) runInBackground(ctx context.Context) error {
	if err := c.collecting.take(ctx); err != nil {
		return err
	}
	defer c.collecting.end()
	if err := c.run(ctx); err != nil || !c.shared.Manifest.HasRemoved() {
		return err
	}
	return c.shared.Manifest.Purge()
}

// cpuTime leaves out the time that work spends waiting, for other operations or for the disk.
func cpuTime(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // fails only for an unknown clock
	work()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}
