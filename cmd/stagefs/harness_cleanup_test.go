package main_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// daemonPID asks the running daemon for its process id.
func (p *project) daemonPID() int {
	p.t.Helper()
	var status struct {
		PID int `json:"pid"`
	}
	p.decode(&status, "daemon", "status")
	if status.PID <= 0 {
		p.t.Fatal("no daemon is running")
	}
	return status.PID
}

// killDaemon sends the daemon SIGKILL and waits until it is gone.
func (p *project) killDaemon() {
	p.t.Helper()
	pid := p.daemonPID()
	noError(p.t, syscall.Kill(pid, syscall.SIGKILL))
	waitUntil(p.t, "the daemon is gone", func() bool { return syscall.Kill(pid, 0) != nil })
}

// processes maps the id of each live process that the project started to its command line.
func (p *project) processes() map[int]string {
	found := map[int]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A process that ends meanwhile reads as empty.
		environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
		arguments, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if mark := []byte(p.top + "/"); bytes.Contains(environment, mark) || bytes.Contains(arguments, mark) {
			found[pid] = strings.ReplaceAll(string(arguments), "\x00", " ")
		}
	}
	return found
}

// mounts lists the mount points inside the project's directories.
func (p *project) mounts() []string {
	p.t.Helper()
	table, err := os.ReadFile("/proc/self/mountinfo")
	noError(p.t, err)
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	var points []string
	for line := range strings.Lines(string(table)) {
		if point := unescape.Replace(strings.Split(line, " ")[4]); strings.HasPrefix(point, p.top+"/") {
			points = append(points, point)
		}
	}
	return points
}

// killEverything ends the project's processes. SIGQUIT comes first, so that a hung daemon leaves its
// stacks in its log.
func (p *project) killEverything() {
	for _, signal := range []syscall.Signal{syscall.SIGQUIT, syscall.SIGKILL} {
		for pid := range p.processes() {
			_ = syscall.Kill(pid, signal) // It may have ended by itself.
		}
		eventually(2*time.Second, func() bool { return len(p.processes()) == 0 })
	}
}

// cleanUp checks the store and stops the daemon. It fails the test on damage, a leak or a data race.
func (p *project) cleanUp() {
	if !p.skipFsck && !p.t.Failed() {
		p.lastCommand("fsck")
	}
	if len(p.processes()) > 0 {
		p.lastCommand("daemon", "stop")
	}
	if !eventually(15*time.Second, func() bool { return len(p.processes()) == 0 }) {
		p.t.Errorf("leaked processes: %v", p.processes())
		p.killEverything()
	}
	for _, point := range p.mounts() {
		p.t.Errorf("leaked mount: %s", point)
		if output, err := exec.Command("fusermount3", "-uz", point).CombinedOutput(); err != nil {
			p.t.Fatalf("fusermount3: %v: %s", err, output)
		}
	}
	reports, _ := filepath.Glob(p.top + "/races/*")
	for _, name := range reports {
		report, _ := os.ReadFile(name)
		p.t.Errorf("data race in stagefs:\n%s", report)
	}
	if p.t.Failed() {
		p.showDaemonLogs()
	}
	noError(p.t, removeTree(p.top))
}

func (p *project) lastCommand(args ...string) {
	var result outcome
	var err error
	// The daemon ends a run a moment after its processes have gone.
	eventually(15*time.Second, func() bool {
		result, err = p.try(append([]string{"stagefs"}, args...)...)
		return err != nil || !strings.Contains(result.stderr, "in use by a run")
	})
	if err != nil || result.exit != 0 {
		p.t.Errorf("stagefs %v after the test: exit status %d, %v\n%s%s", args, result.exit, err, result.stdout, result.stderr)
	}
}

func (p *project) showDaemonLogs() {
	for _, directory := range []string{p.home + "/.local/state", p.runtimeDir} {
		logs, _ := filepath.Glob(directory + "/stagefs/*/daemon.log")
		for _, name := range logs {
			if text, _ := os.ReadFile(name); len(text) > 0 {
				p.t.Logf("%s:\n%.60000s", name, text)
			}
		}
	}
}

// removeTree is os.RemoveAll for a tree that may hold read-only directories.
func removeTree(top string) error {
	err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o700)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("removing %s: %w", top, err)
	}
	return os.RemoveAll(top)
}
