package supervisor

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	rescanInterval = 20 * time.Millisecond
	// killPatience bounds the wait for a process that even KILL cannot end: one stuck in the
	// kernel, or, without a namespace, one that sudo made root.
	killPatience = 5 * time.Second
)

// family is the command and all its descendants.
type family struct {
	command       int
	commandPaused chan unix.WaitStatus // its latest stop or continuation
	commandExited chan struct{}        // closed once status is set
	status        unix.WaitStatus      // the command's
	gone          chan struct{}        // closed when no descendant is left
}

func watchFamily(command int) *family {
	f := &family{
		command:       command,
		commandPaused: make(chan unix.WaitStatus, 1),
		commandExited: make(chan struct{}),
		gone:          make(chan struct{}),
	}
	go f.reap()
	return f
}

func (f *family) reap() {
	defer close(f.gone)
	for awaited := f.command; ; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WCONTINUED|unix.WALL, nil)
		switch {
		case err == unix.EINTR:
		case err != nil:
			return
		case pid != awaited:
		case status.Stopped() || status.Continued():
			select {
			case <-f.commandPaused:
			default:
			}
			f.commandPaused <- status
		default:
			f.status, awaited = status, 0
			close(f.commandExited)
		}
	}
}

func (f *family) exitCode() int {
	select {
	case <-f.commandExited:
	default:
		return 128 + int(unix.SIGKILL)
	}
	if f.status.Signaled() {
		return 128 + int(f.status.Signal())
	}
	return f.status.ExitStatus()
}

// signal is the one that ended the command, or zero.
func (f *family) signal() unix.Signal {
	select {
	case <-f.commandExited:
		return max(f.status.Signal(), 0)
	default:
		return 0
	}
}

func (f *family) goneWithin(wait time.Duration) bool {
	select {
	case <-f.gone:
		return true
	case <-time.After(wait):
		return false
	}
}

// end sends every process TERM, and KILL after grace. It names all but the command.
func (f *family) end(grace time.Duration) (ended []string) {
	named := map[int]bool{f.command: true}
	signalAll := func(signals ...unix.Signal) {
		for _, each := range descendants() {
			for _, signal := range signals {
				_ = unix.Kill(each.pid, signal)
			}
			if !named[each.pid] && !each.zombie {
				named[each.pid] = true
				ended = append(ended, each.String())
			}
		}
	}
	// TERM goes out once: what starts after it is likely to be a handler's cleaning up.
	signalAll(unix.SIGTERM, unix.SIGCONT)
	if f.goneWithin(grace) {
		return ended
	}
	for deadline := time.Now().Add(killPatience); time.Now().Before(deadline); {
		signalAll(unix.SIGKILL)
		if f.goneWithin(rescanInterval) {
			return ended
		}
	}
	for _, each := range descendants() {
		say(fmt.Sprintf("could not end %s", each))
	}
	return ended
}

func killDescendants() {
	for _, each := range descendants() {
		_ = unix.Kill(each.pid, unix.SIGKILL)
	}
}

type process struct {
	pid, parent     int
	name            string
	zombie, stopped bool
}

func (p process) String() string {
	quoted := strconv.Quote(p.name) // a process chooses its name, control characters included
	return fmt.Sprintf("%s (pid %d)", quoted[1:len(quoted)-1], p.pid)
}

// descendants lists the processes below this one, parents first. It reads all of /proc, because
// not every kernel has the "children" files.
func descendants() []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		if each, ok := readProcess(entry.Name()); ok {
			children[each.parent] = append(children[each.parent], each)
		}
	}
	found := children[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
		delete(children, found[i].pid)
	}
	return found
}

func readProcess(entry string) (process, bool) {
	pid, err := strconv.Atoi(entry)
	if err != nil {
		return process{}, false
	}
	stat, err := os.ReadFile("/proc/" + entry + "/stat")
	nameStart, nameEnd := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if err != nil || nameStart < 0 || nameEnd < nameStart {
		return process{}, false
	}
	found := process{pid: pid, name: string(stat[nameStart+1 : nameEnd])}
	var state string
	_, err = fmt.Sscan(string(stat[nameEnd+1:]), &state, &found.parent)
	found.zombie, found.stopped = state == "Z", state == "T"
	return found, err == nil
}

func isStopped(pid int) bool {
	found, _ := readProcess(strconv.Itoa(pid))
	return found.stopped
}
