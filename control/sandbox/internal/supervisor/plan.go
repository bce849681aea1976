// Package supervisor is both ends of the helper process that looks after one command.
//
// Launch and Client are the caller's end; Serve is the helper's. They talk over a socket pair, in
// gob because arguments and paths need not be UTF-8: a Plan and then signals one way, a start
// report and then an Outcome the other. The end of the caller's stream, whether by cancellation or
// by death, is the order to end everything.
//
// The supervisor is a child subreaper, so every process that the command starts stays its
// descendant. It has a process group of its own, so that it outlives a KILL of the caller's job.
//
// Trap: capabilities, Landlock and the parent-death signal belong to a thread. The command is
// started from one locked thread that gives up its privileges, and is never used again.
package supervisor

import (
	"errors"
	"syscall"
	"time"

	"stagefs/control"
)

// Role is the supervisor's argv[0].
const Role = "stagefs-supervisor"

// Plan is all that the supervisor is told. The fields follow sandbox.Spec.
type Plan struct {
	Workspace, Mount, Dir string
	Socket, Session       string
	Hidden, ReadOnly      []string
	Argv, Env             []string

	Policy control.Policy

	FetchMount bool   // Mount must come through the relay
	Relay      string // the relay's socket
	Owner      bool
	Nested     bool // the command is in another run of its session, and no daemon has prepared it

	NoNamespace string // if set, why Landlock must stand in for the namespace
	Foreground  bool
	CallerGroup int // the process group that a foreground command joins
	Terminal    bool
	Keep        bool
	Bridged     bool // the command is started by an ACP bridge
	Grace       time.Duration
}

// Outcome is the supervisor's last message.
type Outcome struct {
	ExitCode  int
	Signal    syscall.Signal
	Ended     []string
	Cancelled bool
	// Stays says that the supervisor goes on, for the sake of the processes that are kept.
	Stays bool
}

// NoNamespaceError means that the system does not let this user mount in a namespace.
type NoNamespaceError struct{ cause string }

func (e *NoNamespaceError) Error() string { return e.cause }

type failure int

const (
	noFailure failure = iota
	failedOtherwise
	failedNoNamespace
	failedUnsupported
	failedNoDirectory
)

type startReport struct {
	Failure failure
	Message string
}

type signalRequest struct {
	Signal syscall.Signal
	// Forwarded marks a signal that the caller received, and that the command may have had too.
	Forwarded bool
	// FromTerminal says that it seems to have gone to the caller's whole process group.
	FromTerminal bool
}

// unsupportedError is a refusal to run with less protection than was asked for.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errors.ErrUnsupported }

// NoDirectoryError is a working directory that cannot be entered.
type NoDirectoryError string

func (e NoDirectoryError) Error() string { return string(e) }
