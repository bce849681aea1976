package events

import (
	"slices"
	"sync"

	"stagefs/control"
)

// MaxQueuedBytes is how far a subscriber may fall behind before it misses events.
const MaxQueuedBytes = 4 << 20

type queued struct {
	header control.EventHeader
	line   []byte
}

type subscriber struct {
	types       []string
	ready, left chan struct{}

	mu     sync.Mutex // guards what follows
	queue  []queued
	bytes  int
	missed int
	// lastMissed lends its revision to the event that reports the loss.
	lastMissed control.EventHeader
}

func newSubscriber(types []string) *subscriber {
	return &subscriber{types: types, ready: make(chan struct{}, 1), left: make(chan struct{})}
}

func (s *subscriber) wants(eventType string) bool {
	return s.types == nil && eventType != Touched{}.EventType() || slices.Contains(s.types, eventType)
}

func (s *subscriber) push(event queued) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 && s.bytes+len(event.line) > MaxQueuedBytes {
		s.lastMissed = s.shift().header
		s.missed++
	}
	s.queue, s.bytes = append(s.queue, event), s.bytes+len(event.line)
	signal(s.ready)
}

func (s *subscriber) shift() queued {
	first := s.queue[0]
	s.queue[0] = queued{}
	s.queue, s.bytes = s.queue[1:], s.bytes-len(first.line)
	return first
}

// next returns the line to send, or nil.
func (s *subscriber) next() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.missed > 0 {
		body := control.EventsMissed{Count: s.missed}
		s.missed, s.lastMissed.Type = 0, body.EventType()
		line, _ := notification(s.lastMissed, body) // this header has been encoded before
		return line
	}
	if len(s.queue) == 0 {
		return nil
	}
	return s.shift().line
}

func (s *subscriber) deliver(send func([]byte) error) {
	for {
		select {
		case <-s.left:
			return
		case <-s.ready:
		}
		if line := s.next(); line != nil {
			if send(line) != nil {
				return
			}
			signal(s.ready)
		}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
