package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/control/internal/logging"
	"stagefs/control/internal/server"
	"stagefs/control/internal/views"
	"stagefs/control/internal/workspace"
)

// Serve is the daemon's main function. It tells its starter how starting went on standard output,
// logs to standard error, and returns when the daemon has stopped.
func Serve(root, version string) error {
	// Threads that wait for the kernel's next request each hold a processor. With none to spare, the
	// runtime takes them back and hands them over again, which cost a quarter of the daemon's time.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 8))
	closeInheritedDescriptors()
	starter, err := takeStandardOutput()
	if err != nil {
		return err
	}
	w, err := workspace.At(root)
	if err != nil {
		return err
	}
	logging.Start(w.Log())
	if name := os.Getenv(logging.Variable); name != "" && logging.SetLevel(control.LogLevel(name)) != nil {
		failure := control.NewError(control.Invalid, fmt.Sprintf("%s is %.40q, which is no log level", logging.Variable, name),
			"Set it to error, warn, info, debug or trace.")
		return errors.Join(failure, json.NewEncoder(starter).Encode(startReport{Error: failure}))
	}
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer release()

	daemon, failure := server.Start(ctx, w, version)
	_ = json.NewEncoder(starter).Encode(startReport{Error: failure}) // the starter may have been interrupted
	starter.Close()
	if failure != nil {
		return failure
	}
	slog.Info("daemon started", "version", version, "pid", os.Getpid())
	defer slog.Info("daemon stopped")
	return daemon.Run()
}

// closeInheritedDescriptors lets go of whatever the first client's caller had open, such as a pipe
// that it reads to the end. All that Go opens is close-on-exec, and so nothing inherited is.
func closeInheritedDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
}

// takeStandardOutput returns standard output, and puts the log in its place.
func takeStandardOutput() (*os.File, error) {
	fd, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, unix.Stderr+1)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "starter"), unix.Dup3(unix.Stderr, unix.Stdout, 0)
}

// ClearDeadMounts unmounts what a killed daemon left, without starting another.
func ClearDeadMounts(place Place) error {
	// Shared, like a client's look for a daemon. It keeps a new one from mounting meanwhile.
	lock := flock.New(place.DaemonLock(), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if free, err := lock.TryRLock(); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if !free {
		return err
	}
	record, _ := place.ReadRecord() // without one there is nothing to clear
	return views.ClearDead(record.Mounts)
}
