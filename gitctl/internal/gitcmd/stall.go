package gitcmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A git that hangs, as on a FIFO or behind a stuck wrapper, would keep the user from status and
// discard. No time limit suits every repository, so a query is ended only if it does nothing at all.

// queries are the commands that have no reason to wait for a lock, a server or a person.
var queries = []string{
	"cat-file", "check-attr", "check-ignore", "config", "diff-tree", "for-each-ref", "log", "ls-files", "ls-tree",
	"merge-base", "rev-list", "rev-parse", "symbolic-ref", "version",
}

const (
	stallTick = 100 * time.Millisecond
	patience  = 4 * time.Second
	// One operation asks many questions, so for a while after a stall the others get less time.
	shortPatience = 300 * time.Millisecond
	stallMemory   = 30 * time.Second
)

// lastStall is when a query was last ended; nil if none was.
var lastStall atomic.Pointer[time.Time]

var errStalled = errors.New("it hung, and was stopped")

// runUnlessStalled is cmd.Run for the git command verb.
func runUnlessStalled(cmd *exec.Cmd, verb string) error {
	// A caller that converses through a pipe has its own deadline. Wrapped, that pipe would keep Wait from
	// seeing that git has died.
	if _, converses := cmd.Stdin.(*os.File); converses || !slices.Contains(queries, verb) {
		return cmd.Run()
	}
	streams := &watchedStreams{stdin: cmd.Stdin, stdout: cmd.Stdout}
	if cmd.Stdin != nil {
		cmd.Stdin = streams
	}
	if cmd.Stdout != nil {
		cmd.Stdout = streams
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended, stalled := make(chan struct{}), make(chan bool)
	go func() { stalled <- endIfStalled(cmd.Process.Pid, streams, ended) }()
	err := cmd.Wait()
	close(ended)
	if <-stalled {
		return errStalled
	}
	return err
}

// watchedStreams knows when git may be waiting for its caller, which is no stall.
type watchedStreams struct {
	stdin  io.Reader
	stdout io.Writer
	inUse  atomic.Int32
}

func (s *watchedStreams) Read(buffer []byte) (int, error) {
	s.inUse.Add(1)
	defer s.inUse.Add(-1)
	return s.stdin.Read(buffer)
}

func (s *watchedStreams) Write(data []byte) (int, error) {
	s.inUse.Add(1)
	defer s.inUse.Add(-1)
	return s.stdout.Write(data)
}

func endIfStalled(pid int, streams *watchedStreams, ended <-chan struct{}) (stalled bool) {
	limit := patience
	if last := lastStall.Load(); last != nil && time.Since(*last) < stallMemory {
		limit = shortPatience
	}
	tick := func() (running bool) {
		select {
		case <-ended:
			return false
		case <-time.After(stallTick):
			return true
		}
	}
	var last activity
	for asleep := time.Duration(0); asleep < limit; {
		if !tick() {
			return false
		}
		var now activity
		now.add(pid)
		if asleep += stallTick; now.awake || now.wakeups != last.wakeups || streams.inUse.Load() > 0 {
			asleep = 0
		}
		last = now
	}
	lastStall.Store(new(time.Now()))
	// On SIGTERM git removes its lock files. Its children would keep its output open.
	if last.signal(syscall.SIGTERM); tick() {
		last.signal(syscall.SIGKILL)
	}
	return true
}

// activity is one look at a process and all below it.
type activity struct {
	pids []int
	// awake says that a thread runs or waits for the disk, or that /proc cannot tell.
	awake bool
	// wakeups changes whenever a thread has run.
	wakeups string
}

var threadStatus = regexp.MustCompile(`(?s)\nState:\s+(\w).*\nvoluntary_ctxt_switches:\s+(\d+)`)

func (a *activity) add(pid int) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	a.pids, a.awake = append(a.pids, pid), a.awake || len(threads) == 0
	for _, thread := range threads {
		status, _ := os.ReadFile(thread + "/status")
		children, err := os.ReadFile(thread + "/children")
		fields := threadStatus.FindStringSubmatch(string(status))
		if err != nil || fields == nil || fields[1] == "R" || fields[1] == "D" {
			a.awake = true
			return
		}
		a.wakeups += thread + " " + fields[2] + "\n"
		for child := range strings.FieldsSeq(string(children)) {
			childPID, _ := strconv.Atoi(child)
			a.add(childPID)
		}
	}
}

func (a *activity) signal(signal syscall.Signal) {
	for _, pid := range a.pids {
		_ = syscall.Kill(pid, signal) // it may have ended by itself
	}
}
