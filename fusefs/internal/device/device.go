// Package device carries requests, replies and notices between a mount and go-fuse's protocol server.
//
// It replaces go-fuse's own loop, which sleeps between requests and hands each to another thread.
// Programs ask in bursts, so that waking a thread cost more than most answers. Here one reader serves
// a burst, and stays awake through it; others join only when requests have to wait.
package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// MaxTransfer is the most that one request reads or writes.
const MaxTransfer = 1 << 20

// Device is the connection to the kernel for one mount.
type Device struct {
	// dir is where it was mounted.
	dir  string
	file *os.File
	// shared keeps the descriptor open while a notice is written, and takes no lock that another would wait for.
	shared syscall.RawConn
	fd     int
	// writebacks counts the writes of mapped pages that are being served.
	writebacks atomic.Int32
}

// Mount has fusermount3, at the path helper, mount at dir. Programs wait there until Serve is called.
func Mount(helper, dir string, options []string) (*Device, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(ends[0])
	theirs := os.NewFile(uintptr(ends[1]), "fusermount3's socket")
	defer theirs.Close()

	if err := runHelper(helper, theirs, "-o", fmt.Sprintf("%s,max_read=%d", strings.Join(options, ","), MaxTransfer), "--", dir); err != nil {
		return nil, err
	}
	fd, err := receiveDescriptor(ends[0])
	if err != nil {
		return nil, errors.Join(fmt.Errorf("get the device from %s: %w", helper, err), Unmount(helper, dir, true))
	}
	// In this order, Go does not add it to its poller, whose thread each request would then wake.
	d := &Device{file: os.NewFile(uintptr(fd), "/dev/fuse"), fd: fd, dir: dir}
	d.shared, _ = d.file.SyscallConn() // fails only for a nil file
	_ = unix.SetNonblock(fd, true)     // fails only for a closed one
	return d, nil
}

func receiveDescriptor(socket int) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC|unix.MSG_DONTWAIT)
	if err != nil {
		return -1, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return -1, unix.EMFILE // the kernel drops a descriptor that there is no room for
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return -1, err
	}
	return fds[0], nil
}

// ErrBusy is a mount that programs are still using.
var ErrBusy = errors.New("the mount is in use")

// Unmount takes the mount away from dir. It does not wait for the other namespaces that have it.
func Unmount(helper, dir string, evenIfBusy bool) error {
	flags := "-u"
	if evenIfBusy {
		flags = "-uz"
	}
	switch err := runHelper(helper, nil, flags, "--", dir); {
	case err == nil:
		return nil
	case strings.HasSuffix(strings.TrimSuffix(err.Error(), "."), " busy"): // its exit status is 1 for every failure
		return ErrBusy
	default:
		return fmt.Errorf("unmount %s: %w", dir, err)
	}
}

// runHelper runs fusermount3. It sends the device, if it opens one, over socket.
func runHelper(helper string, socket *os.File, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, helper, args...)
	command.Env, command.WaitDelay = []string{"LC_ALL=C"}, 10*time.Second
	if socket != nil {
		command.Env, command.ExtraFiles = append(command.Env, "_FUSE_COMMFD=3"), []*os.File{socket}
	}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
