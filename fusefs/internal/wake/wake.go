// Package wake gives inotify watchers in a mount the changes that did not come through it.
//
// No FUSE notification raises an inotify event; only a system call does. So a helper process repeats
// each change in the mount, and the filesystem, which knows it by its pid, plays along and changes
// nothing: it denies a name so that the helper can make it, and invents one for it to remove. Those
// answers expire at once, so no other program sees them.
//
// Nothing waits for the helper but one goroutine, which holds no lock of the view. The process lasts
// only while there are changes.
//
// Trap: denying a directory that the kernel holds would break getcwd below it, and detach the
// mounts on it. Such a directory is only touched.
package wake

import (
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/helper"
	"stagefs/overlaystore"
)

const (
	// rest follows each round, so that a file which is being written costs little.
	rest = 20 * time.Millisecond
	// linger is how long the helper waits for more.
	linger = time.Second
	// Past maxNames waiting names, each further directory gets one; past maxDirs of those, none.
	maxNames = 4096
	maxDirs  = 1 << 16
)

type target struct {
	dir  uint64
	name string
}

type change struct {
	target
	dirPath  string
	appeared bool
}

// Waker serves one mount.
type Waker struct {
	mountpoint string
	view       overlaystore.View
	token      uint64
	ready      chan struct{}
	// inMount is full while the helper may be keeping the mount busy.
	inMount chan struct{}

	// These tell the request handlers who the helper is, and what it is doing.
	pid       atomic.Uint32
	step      atomic.Pointer[step]
	lastGhost atomic.Uint64

	mu      sync.Mutex // guards waiting
	waiting round

	helper *helper.Process[request, unix.Errno] // belongs to Run
}

// round is some changes in order, each name once.
type round struct {
	changes []change
	index   map[target]int
	dirs    map[uint64]bool
}

// New returns the Waker of a mount.
func New(mountpoint string) *Waker {
	return &Waker{mountpoint: mountpoint, token: rand.Uint64() | 1<<63, ready: make(chan struct{}, 1), inMount: make(chan struct{}, 1)}
}

// Add queues the changes among notices that the kernel has acted on. It does not wait.
func (w *Waker) Add(notices []overlaystore.Notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, notice := range notices {
		if appeared := notice.What == overlaystore.NameAppeared; appeared || notice.What == overlaystore.NameChanged {
			w.waiting.add(change{target{notice.Dir, notice.Name}, notice.DirPath, appeared})
		}
	}
	if len(w.waiting.changes) > 0 {
		select {
		case w.ready <- struct{}{}:
		default:
		}
	}
}

func (r *round) add(c change) {
	if at, queued := r.index[c.target]; queued {
		c.appeared = c.appeared || r.changes[at].appeared
		r.changes[at] = c
		return
	}
	if len(r.changes) >= maxNames && (r.dirs[c.dir] || len(r.dirs) >= maxDirs) {
		return
	}
	if r.index == nil {
		r.index, r.dirs = map[target]int{}, map[uint64]bool{}
	}
	r.index[c.target], r.dirs[c.dir] = len(r.changes), true
	r.changes = append(r.changes, c)
}

// Run wakes watchers until unmounted is closed.
func (w *Waker) Run(unmounted <-chan struct{}) {
	defer w.dismiss()
	var idle <-chan time.Time
	for {
		select {
		case <-unmounted:
			return
		case <-idle:
			w.dismiss()
		case <-w.ready:
			w.mu.Lock()
			changes := w.waiting.changes
			w.waiting = round{}
			w.mu.Unlock()
			if err := w.repeatAll(changes, unmounted); err != nil {
				slog.Warn("file watchers in the mount have missed a change", "error", err)
				w.dismiss()
			}
			time.Sleep(rest)
			idle = time.After(linger)
		}
	}
}

// Pause keeps the helper out of the mount until resume is called, so that it can be unmounted. It
// gives up on a helper that is waiting behind a program, which keeps the mount busy anyway.
func (w *Waker) Pause() (resume func()) {
	select {
	case w.inMount <- struct{}{}:
		return func() { <-w.inMount }
	case <-time.After(2 * time.Second):
		return func() {}
	}
}

func (w *Waker) repeatAll(changes []change, unmounted <-chan struct{}) error {
	for _, c := range changes {
		select {
		case <-unmounted:
			return nil
		case w.inMount <- struct{}{}:
		}
		err := w.repeat(c)
		if <-w.inMount; err != nil {
			return err
		}
	}
	return nil
}

// repeat raises the events of one change. What the helper may not do, it makes up for by a touch.
func (w *Waker) repeat(c change) error {
	if w.view.Withholds(c.dir, c.name) {
		return nil
	}
	exists, isDir, _ := w.view.Peek(c.dir, c.name)
	var outcome unix.Errno
	var err error
	switch {
	case !exists:
		// ENOENT: a program has looked the name up between the helper's two steps.
		const attempts = 3
		for range attempts {
			if outcome, err = w.ask(remove, c); outcome != unix.ENOENT {
				break
			}
		}
	case c.appeared && isDir:
		if outcome, err = w.ask(makeDir, c); outcome != 0 {
			outcome, err = w.ask(touch, c)
		}
	default:
		if c.appeared {
			_, err = w.ask(makeFile, c)
		}
		if err == nil {
			outcome, err = w.ask(touch, c)
		}
	}
	if err == nil && outcome != 0 {
		c.name = "."
		_, err = w.ask(touch, c)
	}
	return err
}

func (w *Waker) ask(what action, c change) (unix.Errno, error) {
	if w.helper == nil {
		started, err := role.Start(w.mountpoint)
		if err != nil {
			return 0, err
		}
		w.helper = started
		w.pid.Store(uint32(started.PID()))
	}
	w.step.Store(&step{c.target, what})
	return w.helper.Ask(request{Action: what, Dir: c.dirPath, Name: c.name, Token: w.token})
}

func (w *Waker) dismiss() {
	if w.helper != nil {
		w.pid.Store(0) // first: once it has been waited for, another process can have its pid
		w.helper.Stop()
		w.helper = nil
	}
}
