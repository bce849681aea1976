package watch

import "sync"

// maxQueued bounds a queue. Past it, checking everything is cheaper than remembering each change.
const maxQueued = 1 << 16

// Event says that a name in a directory may have changed. An empty name is the directory itself.
type Event struct {
	Dir  uint64
	Name string
	// Written is set when content changed, which size and times do not always show.
	Written bool
}

// Queue holds one view's events, each once, in order of arrival.
type Queue struct {
	// Ready receives when there is something to Take.
	Ready chan struct{}

	mu         sync.Mutex // guards the fields below
	events     []Event
	queued     map[Event]bool
	overflowed bool
}

// NewQueue returns an empty queue.
func NewQueue() *Queue { return &Queue{Ready: make(chan struct{}, 1)} }

// Push adds an event.
func (q *Queue) Push(event Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.overflowed || q.queued[event]:
	case len(q.events) >= maxQueued:
		q.overflowed, q.events, q.queued = true, nil, nil
	default:
		if q.queued == nil {
			q.queued = map[Event]bool{}
		}
		q.queued[event] = true
		q.events = append(q.events, event)
	}
	q.signal()
}

// Overflow records that events were lost.
func (q *Queue) Overflow() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.overflowed = true
	q.signal()
}

func (q *Queue) signal() {
	select {
	case q.Ready <- struct{}{}:
	default:
	}
}

// Take empties the queue. If overflowed is set, anything may have changed.
func (q *Queue) Take() (events []Event, overflowed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	events, overflowed = q.events, q.overflowed
	q.events, q.queued, q.overflowed = nil, nil, false
	return events, overflowed
}
