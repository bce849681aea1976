package supervisor

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control/sandbox/internal/helper"
)

// survivorsDelay bounds the wait for output pipes that surviving processes hold open.
const survivorsDelay = time.Second

// Streams are the command's standard streams.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Client is the caller's handle on a supervisor.
type Client struct {
	helper   *exec.Cmd
	conn     *net.UnixConn
	requests *gob.Encoder
	replies  *gob.Decoder
	cause    func() error // why the context was cancelled
	unwatch  func() bool
	// input is nil unless Stdin reaches the command through a pipe.
	input *input
}

// Launch starts a supervisor, and returns when that has started the command.
func Launch(ctx context.Context, plan Plan, streams Streams) (*Client, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	client, err := spawn(plan, streams)
	if err != nil {
		return nil, err
	}
	client.cause = func() error { return context.Cause(ctx) }
	sendErr := client.requests.Encode(plan)
	client.unwatch = context.AfterFunc(ctx, func() { _ = client.conn.CloseWrite() })
	if err := client.awaitStart(sendErr); err != nil {
		client.helper.WaitDelay = survivorsDelay
		_ = client.release()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	if client.input != nil {
		client.input.start() // only now, so that a launch that fails consumes nothing
	}
	return client, nil
}

// spawn starts the helper.
func spawn(plan Plan, streams Streams) (*Client, error) {
	ours, theirs, err := helper.SocketPair()
	if err != nil {
		return nil, err
	}
	defer closeFiles([]*os.File{ours, theirs})
	inherited := leadingInheritedFiles()
	defer closeFiles(inherited)

	cmd := helper.Command(Role, strconv.Itoa(firstExtraFD+len(inherited)))
	cmd.ExtraFiles = append(inherited, theirs)
	cmd.Stdout, cmd.Stderr = streams.Stdout, streams.Stderr
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Setsid = plan.Foreground, !plan.Foreground
	if plan.Keep {
		cmd.WaitDelay = survivorsDelay
	}
	if plan.NoNamespace == "" {
		if err := helper.Isolate(cmd.SysProcAttr); err != nil {
			return nil, &NoNamespaceError{err.Error()}
		}
	}
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	var piped *input
	if file, ok := streams.Stdin.(*os.File); ok && (!plan.Policy.Confine || isStream(file)) {
		cmd.Stdin = file
	} else if streams.Stdin != nil {
		if piped, err = pipeInput(streams.Stdin); err == nil {
			cmd.Stdin = piped.reader
		}
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = conn.Close()
		piped.finish()
		return nil, explainSpawn(err, plan)
	}
	return &Client{
		helper:   cmd,
		conn:     conn.(*net.UnixConn),
		requests: gob.NewEncoder(conn),
		replies:  gob.NewDecoder(conn),
		input:    piped,
	}, nil
}

// isStream is false for a file that /proc/self/fd would reopen for writing, through the mount that
// it was opened on.
func isStream(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode()&(os.ModeCharDevice|os.ModeNamedPipe|os.ModeSocket) != 0
}

func explainSpawn(err error, plan Plan) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok && plan.NoNamespace == "" {
		switch errno {
		case unix.EPERM, unix.EACCES, unix.EINVAL, unix.ENOSYS, unix.EROFS:
			return &NoNamespaceError{"creating one: " + errno.Error()}
		case unix.ENOSPC, unix.EUSERS:
			return &NoNamespaceError{"a limit in /proc/sys/user is reached"}
		}
	}
	return fmt.Errorf("start the supervisor: %w", err)
}

const firstExtraFD = 3

// leadingInheritedFiles duplicates descriptors 3, 4, … for as long as they were inherited, as
// make's jobserver is. The control socket takes the next number, and so displaces none.
func leadingInheritedFiles() []*os.File {
	var files []*os.File
	for fd := uintptr(firstExtraFD); ; fd++ {
		if flags, err := unix.FcntlInt(fd, unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			return files
		}
		duplicate, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return files
		}
		files = append(files, os.NewFile(uintptr(duplicate), "inherited"))
	}
}

func closeFiles(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func (c *Client) awaitStart(sendErr error) error {
	var report startReport
	if err := errors.Join(sendErr, c.replies.Decode(&report)); err != nil {
		return fmt.Errorf("the supervisor exited before it started the command: %w", err)
	}
	switch report.Failure {
	case noFailure:
		return nil
	case failedNoNamespace:
		return &NoNamespaceError{report.Message}
	case failedUnsupported:
		return unsupportedError(report.Message)
	case failedNoDirectory:
		return NoDirectoryError(report.Message)
	default:
		return errors.New(report.Message)
	}
}

// Signal sends a signal to the command.
func (c *Client) Signal(signal syscall.Signal) error {
	return c.requests.Encode(signalRequest{Signal: signal})
}

// Forward passes on a signal that the caller received, unless the command has had it too.
func (c *Client) Forward(signal syscall.Signal) error {
	return c.requests.Encode(signalRequest{Signal: signal, Forwarded: true, FromTerminal: sentByTerminal(signal)})
}

// Wait returns when the supervisor has exited.
func (c *Client) Wait() (Outcome, error) {
	var outcome Outcome
	readErr := c.replies.Decode(&outcome)
	if readErr != nil {
		c.helper.WaitDelay = survivorsDelay
	}
	if outcome.Stays {
		c.hangUp()
		go c.helper.Wait() //nolint:errcheck // it only reaps
		return outcome, nil
	}
	exitErr := c.release()
	switch {
	case readErr != nil:
		return outcome, fmt.Errorf("the command's supervisor died, and processes that the command started may still run: %w",
			cmp.Or(exitErr, readErr))
	case outcome.Cancelled && c.cause() != nil:
		return outcome, c.cause()
	case errors.Is(exitErr, exec.ErrWaitDelay):
		return outcome, nil
	}
	return outcome, exitErr
}

func (c *Client) release() error {
	c.hangUp()
	return c.helper.Wait()
}

func (c *Client) hangUp() {
	c.unwatch()
	_ = c.conn.Close()
	c.input.finish()
}
