package wake

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// role is the helper's argv[0].
const role = "stagefs-waker"

// The helper runs during initialization, which Go keeps on the main thread: the kernel names the
// caller of a request by its thread, and only that thread's ID is the pid.
func init() {
	if len(os.Args) == 2 && os.Args[0] == role {
		serve(os.Args[1])
		syscall.Exit(0) // os.Exit(0) pauses for a second under the race detector
	}
}

type action uint8

const (
	touch action = iota
	makeFile
	makeDir
	remove
)

type request struct {
	Action    action
	Dir, Name string
	// Token is what statfs must give as the number of files.
	Token uint64
}

func serve(mountpoint string) {
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var r request
		if requests.Decode(&r) != nil {
			return
		}
		errno, _ := errors.AsType[unix.Errno](r.perform(mountpoint))
		if replies.Encode(errno) != nil {
			return
		}
	}
}

func (r request) perform(mountpoint string) error {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	top, err := unix.Open(mountpoint, flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(top)
	dir, err := unix.Openat2(top, r.Dir, &unix.OpenHow{
		Flags: flags, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	// Anywhere but in a mount that knows this process, what follows would really happen.
	var answer unix.Statfs_t
	if unix.Fstatfs(dir, &answer) != nil || answer.Files != r.Token {
		return unix.ENODEV
	}
	switch r.Action {
	case makeFile:
		return unix.Mknodat(dir, r.Name, unix.S_IFREG, 0)
	case makeDir:
		return unix.Mkdirat(dir, r.Name, 0)
	case remove:
		// Unlink believes a cached absence. An exclusive create always asks again.
		_ = unix.Mknodat(dir, r.Name, unix.S_IFREG, 0)
		return unix.Unlinkat(dir, r.Name, 0)
	default:
		// With both times set the event would be IN_ATTRIB, not IN_MODIFY.
		return unix.UtimesNanoAt(dir, r.Name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Nsec: unix.UTIME_NOW}}, unix.AT_SYMLINK_NOFOLLOW)
	}
}

// helper is the daemon's end of the process.
type helper struct {
	command  *exec.Cmd
	input    io.Closer
	requests *gob.Encoder
	replies  *gob.Decoder
}

func startHelper(mountpoint string) (*helper, error) {
	command := &exec.Cmd{Path: "/proc/self/exe", Args: []string{role, mountpoint}, Dir: "/", Env: []string{}}
	input, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &helper{command, input, gob.NewEncoder(input), gob.NewDecoder(output)}, nil
}

// ask returns the outcome of a request, or an error if the helper has gone.
func (h *helper) ask(r request) (outcome unix.Errno, err error) {
	if err = h.requests.Encode(r); err == nil {
		err = h.replies.Decode(&outcome)
	}
	return outcome, err
}

func (h *helper) stop() {
	h.input.Close()
	_ = h.command.Wait() // it has nothing to report
}
