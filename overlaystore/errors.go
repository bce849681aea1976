package overlaystore

import (
	"errors"
	"fmt"
)

// The kinds of error, for errors.Is. The message of the error itself is meant for the user.
var (
	ErrInvalid  = errors.New("invalid")
	ErrNotFound = errors.New("not found")
	ErrExists   = errors.New("exists")
	ErrConflict = errors.New("conflict")
	ErrRefused  = errors.New("refused")
	ErrDamaged  = errors.New("damaged store")
	// ErrWrite is a commit or undo that could not write the real tree, and changed nothing.
	ErrWrite = errors.New("cannot write the real tree")
)

// Failure is a path that stopped an operation, and why.
type Failure struct{ Path, Reason string }

// Error is an operation that failed and changed nothing.
type Error struct {
	// Kind is one of the Err values.
	Kind error
	// Message says what happened and what is safe; Remedy, which may be empty, what to do next.
	Message, Remedy string
	Failures        []Failure
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the kind.
func (e *Error) Unwrap() error { return e.Kind }

func newError(kind error, remedy, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}
