package main_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A transcript collects what a terminal shows.
type transcript struct {
	t      *testing.T
	mutex  sync.Mutex // guards unread
	unread string
}

func newTranscript(t *testing.T) *transcript {
	s := &transcript{t: t}
	t.Cleanup(func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if t.Failed() {
			t.Logf("left on the terminal: %q", s.unread)
		}
	})
	return s
}

func (s *transcript) Write(shown []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.unread += string(shown)
	return len(shown), nil
}

// await waits for each text in turn.
func (s *transcript) await(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		waitUntil(s.t, "the terminal shows "+strconv.Quote(text), func() bool {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			_, rest, found := strings.Cut(s.unread, text)
			if found {
				s.unread = rest
			}
			return found
		})
	}
}
