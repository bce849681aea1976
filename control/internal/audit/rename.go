package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"stagefs/control"
)

// Rename gives the entries of a session its new name.
func (j *Journal) Rename(from, to string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, path := range []string{j.older(), j.Path} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		var renamed bytes.Buffer
		for line := range bytes.Lines(text) {
			var entry control.AuditEntry
			if json.Unmarshal(line, &entry) != nil || entry.Session != from {
				renamed.Write(line)
				continue
			}
			entry.Session = to
			if err := json.NewEncoder(&renamed).Encode(entry); err != nil {
				return err
			}
		}
		if err := os.WriteFile(path+".new", renamed.Bytes(), 0o600); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil {
			return err
		}
	}
	return nil
}
