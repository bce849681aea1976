package events

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stagefs/control"
	"stagefs/overlaystore"
)

// gathering is how long after a change others are collected into the same events.
const gathering = 25 * time.Millisecond

// feed turns the changes of one session's view into events.
type feed struct {
	hub         *Hub
	name        string
	session     atomic.Pointer[overlaystore.Session]
	subscribers []*subscriber // guarded by Hub.mu

	changed, touched chan struct{}
	cancel           context.CancelFunc
	workers          sync.WaitGroup
	// watching says that a subscriber needs the real tree's edits in every directory.
	watching atomic.Bool

	summing    sync.Mutex      // guards what follows
	complained map[string]bool // by type, so that a lasting failure does not fill the log
	summaries  map[string]control.EventBody

	mu    sync.Mutex // guards what follows; taken under the view's lock
	burst burst
	// apiPaths are what a call is writing to the real tree at this moment.
	apiPaths []string
}

func startFeed(hub *Hub, session *overlaystore.Session) *feed {
	f := &feed{
		hub: hub, name: session.Name(), summaries: map[string]control.EventBody{}, complained: map[string]bool{},
		changed: make(chan struct{}, 1), touched: make(chan struct{}, 1),
	}
	ctx, cancel := context.WithCancel(context.Background())
	f.cancel = cancel
	session.Settle() // earlier edits are no news
	f.observe(session)
	f.workers.Go(func() { f.reportChanges(ctx) })
	f.workers.Go(func() { f.reportSummaries(ctx) })
	return f
}

func (f *feed) observe(session *overlaystore.Session) {
	session.Observe(f.note)
	if f.session.Swap(session) != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.burst.lost = overlaystore.FromAPI
		signal(f.changed)
	}
}

func (f *feed) stop() {
	f.cancel()
	f.workers.Wait()
	// A view has one observer, and a renamed session may have a feed under each of its names.
	var observer func(overlaystore.Event)
	session := f.session.Load()
	f.hub.mu.Lock()
	for _, other := range f.hub.feeds {
		if other.session.Load() == session {
			observer = other.note
		}
	}
	f.hub.mu.Unlock()
	session.Observe(observer)
}

// prepare makes sure that no change after it escapes a new subscriber.
func (f *feed) prepare(ctx context.Context, s *subscriber) error {
	needsWatches := s.wants(control.FilesChanged{}.EventType()) || s.wants(control.GitChanged{}.EventType())
	if needsWatches && !f.watching.Swap(true) {
		if err := f.watchBelow(ctx, []string{"."}, nil); err != nil {
			f.watching.Store(false)
			return err
		}
	}
	for _, summary := range f.hub.config.Summaries {
		if s.wants(summary.Type) && !f.wants(summary.Type) {
			f.sumUp(ctx, summary)
		}
	}
	return ctx.Err()
}

func (f *feed) wants(eventType string) bool {
	f.hub.mu.Lock()
	defer f.hub.mu.Unlock()
	return f.wantsLocked(eventType)
}

func (f *feed) wantsLocked(eventType string) bool {
	return slices.ContainsFunc(f.subscribers, func(s *subscriber) bool { return s.wants(eventType) })
}

func (f *feed) touch() { signal(f.touched) }

// note is the view's observer.
func (f *feed) note(event overlaystore.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.ContainsFunc(f.apiPaths, func(written string) bool { return related(written, event.Path) }) {
		event.Source = overlaystore.FromAPI
	}
	f.burst.add(event)
	signal(f.changed)
}

// Attribute gives the API as the source of changes at, above and below paths until done is called.
// In immediate mode they would pass for edits to the real tree. A session's callers take turns.
func (h *Hub) Attribute(session string, paths []string) (done func()) {
	f := h.feed(session)
	set := func(paths []string) {
		if f != nil {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.apiPaths = paths
		}
	}
	set(paths)
	return func() { set(nil) }
}

func (f *feed) reportChanges(ctx context.Context) {
	for await(ctx, f.changed) && pause(ctx, gathering) {
		f.mu.Lock()
		taken := f.burst
		f.burst = burst{}
		f.mu.Unlock()
		f.publish(taken)
		f.touch()
		if f.watching.Load() {
			f.watchNew(ctx, taken)
		}
	}
}

func (f *feed) publish(changes burst) {
	for _, event := range changes.events() {
		f.hub.Publish(f.name, event)
	}
}

// watchNew extends the watches to the directories that a burst brought or stopped ignoring. Files
// that got into a new real directory before its watch are reported now.
func (f *feed) watchNew(ctx context.Context, taken burst) {
	tree := f.session.Load().Tree()
	everything := taken.lost != "" && taken.lost != overlaystore.FromMount
	var arrived, restored []string
	for name, change := range taken.changes {
		everything = everything || path.Base(name) == ".gitignore"
		if change.kind == overlaystore.EventDeleted || change.source == overlaystore.FromMount {
			continue
		}
		if info, err := tree.Lstat(name); err != nil || !info.IsDir() {
			continue
		}
		if change.source == overlaystore.FromRealTree {
			arrived = append(arrived, name)
		} else {
			restored = append(restored, name)
		}
	}
	if everything {
		restored = []string{"."}
	}
	var found burst
	// These fail only when the feed stops.
	_ = f.watchBelow(ctx, arrived, func(name string) {
		if _, reported := taken.changes[name]; !reported {
			found.add(overlaystore.Event{Path: name, Kind: overlaystore.EventCreated, Source: overlaystore.FromRealTree})
		}
	})
	f.publish(found)
	_ = f.watchBelow(ctx, restored, nil)
	if len(arrived)+len(restored) > 0 {
		f.touch()
	}
}

func await(ctx context.Context, c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
