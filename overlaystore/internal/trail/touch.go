package trail

import (
	"sync/atomic"

	"stagefs/overlaystore/internal/layer"
)

// Version is what a path held at one moment. A nil Version is no file.
//
// Of the Record, only these have a meaning: Meta, Ino, Size and Mtime; ID, which is the same for the
// names of a hard link and otherwise 0; Origin; and the content. That is Body or, if Borrowed, the
// real file at Origin for as long as it is Seen. A regular file with neither has lost its content.
type Version struct {
	layer.Record
	// Node is the file that still holds the content, until the view has sealed it; then 0. It is
	// guarded by the view's lock, and so is the Record while it is set.
	Node uint64
}

// Kind says what a Touch stands for.
type Kind uint8

// The kinds of touch.
const (
	// Write is a writer's first change to Path in a while.
	Write Kind = iota
	// Joined is a Write to a path that another command is still writing. They share a step, so it
	// needs no Before.
	Joined
	// Left and Arrived are the names below the directory Path, which was moved away or came there.
	Left
	Arrived
	// Observed is no change. It only says what Path holds.
	Observed
	// Typed says that a person has entered the command line Text.
	Typed
	// Prompted says that an agent was given the prompt Text or, if that is empty, has finished.
	Prompted
	// Cut closes the open step.
	Cut
)

// Touch is one entry of a trail.
type Touch struct {
	Kind   Kind
	Writer *Writer
	Path   string
	IsDir  bool
	Before *Version
	// WasEmpty says that Before is a regular file with no content.
	WasEmpty bool
	// Replacement is the new file, if Path is a git index. Most are only refreshed.
	Replacement *Version
	// Below has the names of a directory that Left or Arrived.
	Below []Name
	Text  string
	// At is when it was made, in nanoseconds since 1970.
	At int64
	// Vanished says that Path came and went with nobody else involved, as a temporary file does.
	Vanished bool

	number, turn uint64
	last         atomic.Int64
}

// Last returns when the writer last changed the path under this touch.
func (t *Touch) Last() int64 { return t.last.Load() }

// Part returns a Write for one of the names Below.
func (t *Touch) Part(path string, isDir bool, before *Version) *Touch {
	part := &Touch{Writer: t.Writer, Path: path, IsDir: isDir, Before: before, At: t.At, number: t.number}
	part.last.Store(t.At)
	return part
}

// Name is a name below a directory that was moved.
type Name struct {
	// Path is relative to that directory.
	Path    string
	Version *Version
	// Unread marks a real directory that the session has not changed. Its names are not given.
	Unread bool
}
