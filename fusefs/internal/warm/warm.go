// Package warm teaches the kernel the names of a new mount before a program asks for them.
//
// A helper process of the lowest priority lists the directories, one at a time and top down. It works
// only while no program is asking any mount of this process, so a short run is over before it starts.
package warm

import (
	"fmt"
	"log/slog"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/device"
)

const (
	// quiet is how long the mounts must have had no request.
	quiet = 200 * time.Millisecond
	// maxNames bounds what all mounts together have warmed. The daemon keeps about 600 bytes for each.
	maxNames = 150_000
	lowest   = 19
)

var (
	// turn is full while a mount is being warmed.
	turn = make(chan struct{}, 1)
	// names counts towards maxNames.
	names  atomic.Int64
	newest atomic.Pointer[Warmer]
)

// Warmer serves one mount.
type Warmer struct {
	mountpoint string
	// wanted picks the directories. idle reports a mount that only lingers.
	wanted func(dir string) bool
	idle   func() bool

	stopped chan struct{}
	stop    func()
	// inMount is full while the helper keeps the mount busy.
	inMount chan struct{}
}

// New returns the Warmer of a mount.
func New(mountpoint string, wanted func(dir string) bool, idle func() bool) *Warmer {
	w := &Warmer{mountpoint: mountpoint, wanted: wanted, idle: idle, stopped: make(chan struct{}), inMount: make(chan struct{}, 1)}
	w.stop = sync.OnceFunc(func() { close(w.stopped) })
	newest.Store(w)
	return w
}

// Stop takes the helper out of the mount for good. It gives up on one that is waiting behind a
// program, which keeps the mount busy anyway.
func (w *Warmer) Stop() {
	w.stop()
	select {
	case w.inMount <- struct{}{}:
		<-w.inMount
	case <-time.After(2 * time.Second):
	}
}

// Run warms the mount, and returns when unmounted is closed.
func (w *Warmer) Run(unmounted <-chan struct{}) {
	go func() {
		<-unmounted
		w.stop()
	}()
	var warmed int64
	if w.awaitTurn() {
		var err error
		if warmed, err = w.walk(); err != nil {
			slog.Warn("first reads in the mount will be slow", "error", err)
		}
		<-turn
	}
	<-unmounted
	names.Add(-warmed)
	newest.CompareAndSwap(w, nil)
}

// awaitTurn passes over mounts that only linger, but for the newest: the next run is likely to be in that.
func (w *Warmer) awaitTurn() bool {
	for w.awaitQuiet() {
		if w.idle() && newest.Load() != w {
			w.sleep(time.Second)
			continue
		}
		select {
		case turn <- struct{}{}:
			return true
		case <-w.stopped:
		}
	}
	return false
}

// sleep is false once the Warmer has been stopped, as awaitQuiet is.
func (w *Warmer) sleep(length time.Duration) bool {
	select {
	case <-w.stopped:
		return false
	case <-time.After(length):
		return true
	}
}

func (w *Warmer) awaitQuiet() bool {
	for {
		before := device.Requests()
		if !w.sleep(quiet) {
			return false
		}
		if device.Requests() == before {
			return true
		}
	}
}

func (w *Warmer) walk() (warmed int64, _ error) {
	if names.Load() >= maxNames {
		return 0, nil
	}
	process, err := role.Start(w.mountpoint)
	if err != nil {
		return 0, err
	}
	defer process.Stop()
	defer device.InBackground(process.PID())()
	if err := unix.Setpriority(unix.PRIO_PROCESS, process.PID(), lowest); err != nil {
		return 0, err
	}
	queue, requests := []string{"."}, device.Requests()
	for dirsLeft := maxDirs(); len(queue) > 0 && dirsLeft > 0 && names.Load() < maxNames; queue = queue[1:] {
		dir := queue[0]
		if !w.wanted(dir) {
			continue
		}
		if device.Requests() != requests {
			w.awaitQuiet()
			requests = device.Requests()
		}
		if !w.enter() {
			break
		}
		found, err := process.Ask(dir)
		<-w.inMount
		if err != nil {
			return warmed, err
		}
		warmed += int64(found.Names)
		names.Add(int64(found.Names))
		dirsLeft -= len(found.Subdirs)
		for _, name := range found.Subdirs {
			queue = append(queue, path.Join(dir, name))
		}
	}
	return warmed, nil
}

func (w *Warmer) enter() bool {
	w.inMount <- struct{}{}
	select {
	case <-w.stopped:
		<-w.inMount
		return false
	default:
		return true
	}
}

// maxDirs leaves most of the user's inotify watches to programs: each directory that is seen takes one.
func maxDirs() int {
	watches := 8192
	if limit, err := os.ReadFile("/proc/sys/user/max_inotify_watches"); err == nil {
		_, _ = fmt.Sscan(string(limit), &watches)
	}
	return watches / 4
}
