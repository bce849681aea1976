// Package events tells subscribers what happens in a session.
//
// Publish puts an event in the queue of each subscriber, and never waits: a goroutine for each
// subscriber writes its queue out, and a full queue loses its oldest events. While a session has
// subscribers, a feed observes its view and publishes what changes there. With none there is no
// observer, and a feed with nothing to do has no timer.
//
// Trap: a feed's observer runs under the view's lock, so no lock that it takes may be held while
// using the session.
package events

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/overlaystore"
)

// Config is what a Hub asks of its daemon.
type Config struct {
	Ignorer overlaystore.Ignorer
	// Summaries are worked out again after a session has changed, and published if they differ.
	Summaries []Summary
}

// Hub holds the subscribers of one daemon.
type Hub struct {
	config Config
	epoch  string

	// joining is held while a feed starts or stops, which uses its session; taken before mu.
	joining sync.Mutex

	mu       sync.Mutex       // guards what follows, and each feed's subscribers
	feeds    map[string]*feed // by session
	revision uint64
}

// New returns a Hub with no subscribers.
func New(config Config) *Hub {
	return &Hub{config: config, epoch: rand.Text(), feeds: map[string]*feed{}}
}

// Subscribe passes each later event of the session to send, as a JSON-RPC notification, until stop
// is called or send fails. A nil types selects all.
func (h *Hub) Subscribe(
	ctx context.Context, session *overlaystore.Session, types []string, send func([]byte) error,
) (result control.Subscribed, stop func(), err error) {
	h.joining.Lock()
	defer h.joining.Unlock()
	s := newSubscriber(types)
	f := h.feed(session.Name())
	if f == nil {
		f = startFeed(h, session)
	}
	if err := f.prepare(ctx, s); err != nil {
		h.leave(f, s)
		return result, nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.feeds[session.Name()], f.subscribers = f, append(f.subscribers, s)
	h.revision = max(h.revision, session.Revision())
	go s.deliver(send)
	// What changed while it was being prepared for has not been summed up for it.
	f.touch()
	return control.Subscribed{Session: session.Name(), Revision: h.revision, Epoch: h.epoch}, func() {
		h.joining.Lock()
		defer h.joining.Unlock()
		h.leave(f, s)
	}, nil
}

// leave ends a subscription, and with the last one its feed.
func (h *Hub) leave(f *feed, s *subscriber) {
	close(s.left)
	h.mu.Lock()
	f.subscribers = slices.DeleteFunc(f.subscribers, func(other *subscriber) bool { return other == s })
	last := len(f.subscribers) == 0
	if last {
		delete(h.feeds, f.name)
	}
	h.mu.Unlock()
	if last {
		f.stop()
	}
}

func (h *Hub) feed(session string) *feed {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.feeds[session]
}

// Follow says that a session may have changed in ways that its view does not announce, as by a
// commit. It may also have been removed and made again, so current is asked for it.
func (h *Hub) Follow(name string, current func(name string) (*overlaystore.Session, error)) {
	f := h.feed(name)
	if f == nil {
		return
	}
	if session, err := current(name); err == nil && session != f.session.Load() {
		h.joining.Lock()
		defer h.joining.Unlock()
		if h.feed(name) == f {
			f.observe(session)
		}
	}
	f.touch()
}

// Publish sends an event to the subscribers of a session. It never waits for one.
func (h *Hub) Publish(session string, body control.EventBody) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[session]
	if f == nil || !f.wantsLocked(body.EventType()) {
		return
	}
	h.revision = max(h.revision+1, f.session.Load().Revision())
	header := control.EventHeader{Type: body.EventType(), Session: session, Revision: h.revision, Epoch: h.epoch, Time: time.Now()}
	line, err := notification(header, control.SplitRoots(body))
	if err != nil {
		slog.Warn("cannot encode an event", "event", header.Type, "error", err)
		return
	}
	for _, s := range f.subscribers {
		if s.wants(header.Type) {
			s.push(queued{header, line})
		}
	}
}

// notification joins the fields of the header and of the body in one object.
func notification(header control.EventHeader, body control.EventBody) ([]byte, error) {
	fields, err := json.Marshal(header)
	if err != nil {
		return nil, err
	}
	more, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	if len(more) > len("{}") {
		fields = slices.Concat(fields[:len(fields)-1], []byte(","), more[1:])
	}
	// Clipped, so that a sender which appends to it cannot write to what others share.
	return slices.Clip(slices.Concat([]byte(`{"jsonrpc":"2.0","method":"event","params":`), fields, []byte("}"))), nil
}
