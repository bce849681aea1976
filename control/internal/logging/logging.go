// Package logging sets up the daemon's one logger, which every package reaches through log/slog.
package logging

import (
	"fmt"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/fusefs"
)

// Variable names the level that a daemon starts with.
const Variable = "STAGEFS_LOG"

// mostBytes keeps a trace that was left on from filling the disk.
const mostBytes = 64 << 20

var (
	level  slog.LevelVar
	levels = map[control.LogLevel]slog.Level{
		control.LogError: slog.LevelError, control.LogWarn: slog.LevelWarn, control.LogInfo: slog.LevelInfo,
		control.LogDebug: slog.LevelDebug, control.LogTrace: fusefs.LevelTrace,
	}
)

// Start sends the log to standard error, which is the file at path.
func Start(path string) {
	nameTrace := func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.LevelKey && attr.Value.Any() == fusefs.LevelTrace {
			return slog.String(slog.LevelKey, "TRACE")
		}
		return attr
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(&file{path: path, limit: mostBytes, fd: unix.Stderr}, &slog.HandlerOptions{Level: &level, ReplaceAttr: nameTrace})))
}

// SetLevel makes name the lowest level that is logged.
func SetLevel(name control.LogLevel) error {
	wanted, known := levels[name]
	if !known {
		return control.NewError(control.Invalid, fmt.Sprintf("%.40q is no log level", name), "Use error, warn, info, debug or trace.")
	}
	level.Set(wanted)
	return nil
}

// Level returns the lowest level that is logged.
func Level() control.LogLevel {
	for name, candidate := range levels {
		if candidate == level.Level() {
			return name
		}
	}
	return control.LogInfo
}

// file writes to a descriptor that is open on path. After limit bytes the file moves to PATH.old, and the
// descriptor to a new one, so that a panic is written there too.
type file struct {
	path      string
	fd, limit int

	mu      sync.Mutex // guards written
	written int
}

func (f *file) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.written += len(line); f.written > f.limit {
		f.written = len(line)
		f.startAfresh()
	}
	return unix.Write(f.fd, line)
}

// startAfresh has nowhere to report a failure, after which the old file grows.
func (f *file) startAfresh() {
	if os.Rename(f.path, f.path+".old") != nil {
		return
	}
	if fresh, err := unix.Open(f.path, unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND|unix.O_CLOEXEC, 0o600); err == nil {
		_ = unix.Dup3(fresh, f.fd, 0)
		_ = unix.Close(fresh)
	}
}
