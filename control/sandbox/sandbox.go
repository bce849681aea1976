// Package sandbox runs a command with a session's view at the project's own path.
//
// Start re-executes this program as a supervisor in a private user and mount namespace. The
// supervisor arranges the mounts, starts the command without its own privileges, adopts whatever
// the command leaves behind, and ends all of it when the command exits, the context is cancelled or
// the caller dies. Where namespaces are not allowed, the command runs at the mount's path with the
// real tree write-protected by Landlock.
//
// Traps:
//   - A program that uses this package, a test binary included, must call Main first.
//   - The caller may be the daemon that serves the mount, and would freeze if it waited on itself.
//     So only helper processes touch Spec.Mount and Spec.Dir.
//   - The namespace holds a copy of every mount that existed when it was made. Unmounting one
//     outside does not release it; removing its mount point does.
package sandbox

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/control/sandbox/internal/helper"
	"stagefs/control/sandbox/internal/relay"
	"stagefs/control/sandbox/internal/supervisor"
)

// SupervisorName is the argv[0] of the process that starts a command, and adopts what that leaves behind.
const SupervisorName = supervisor.Role

// Spec describes one command. All paths are absolute.
type Spec struct {
	Workspace string // the real tree, where the view appears
	Mount     string // where the view is mounted; it stays reachable there
	Dir       string // the working directory, as the command sees it; default Workspace
	Socket    string // the control socket that the command may use
	Session   string

	Hidden   []string // directories to put out of sight; Mount and Socket may lie in them
	ReadOnly []string // directories outside the workspace to protect

	Argv []string // Argv[0] is looked up inside the view, with the PATH of Env
	Env  []string // the whole environment; the STAGEFS_ variables are added to it

	// Stderr also gets a line when the command cannot be started, or runs with less protection
	// than usual. Nil streams are /dev/null.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Attach         Attachment
	// SpeaksACP is for an agent that speaks the Agent Client Protocol on Stdin and Stdout. Its fs/* and
	// terminal/* requests are carried out beside it, in the sandbox.
	SpeaksACP bool

	// Confine makes all but the view, a private /tmp, the profiles' paths and Allow read-only, and
	// hides the sockets of services. See docs/safety.md.
	Confine bool
	Allow   []string
	// Profile names a built-in one, beside that which the command's name brings.
	Profile   string
	NoNetwork bool // leave only a private loopback
	// policy is set by Under, and then stands for the four fields above.
	policy *control.Policy
	roots  []control.Root

	// HidesPaths says that the view lacks paths of the real tree, which must then be out of sight.
	HidesPaths bool

	// Owner is for a shell that has the owner's Socket: runs in other sessions can start inside it.
	Owner bool

	Keep  bool          // leave running what outlives the command
	Grace time.Duration // between TERM and KILL; default 2 seconds
}

// Attachment says how a command relates to a terminal.
type Attachment int

const (
	// Detached gives the command a process session of its own, with no controlling terminal.
	Detached Attachment = iota
	// Terminal makes Stdin, a PTY slave, the controlling terminal of a new process session.
	Terminal
	// Foreground makes the command stand in for the caller: it shares the caller's terminal, job
	// and inherited descriptors, and gets the signals that are sent to the caller.
	Foreground
)

// Result says how a command ended.
type Result struct {
	// ExitCode is as in a shell: 128+n after signal n, 127 for a command that was not found, and
	// 126 for one that could not be executed.
	ExitCode int
	// Signal is the one that ended the command, if one did.
	Signal syscall.Signal
	// Ended names the other processes that had to be ended, as "name (pid N)", safe to print.
	Ended []string
}

// BridgeName is the argv[0] of the process that starts an agent for Spec.SpeaksACP. The agent's argv follows it.
const BridgeName = supervisor.BridgeRole

const syncfsRole = "stagefs-syncfs"

// Main does a helper's job and exits if this process was started as one. Otherwise it returns.
func Main() {
	if len(os.Args) > 1 && os.Args[0] == BridgeName {
		syscall.Exit(supervisor.ServeBridge(os.Args[1:]))
	}
	if len(os.Args) != 2 {
		return
	}
	var job func(argument string) error
	switch os.Args[0] {
	case supervisor.Role:
		job = supervisor.Serve
	case relay.Role:
		job = relay.Serve
	case syncfsRole:
		job = syncfs
	case namespaceProbeRole:
		job = probeNamespace
	case mountProbeRole:
		job = probeMount
	default:
		return
	}
	if err := job(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit(0) pauses for a second under the race detector
}

// Syncfs has a helper process flush the dirty pages of the filesystem at mountpoint.
//
// Deprecated: on FUSE it does not wait for them. A mount of package fusefs flushes itself.
func Syncfs(mountpoint string) error {
	if output, err := helper.Command(syncfsRole, mountpoint).CombinedOutput(); err != nil {
		return fmt.Errorf("flush %s: %s (%w)", mountpoint, bytes.TrimSpace(output), err)
	}
	return nil
}

func syncfs(mountpoint string) error {
	fd, err := unix.Open(mountpoint, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	return unix.Syncfs(fd)
}
