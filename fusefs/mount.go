package fusefs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/wake"
	"stagefs/overlaystore"
)

const (
	device = "/dev/fuse"
	helper = "fusermount3"
)

// ErrBusy is a mount that programs are still using.
var ErrBusy = errors.New("the mount is in use")

// Options modifies a mount.
type Options struct {
	// AllowOther lets other users in, root and containers among them.
	AllowOther bool
	// Flush must have another process call syncfs at the mount point, and wait for it. Without it,
	// what programs write through shared mappings is seen only when they sync or unmap it.
	Flush func(mountpoint string) error
}

// Supported reports whether this machine has what a mount with these options needs.
func (o Options) Supported() bool { return checkMachine(o) == nil }

// Mount is a mounted session.
type Mount struct {
	dir     string
	options Options
	server  atomic.Pointer[fuse.Server]
	// detached says that dir no longer leads to this mount.
	detached atomic.Bool
	entered  atomic.Bool // see topGuard
	done     chan struct{}
	waker    *wake.Waker // nil in immediate mode
}

// New mounts a session at dir. A session can have one mount at a time.
func New(session *overlaystore.Session, dir string, options Options) (*Mount, error) {
	if err := checkMachine(options); err != nil {
		return nil, err
	}
	m := &Mount{dir: dir, options: options, done: make(chan struct{}), waker: wake.New(dir)}
	view, detach, err := session.Attach(kernel{m})
	if err != nil {
		return nil, err
	}
	served := topGuard{&fileSystem{RawFileSystem: fuse.NewDefaultRawFileSystem(), view: view}, &m.entered}
	err = m.serve(m.waker.Wrap(served, view), &fuse.MountOptions{
		Name: "stagefs", FsName: "stagefs", AllowOther: options.AllowOther,
		Options:              []string{"default_permissions", "noatime"},
		MaxWrite:             1 << 20,
		MaxBackground:        64,
		EnableSymlinkCaching: true,
		DisableSplice:        true,
		// Without KILLPRIV_V2 each write costs a GETXATTR. With AUTO_INVAL_DATA it costs the page cache.
		ExtraCapabilities:    fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_NO_OPENDIR_SUPPORT,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH | fuse.CAP_AUTO_INVAL_DATA,
		Logger:               slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		PanicHandler:         logPanic,
	}, detach)
	if err != nil {
		return nil, err
	}
	go m.waker.Run(m.done)
	return m, nil
}

// serve mounts a filesystem, and calls detach once the kernel has no more use for it.
func (m *Mount) serve(served fuse.RawFileSystem, options *fuse.MountOptions, detach func()) error {
	server, err := fuse.NewServer(served, m.dir, options)
	if err != nil {
		detach()
		return unusable("Check that you can write to the directory. In a container, FUSE needs --device /dev/fuse and --cap-add SYS_ADMIN.",
			"cannot mount at %s: %s", m.dir, strings.TrimSpace(err.Error()))
	}
	m.server.Store(server)
	// WaitMount would use the mount from this process, to guard against polling that it never does.
	go func() {
		server.Serve()
		m.detached.Store(true)
		detach()
		close(m.done)
	}()
	return nil
}

func unusable(remedy, format string, args ...any) error {
	return &overlaystore.Error{Kind: errors.ErrUnsupported, Message: fmt.Sprintf(format, args...) + "; staged work is safe", Remedy: remedy}
}

func helperPath() (string, error) {
	path, err := exec.LookPath(helper)
	if err != nil {
		return exec.LookPath("/bin/" + helper)
	}
	return path, nil
}

// checkMachine names what is missing, which go-fuse reports only as an exit status.
func checkMachine(options Options) error {
	var stat unix.Stat_t
	if unix.Stat(device, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return unusable("Load the module with `sudo modprobe fuse`. Give a container --device /dev/fuse.", "cannot mount: there is no %s", device)
	}
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return unusable("Run `sudo chmod 666 /dev/fuse`, which is its usual mode. Give a container --device /dev/fuse.",
			"cannot mount: cannot open %s: %v", device, err)
	}
	_ = unix.Close(fd)
	if _, err := helperPath(); err != nil {
		return unusable("Install it with `sudo apt-get install fuse3`.", "cannot mount: %s is not installed", helper)
	}
	if options.AllowOther && os.Geteuid() != 0 {
		settings, _ := os.ReadFile("/etc/fuse.conf")
		for line := range bytes.Lines(settings) {
			if setting, _, _ := bytes.Cut(line, []byte("#")); string(bytes.TrimSpace(setting)) == "user_allow_other" {
				return nil
			}
		}
		return unusable("Add the line user_allow_other to /etc/fuse.conf.", "cannot mount for other users: the system does not allow it")
	}
	return nil
}

// Dir returns the mount point.
func (m *Mount) Dir() string { return m.dir }

// Done is closed when the kernel has let go of the mount, in every namespace.
func (m *Mount) Done() <-chan struct{} { return m.done }

// Unmount takes the mount away from its directory, or fails with ErrBusy.
func (m *Mount) Unmount() error {
	if m.waker != nil {
		defer m.waker.Pause()()
	}
	return m.unmount("-u")
}

// Detach takes the mount away even if it is in use. It is served until its last user has gone.
func (m *Mount) Detach() error { return m.unmount("-uz") }

func (m *Mount) unmount(flags string) error {
	if m.detached.Load() {
		return nil
	}
	err := runHelper(flags, m.dir)
	if err == nil {
		m.detached.Store(true)
	}
	return err
}

// runHelper unmounts dir. Server.Unmount would wait for every namespace that has the mount.
func runHelper(flags, dir string) error {
	path, err := helperPath()
	if err != nil {
		return unusable("Install it with `sudo apt-get install fuse3`.", "cannot unmount: %s is not installed", helper)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	command := exec.CommandContext(ctx, path, flags, "--", dir)
	command.Env, command.WaitDelay = []string{"LC_ALL=C"}, time.Second
	output, err := command.CombinedOutput()
	switch {
	case err == nil:
		return nil
	case bytes.Contains(output, []byte("busy")): // its exit status is 1 for every failure
		return ErrBusy
	}
	return fmt.Errorf("unmount %s: %w: %s", dir, err, bytes.TrimSpace(output))
}

// ClearDead unmounts what a daemon that has gone left at dir. It does nothing to any other mount.
func ClearDead(dir string) error {
	for {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.ECONNABORTED) {
			return nil
		}
		if err := runHelper("-uz", dir); err != nil {
			return err
		}
	}
}
