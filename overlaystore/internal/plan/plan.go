// Package plan works out what a session's changes mean, and what landing them would do.
//
// It starts from a layer, which is plain data, and knows nothing of views, history or locks:
//
//  1. [NewSurvey] makes an [Item] of each changed name, with its net effect.
//  2. [Survey.Classify] asks [Rules] which items are ignored, guarded, or git's own.
//  3. [List] gives the lines that people are shown. [Survey.ToCommit], [Survey.ToDiscard] and
//     [Survey.Restored] complete a selection with all that cannot be separated from it.
//  4. [Checker.Check] compares the selected items with the real tree, merges them, and gives an
//     [Outcome] for each.
//
// It reads the real tree, and writes nothing but the bodies that merges make. The caller seals the
// items' content, and carries the outcomes out.
package plan

import (
	"context"
	"io"
	"io/fs"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
)

// Bodies is the content of sealed files and of their bases.
type Bodies interface {
	Read(hash bodies.Hash) ([]byte, error)
	Put(content []byte) (bodies.Hash, error)
	PutStream(reader io.Reader) (bodies.Hash, error)
}

// WithContent returns a copy of a record that has the given content.
func WithContent(store Bodies, record *layer.Record, content []byte) (changed *layer.Record, err error) {
	changed = new(*record)
	changed.Size = int64(len(content))
	changed.Body, err = store.Put(content)
	return changed, err
}

// Merger merges text three ways and keeps every byte outside the changed lines.
type Merger interface {
	Merge(ctx context.Context, base, session, realTree []byte) (Merged, error)
}

// Merged is the result of a merge. Content holds conflict markers unless Conflicts is empty.
type Merged struct {
	Content   []byte
	Conflicts []Lines
}

// Lines is a range of lines in the session's version of a file, counted from 1.
type Lines struct{ First, Last int }

// Version is the content of a regular file, or the target of a symbolic link.
type Version struct {
	// Mode holds the permissions, and fs.ModeSymlink for a link.
	Mode fs.FileMode
	Size int64
	Open func() (io.ReadCloser, error)
}
