// Package audit keeps a bounded journal of calls, as JSON lines. A full file becomes FILE.1 and
// replaces the one before it. Lines are not synced, so a power loss may take the last ones.
package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"

	"stagefs/control"
)

const (
	// MaxBytes bounds the two files together.
	MaxBytes = 8 << 20
	// maxPathBytes bounds the paths of one entry.
	maxPathBytes = 8 << 10
)

// Journal is the journal at Path. Only one process may write to it.
type Journal struct {
	Path string
	mu   sync.Mutex // held while the files are used
}

func (j *Journal) older() string { return j.Path + ".1" }

// Append adds an entry, with as many of its paths as fit.
func (j *Journal) Append(entry control.AuditEntry) error {
	room := maxPathBytes
	for i, path := range entry.Paths {
		if room -= len(path) + 1; room < 0 {
			entry.Paths, entry.MorePaths = entry.Paths[:i], len(entry.Paths)-i
			break
		}
	}
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	line = append(line, '\n')

	j.mu.Lock()
	defer j.mu.Unlock()
	if info, err := os.Stat(j.Path); err == nil && info.Size()+int64(len(line)) >= MaxBytes/2 {
		if err := os.Rename(j.Path, j.older()); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(j.Path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if endsInTornLine(file) {
		line = slices.Insert(line, 0, '\n')
	}
	_, err = file.Write(line)
	return errors.Join(err, file.Close())
}

// endsInTornLine finds what a full disk or a power loss left, which must not spoil the next line.
func endsInTornLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}

// Entries returns the entries of a session, newest first. It skips torn lines.
func (j *Journal) Entries(session string) ([]control.AuditEntry, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	var entries []control.AuditEntry
	for _, path := range []string{j.older(), j.Path} {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var entry control.AuditEntry
			if json.Unmarshal(line, &entry) == nil && entry.Session == session {
				entries = append(entries, entry)
			}
		}
	}
	slices.Reverse(entries)
	return entries, nil
}
