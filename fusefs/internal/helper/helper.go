// Package helper uses a mount on the daemon's behalf, from another process: a daemon that waited on
// its own mount could not even be killed. The helper is this program again, known by its argv[0].
package helper

import (
	"encoding/gob"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// Role is one kind of helper, and its argv[0].
type Role[Request, Reply any] string

// Serve answers requests and exits if this process was started in the role. Otherwise it returns.
//
// Call it during initialization, which Go keeps on the main thread: the kernel names the caller of a
// request by its thread, and only that thread's ID is the pid.
func (role Role[Request, Reply]) Serve(answer func(mountpoint string, request Request) Reply) {
	if len(os.Args) != 2 || os.Args[0] != string(role) {
		return
	}
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	for {
		var request Request
		if requests.Decode(&request) != nil || replies.Encode(answer(os.Args[1], request)) != nil {
			syscall.Exit(0) // os.Exit(0) pauses for a second under the race detector
		}
	}
}

// Process is the daemon's end of a helper.
type Process[Request, Reply any] struct {
	command  *exec.Cmd
	input    io.Closer
	requests *gob.Encoder
	replies  *gob.Decoder
}

// Start starts a helper. It works also after the program's file has been replaced.
func (role Role[Request, Reply]) Start(mountpoint string) (*Process[Request, Reply], error) {
	command := &exec.Cmd{Path: "/proc/self/exe", Args: []string{string(role), mountpoint}, Dir: "/", Env: []string{}}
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
	return &Process[Request, Reply]{command, input, gob.NewEncoder(input), gob.NewDecoder(output)}, nil
}

// PID is also the ID of the thread that makes the helper's requests.
func (p *Process[Request, Reply]) PID() int { return p.command.Process.Pid }

// Ask returns the reply to a request, or an error if the helper has gone.
func (p *Process[Request, Reply]) Ask(request Request) (reply Reply, err error) {
	if err = p.requests.Encode(request); err == nil {
		err = p.replies.Decode(&reply)
	}
	return reply, err
}

// Stop waits for the helper to exit.
func (p *Process[Request, Reply]) Stop() {
	p.input.Close()
	_ = p.command.Wait() // it has nothing to report
}

// Open opens a path of the mount, and follows no link that could lead out of it. It is for the helper.
func Open(mountpoint, path string, flags int) (int, error) {
	top, err := unix.Open(mountpoint, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(top)
	return unix.Openat2(top, path, &unix.OpenHow{
		Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
}
