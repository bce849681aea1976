// Package terminal is the daemon's end of a pseudo-terminal: the keyboard and the screen.
//
// Nothing here blocks for good on the program at the other end. Keys queue, and Close interrupts a
// Read.
package terminal

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// MaxQueuedBytes is how much input may wait for a program that does not read.
const MaxQueuedBytes = 1 << 20

// ErrQueueFull is input past MaxQueuedBytes. None of it has been typed.
var ErrQueueFull = errors.New("more than 1 MiB of input would be waiting for the program to read it")

// Terminal is the master side.
type Terminal struct {
	master *os.File

	mu sync.Mutex // guards queued
	// queued includes what is being written. While it is not empty, a goroutine is typing it.
	queued []byte
}

// Open returns a terminal, and the device for its program. The caller closes both.
func Open(cols, rows uint16) (*Terminal, *os.File, error) {
	blocking, device, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	// The library leaves its file in blocking mode, where Close does not interrupt Read.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		device.Close()
		return nil, nil, err
	}
	err = errors.Join(unix.SetNonblock(fd, true), expectUTF8(fd))
	t := &Terminal{master: os.NewFile(uintptr(fd), "terminal")}
	if err = errors.Join(err, t.Resize(cols, rows)); err != nil {
		return nil, nil, errors.Join(err, t.Close(), device.Close())
	}
	return t, device, nil
}

// expectUTF8 makes backspace erase a whole character.
func expectUTF8(fd int) error {
	modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	if err != nil {
		return err
	}
	modes.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(fd, unix.TCSETS, modes)
}

// Read returns what was printed, and io.EOF once the device is closed everywhere or Close is called.
func (t *Terminal) Read(buffer []byte) (int, error) {
	length, err := t.master.Read(buffer)
	if errors.Is(err, unix.EIO) || errors.Is(err, os.ErrClosed) {
		err = io.EOF
	}
	return length, err
}

// Type queues keys, and returns at once.
func (t *Terminal) Type(keys []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.queued)+len(keys) > MaxQueuedBytes {
		return ErrQueueFull
	}
	if len(t.queued) == 0 && len(keys) > 0 {
		go t.drain()
	}
	t.queued = append(t.queued, keys...)
	return nil
}

func (t *Terminal) drain() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.queued) > 0 {
		const piece = 4096 // so that what the program has read soon stops counting as queued
		keys := t.queued[:min(piece, len(t.queued))]
		t.mu.Unlock()
		_, _ = t.master.Write(keys) // it fails only when the program has gone
		t.mu.Lock()
		t.queued = t.queued[len(keys):]
	}
}

// Resize sets the size, which sends SIGWINCH to the program.
func (t *Terminal) Resize(cols, rows uint16) error {
	raw, err := t.master.SyscallConn()
	if err != nil {
		return err
	}
	var resizeErr error
	err = raw.Control(func(fd uintptr) {
		resizeErr = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Col: cols, Row: rows})
	})
	return errors.Join(err, resizeErr)
}

// Close hangs up, which sends SIGHUP to the program.
func (t *Terminal) Close() error { return t.master.Close() }
