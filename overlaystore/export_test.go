package overlaystore

import "time"

// AgeHistory makes the session's history older, in memory.
func (s *Session) AgeHistory(by time.Duration) {
	s.store.mu.Lock()
	defer s.store.mu.Unlock()
	for _, record := range s.history {
		record.Time = record.Time.Add(-by)
		if !record.Migrated.IsZero() {
			record.Migrated = record.Migrated.Add(-by)
		}
	}
}
