package overlaystore

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
)

// noticesFile has the notices that nobody fetched before the store was closed.
const noticesFile = "notices.json"

// Notices returns, once, what the owner should be told, such as the outcome of a recovery.
func (s *Store) Notices() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notices := s.notices
	s.notices = nil
	return notices
}

func (s *Store) notify(message string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.notices, message) {
		s.notices = append(s.notices, message)
	}
}

func (s *Store) lostWriteIn(session string) func(path string) {
	return func(path string) {
		s.notify(fmt.Sprintf("In session %s, a program has had %q open since before it was replaced, as discard, restore, sync "+
			"and undo do. What it writes there is lost. Restart that program.", session, path))
	}
}

func (s *Store) saveNotices() {
	if notices := s.Notices(); len(notices) > 0 {
		text, _ := json.Marshal(notices) // strings always encode
		if err := os.WriteFile(s.shared.Manifest.Path(noticesFile), text, 0o600); err != nil {
			slog.Warn("cannot keep notices for the next start", "notices", notices, "error", err)
		}
	}
}

func (s *Store) loadNotices() {
	path := s.shared.Manifest.Path(noticesFile)
	if text, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(text, &s.notices) // a torn file must not keep the store shut
		_ = os.Remove(path)
	}
}
