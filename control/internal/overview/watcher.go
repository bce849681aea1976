package overview

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/control/internal/events"
	"stagefs/overlaystore"
)

const (
	// After a look, a session rests for restFactor times as long as that took, up to longestRest.
	restFactor  = 4
	longestRest = 5 * time.Second
	// gathering is how long after one change others are collected into the same answer.
	gathering = 50 * time.Millisecond
)

// Config is what a Watcher asks of its daemon.
type Config struct {
	Store *overlaystore.Store
	Hub   *events.Hub
	// Look may take long. earlier is what it last found in that session.
	Look func(ctx context.Context, session string, earlier Work) Work
	// Describe is quick. It gives all of a session but the overlaps.
	Describe func(session string, work Work) control.WatchedSession
}

// Watcher follows every session for one client. It looks at a session only after an event, of that
// session or of the real tree, and has no timer meanwhile.
type Watcher struct {
	config  Config
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	changed chan struct{}

	turn chan struct{} // held during Next, and guards last
	last *control.WatchedSessions

	mu        sync.Mutex // guards what follows
	followers map[string]*follower
	works     map[string]Work
	// overlaps is nil when works has changed.
	overlaps map[string][]control.Overlap
}

// follower keeps the Work of one session up to date.
type follower struct {
	// session is nil if it cannot be opened.
	session  *overlaystore.Session
	outdated chan struct{}
	stop     context.CancelFunc
}

// Watch starts a Watcher, which lasts until Close.
func Watch(ctx context.Context, config Config) *Watcher {
	w := &Watcher{
		config: config, changed: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		followers: map[string]*follower{}, works: map[string]Work{},
	}
	w.life, w.end = context.WithCancel(ctx)
	w.workers.Go(w.followRealTree)
	return w
}

// Close waits until nothing of the Watcher uses the store.
func (w *Watcher) Close() {
	w.end()
	w.workers.Wait()
}

// Wake says that sessions have come or gone, or that Describe may give something else.
func (w *Watcher) Wake() { signal(w.changed) }

// Next waits until the sessions differ from what it last returned.
func (w *Watcher) Next(ctx context.Context) (control.WatchedSessions, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return control.WatchedSessions{}, ctx.Err()
	}
	for {
		if now := w.describe(); w.last == nil || !reflect.DeepEqual(now, *w.last) {
			w.last = &now
			return now, nil
		}
		if !await(ctx, w.changed) || !await(ctx, time.After(gathering)) {
			return control.WatchedSessions{}, ctx.Err()
		}
	}
}

func (w *Watcher) describe() (now control.WatchedSessions) {
	names := w.config.Store.SessionNames()
	w.followOnly(names)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.overlaps == nil {
		w.overlaps = Overlaps(w.works)
	}
	for _, name := range names {
		work, counted := w.works[name]
		session := w.config.Describe(name, work)
		session.Counting, session.Overlaps = !counted, w.overlaps[name]
		now.Sessions = append(now.Sessions, session)
	}
	return now
}

// followOnly also knows a session that has been removed and made again from the one that it follows.
func (w *Watcher) followOnly(names []string) {
	current := map[string]*overlaystore.Session{}
	for _, name := range names {
		current[name], _ = w.config.Store.Session(name) // Look reports the damage
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, f := range w.followers {
		if session, exists := current[name]; !exists || session != f.session {
			f.stop()
			delete(w.followers, name)
			delete(w.works, name)
			w.overlaps = nil
		}
	}
	for name, session := range current {
		if w.followers[name] == nil {
			ctx, stop := context.WithCancel(w.life)
			f := &follower{session: session, outdated: make(chan struct{}, 1), stop: stop}
			w.followers[name] = f
			w.workers.Go(func() { w.follow(ctx, name, f) })
		}
	}
}

func (w *Watcher) follow(ctx context.Context, name string, f *follower) {
	if f.session == nil {
		signal(f.outdated)
	} else {
		defer w.subscribe(ctx, f.session, control.SessionStep{}, func() { signal(f.outdated) })()
	}
	var work Work
	for await(ctx, f.outdated) {
		began := time.Now()
		work = w.config.Look(ctx, name, work)
		w.mu.Lock()
		if ctx.Err() == nil {
			w.works[name], w.overlaps = work, nil
		}
		w.mu.Unlock()
		w.Wake()
		await(ctx, time.After(min(restFactor*time.Since(began), longestRest)))
	}
}

// followRealTree hears of the owner's edits and git commits through an empty session. The view of another
// does not announce an edit below one of its changes, which is just where conflicts come from.
func (w *Watcher) followRealTree() {
	err := w.config.Store.WithThrowaway(w.life, func(empty *overlaystore.Session) error {
		// Asking for changed files is what has every directory watched.
		defer w.subscribe(w.life, empty, control.FilesChanged{}, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			for _, f := range w.followers {
				signal(f.outdated)
			}
		})()
		<-w.life.Done()
		return nil
	})
	if err != nil {
		slog.Warn("cannot follow the real tree", "error", err)
	}
}

// subscribe has heard called soon, then after each change to the session, and for each event of one more type.
func (w *Watcher) subscribe(ctx context.Context, session *overlaystore.Session, also control.EventBody, heard func()) (stop func()) {
	_, stop, err := w.config.Hub.Subscribe(ctx, session, []string{events.Touched{}.EventType(), also.EventType()}, func([]byte) error {
		heard()
		return nil
	})
	if err != nil { // ctx has ended
		return func() {}
	}
	return stop
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
