package fusefs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/device"
	"stagefs/fusefs/internal/mapped"
	"stagefs/fusefs/internal/wake"
	"stagefs/fusefs/internal/warm"
	"stagefs/overlaystore"
)

const (
	devicePath = "/dev/fuse"
	helper     = "fusermount3"
)

// LevelTrace is the level of log/slog at which mounts log each request and its reply.
const LevelTrace = device.LevelTrace

// ErrBusy is a mount that programs are still using.
var ErrBusy = device.ErrBusy

// Options modifies a mount.
type Options struct {
	// AllowOther lets other users in, root and containers among them.
	AllowOther bool
	// Flush, if set, is called before the mount brings in what was written through shared mappings.
	//
	// Deprecated: the mount needs no help with that.
	Flush func(mountpoint string) error
	// Idle, if set, reports that no program is using the mount, which spares it some work.
	Idle func() bool
	// Warm, if set, picks the directories whose names the kernel is to learn in idle time. It is asked
	// about "." and then about the subdirectories of those that it picks.
	Warm func(dir string) bool
	// Identify, if set, says whose steps the changes of a thread belong to. The kernel itself is thread 0.
	Identify func(thread uint32) *overlaystore.Writer
	// Passes prepares the mount for Grant.
	Passes bool
}

func (o Options) idle() bool { return o.Idle != nil && o.Idle() }

// Supported reports whether this machine has what a mount with these options needs.
func (o Options) Supported() bool {
	_, err := checkMachine(o)
	return err == nil
}

// Mount is a mounted session.
type Mount struct {
	dir     string
	options Options
	device  atomic.Pointer[device.Device]
	// detached says that dir no longer leads to this mount.
	detached atomic.Bool
	entered  atomic.Bool // see topGuard
	done     chan struct{}
	mappings mapped.Finder

	// A mount in immediate mode has none of these.
	view   overlaystore.View
	waker  *wake.Waker
	warmer *warm.Warmer
	// passing is nil without Options.Passes.
	passing *passing
}

// New mounts a session at dir. A session can have one mount at a time.
func New(session *overlaystore.Session, dir string, options Options) (*Mount, error) {
	helperPath, err := checkMachine(options)
	if err != nil {
		return nil, err
	}
	m := &Mount{dir: dir, options: options, done: make(chan struct{}), waker: wake.New(dir)}
	view, detach, err := session.Attach(kernel{m})
	if err != nil {
		return nil, err
	}
	m.view = view
	fs := &fileSystem{RawFileSystem: fuse.NewDefaultRawFileSystem(), view: view, identify: options.Identify, keepsMissing: keepsMissingNames(kernelRelease())}
	served := m.waker.Wrap(topGuard{fs, &m.entered}, view)
	if options.Passes {
		m.passing = &passing{RawFileSystem: served, view: session.View()}
		served, fs.contested = m.passing, m.passing.isContested
	}
	err = m.serve(helperPath, served, stagedMountOptions(), detach)
	if err != nil {
		return nil, err
	}
	go m.waker.Run(m.done)
	if options.Warm != nil {
		m.warmer = warm.New(dir, m.worthWarming, options.idle)
		go m.warmer.Run(m.done)
	}
	return m, nil
}

func stagedMountOptions() *fuse.MountOptions {
	return &fuse.MountOptions{
		Options:              []string{"noatime"},
		MaxBackground:        64,
		EnableSymlinkCaching: true,
		// Without KILLPRIV_V2 each write costs a GETXATTR. With AUTO_INVAL_DATA it costs the page cache.
		ExtraCapabilities:    fuse.CAP_HANDLE_KILLPRIV_V2 | fuse.CAP_NO_OPENDIR_SUPPORT,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH | fuse.CAP_AUTO_INVAL_DATA,
	}
}

// worthWarming is false where the kernel would forget at once, as on NFS.
func (m *Mount) worthWarming(dir string) bool {
	top, err := m.view.GetAttr(overlaystore.RootID)
	return err == nil && !top.Volatile && m.options.Warm(dir)
}

// serve mounts a filesystem, and calls detach once the kernel has no more use for it.
func (m *Mount) serve(helperPath string, served fuse.RawFileSystem, options *fuse.MountOptions, detach func()) error {
	options.MaxWrite, options.PanicHandler = device.MaxTransfer, exitOnPanic
	options.Logger = slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug)
	flags := append(options.Options, "default_permissions", "fsname=stagefs", "subtype=stagefs")
	if m.options.AllowOther {
		flags = append(flags, "allow_other")
	}
	mounted, err := device.Mount(helperPath, m.dir, flags)
	if err != nil {
		detach()
		remedy := cmp.Or(BarredPlace(m.dir), "Check that you can write to the directory. In a container, FUSE needs --device /dev/fuse and --cap-add SYS_ADMIN.")
		return unusable(remedy, "cannot mount at %s: %v", m.dir, err)
	}
	m.mappings.Mountpoint = m.dir
	m.device.Store(mounted)
	go func() {
		mounted.Serve(served, options)
		m.detached.Store(true)
		detach()
		if m.passing != nil {
			m.passing.real.forgetAll()
		}
		close(m.done)
	}()
	return nil
}

func unusable(remedy, format string, args ...any) error {
	return &overlaystore.Error{Kind: errors.ErrUnsupported, Message: fmt.Sprintf(format, args...) + "; staged work is safe", Remedy: remedy}
}

// findHelper returns the path of fusermount3, which the daemon's PATH may not lead to.
func findHelper(action string) (string, error) {
	for _, name := range []string{helper, "/bin/" + helper} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", unusable("Install it with `sudo apt-get install fuse3`.", "cannot %s: %s is not installed", action, helper)
}

// checkMachine returns the path of fusermount3, or names what is missing, and the remedy.
func checkMachine(options Options) (helperPath string, err error) {
	var stat unix.Stat_t
	if unix.Stat(devicePath, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return "", unusable("Load the module with `sudo modprobe fuse`. Give a container --device /dev/fuse.", "cannot mount: there is no %s", devicePath)
	}
	fd, err := unix.Open(devicePath, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", unusable("Run `sudo chmod 666 /dev/fuse`, which is its usual mode. Give a container --device /dev/fuse.",
			"cannot mount: cannot open %s: %v", devicePath, err)
	}
	_ = unix.Close(fd)
	if helperPath, err = findHelper("mount"); err != nil {
		return "", err
	}
	if options.AllowOther && os.Geteuid() != 0 {
		settings, _ := os.ReadFile("/etc/fuse.conf")
		for line := range bytes.Lines(settings) {
			if setting, _, _ := bytes.Cut(line, []byte("#")); string(bytes.TrimSpace(setting)) == "user_allow_other" {
				return helperPath, nil
			}
		}
		return "", unusable("Add the line user_allow_other to /etc/fuse.conf.", "cannot mount for other users: the system does not allow it")
	}
	return helperPath, nil
}

func (m *Mount) isImmediate() bool { return m.waker == nil }

// Dir returns the mount point.
func (m *Mount) Dir() string { return m.dir }

// Done is closed when the kernel has let go of the mount, in every namespace.
func (m *Mount) Done() <-chan struct{} { return m.done }

// Unmount takes the mount away from its directory, or fails with ErrBusy.
func (m *Mount) Unmount() error {
	if !m.isImmediate() {
		defer m.waker.Pause()()
	}
	return m.unmount(false)
}

// Detach takes the mount away even if it is in use. It is served until its last user has gone.
func (m *Mount) Detach() error {
	// Programs that are still in there may hold dirty pages.
	flushErr := m.flush()
	return errors.Join(flushErr, m.unmount(true))
}

func (m *Mount) unmount(evenIfBusy bool) error {
	if m.detached.Load() {
		return nil
	}
	if m.warmer != nil {
		m.warmer.Stop()
	}
	err := unmount(m.dir, evenIfBusy)
	if err == nil {
		m.detached.Store(true)
	}
	return err
}

func unmount(dir string, evenIfBusy bool) error {
	path, err := findHelper("unmount")
	if err != nil {
		return err
	}
	return device.Unmount(path, dir, evenIfBusy)
}

// ClearDead unmounts what a daemon that has gone left at dir. It does nothing to any other mount.
func ClearDead(dir string) error {
	for {
		var stat unix.Statfs_t
		if err := unix.Statfs(dir, &stat); !errors.Is(err, unix.ENOTCONN) && !errors.Is(err, unix.ECONNABORTED) {
			return nil
		}
		if err := unmount(dir, true); err != nil {
			return err
		}
	}
}
