package mapped

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/moby/sys/mountinfo"
)

// Finder finds the shared mappings of one mount, in the processes that this one may look into.
type Finder struct {
	Mountpoint string

	mu sync.Mutex // guards what follows
	// device is the mount's, as /proc/PID/maps writes it.
	device    []byte
	processes map[string]process // by pid
}

// process is what the last look found. Reading a process's mappings is slow, and is done again only
// after a page fault, without which it cannot have written to a new one.
type process struct {
	faults string
	files  []File
}

// Files returns the files that may have been written through a mapping. They have no Node, and no
// Path unless they were opened at the mount point.
func (f *Finder) Files() ([]File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.findDevice(); err != nil || f.device == nil {
		return nil, err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	found := map[uint64]File{}
	processes := map[string]process{}
	for _, entry := range entries {
		pid := entry.Name()
		faults, alive := faultsOf(pid)
		if !alive {
			continue
		}
		known, seen := f.processes[pid]
		if !seen || known.faults != faults {
			listing, _ := os.ReadFile("/proc/" + pid + "/maps") // another user's, or gone
			known = process{faults, f.sharedFiles(listing)}
		}
		processes[pid] = known
		for _, file := range known.files {
			found[file.Ino] = file
		}
	}
	f.processes = processes
	return slices.Collect(maps.Values(found)), nil
}

func (f *Finder) findDevice() error {
	if f.device != nil {
		return nil
	}
	mounts, err := mountinfo.GetMounts(func(mount *mountinfo.Info) (skip, stop bool) { return mount.Mountpoint != f.Mountpoint, false })
	if err != nil || len(mounts) == 0 {
		return err // with no mount there is nothing to find
	}
	top := mounts[len(mounts)-1]
	f.device = fmt.Appendf(nil, " %02x:%02x ", top.Major, top.Minor)
	return nil
}

// faultsOf returns text that changes with each page fault of a process, and when its pid is used again.
func faultsOf(pid string) (faults string, alive bool) {
	if pid[0] < '0' || pid[0] > '9' {
		return "", false
	}
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	// The fields of proc_pid_stat(5), counted from the one after the name.
	const minorFaults, majorFaults, startTime = 7, 9, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= startTime {
		return "", false
	}
	return fields[minorFaults] + " " + fields[majorFaults] + " " + fields[startTime], true
}

// sharedFiles reads lines such as "7f00-7f10 rw-s 0000 00:2f 1234 /path". A mapping that is read-only
// now may have been written before.
func (f *Finder) sharedFiles(listing []byte) (files []File) {
	for line := range bytes.Lines(listing) {
		before, after, onDevice := bytes.Cut(line, f.device)
		if !onDevice || !bytes.Contains(before, []byte("s ")) {
			continue
		}
		number, rest, _ := strings.Cut(strings.TrimSuffix(string(after), "\n"), " ")
		_, path, _ := strings.Cut(rest, " "+f.Mountpoint+"/")
		if ino, err := strconv.ParseUint(number, 10, 64); err == nil {
			files = append(files, File{Ino: ino, Path: path})
		}
	}
	return files
}
