package callers

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// identity tells a process from a later one with its number.
type identity struct {
	pid     int
	started uint64
}

// process is what /proc said about one.
type process struct {
	identity
	parent int
	argv   []string
}

// maxProcFile leaves room for the start of a script behind a sandbox's many options.
const maxProcFile = 64 << 10

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

// readProc returns the start of a file of a process; nothing if that has gone. It makes three system
// calls where os.ReadFile makes seven, and a write is waiting.
func readProc(pid int, name string) []byte {
	fd, err := unix.Open(procPath(pid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	content := make([]byte, 2048)
	size, _ := unix.Read(fd, content)
	if size == len(content) {
		content = make([]byte, maxProcFile)
		size, _ = unix.Pread(fd, content, 0)
	}
	return content[:max(size, 0)]
}

func readArgv(pid int) []string {
	line := bytes.TrimRight(readProc(pid, "cmdline"), "\x00")
	if len(line) == 0 {
		return nil
	}
	return strings.Split(string(line), "\x00")
}

// readStat returns a process without its argv. isThread says that pid is not the first of its threads.
func readStat(pid int) (p process, isThread, found bool) {
	// These count from the field after the name, which may hold anything.
	const parent, startTime, exitSignal = 1, 19, 35
	stat := readProc(pid, "stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= exitSignal {
		return p, false, false
	}
	p.pid = pid
	p.parent, _ = strconv.Atoi(string(fields[parent]))
	p.started, _ = strconv.ParseUint(string(fields[startTime]), 10, 64)
	return p, string(fields[exitSignal]) == "-1", true
}

// processOf returns the process that a thread belongs to, without its argv.
func processOf(thread int) (process, bool) {
	p, isThread, found := readStat(thread)
	if isThread {
		_, rest, _ := bytes.Cut(readProc(thread, "status"), []byte("\nTgid:\t"))
		number, _, _ := bytes.Cut(rest, []byte("\n"))
		pid, _ := strconv.Atoi(string(number))
		p, _, found = readStat(pid)
	}
	return p, found
}

// hasExited also counts a process that its parent has not waited for yet.
func hasExited(pid int) bool {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return errors.Is(unix.Kill(pid, 0), unix.ESRCH)
	}
	defer unix.Close(fd)
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// isFirstChild tells the program that a supervisor started from the orphans that it has adopted.
func isFirstChild(child process) bool {
	proc, err := os.Open("/proc")
	if err != nil {
		return true
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	for _, name := range names {
		// Process numbers are given out in a circle, which unsigned distances follow.
		pid, err := strconv.Atoi(name)
		if err != nil || uint32(pid-child.parent) >= uint32(child.pid-child.parent) {
			continue
		}
		if sibling, _, _ := readStat(pid); sibling.parent == child.parent && sibling.started <= child.started {
			return false
		}
	}
	return true
}

// outputs returns the files that a process's standard output and error go to.
func outputs(pid int) (paths []string) {
	for _, fd := range []string{"fd/1", "fd/2"} {
		if path, err := os.Readlink(procPath(pid, fd)); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// variable returns the value that a process was started with.
func variable(pid int, name string) string {
	for entry := range bytes.SplitSeq(readProc(pid, "environ"), []byte{0}) {
		if value, found := bytes.CutPrefix(entry, []byte(name+"=")); found {
			return string(value)
		}
	}
	return ""
}
