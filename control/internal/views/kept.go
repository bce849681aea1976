package views

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/moby/sys/mountinfo"

	"stagefs/control/internal/workspace"
)

const (
	// keptGrace is how long a kept process may take to end before it is killed.
	keptGrace  = 3 * time.Second
	keptRescan = 50 * time.Millisecond
)

// EndKept ends what `run --keep` has left in a session, and names it. left is what had not gone when ctx ended.
// It spares the programs that only use the session's lasting mount, such as an editor.
func (m *Manager) EndKept(ctx context.Context, session string) (ended, left []string) {
	v, state := m.lookup(session)
	if v == nil || !state.lasting || state.runs > 0 { // a run's processes would pass for kept ones
		return nil, nil
	}
	mounts, _ := workspace.Views() // with none, no process is found
	mount := topmost(mounts, v.dir)
	asked := map[int]bool{}
	for began := time.Now(); mount != nil && ctx.Err() == nil && m.Runs(session) == 0; time.Sleep(keptRescan) {
		left = nil
		for _, pid := range processesWith(mount, m.config.Workspace.Root) {
			comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
			name := fmt.Sprintf("%s (pid %d)", strings.TrimSpace(string(comm)), pid)
			// A signal that fails leaves the process to be found again, unless it has gone.
			if left = append(left, name); !asked[pid] {
				asked[pid], ended = true, append(ended, name)
				_ = syscall.Kill(pid, syscall.SIGTERM)
			} else if time.Since(began) > keptGrace {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
		if left == nil {
			break
		}
	}
	return ended, left
}

// processesWith finds those that have a mount at the project's own path, as only a run's have.
func processesWith(mount *mountinfo.Info, root string) (pids []int) {
	tables, _ := filepath.Glob("/proc/[0-9]*/mountinfo")
	for _, table := range tables {
		text, _ := os.ReadFile(table) // that of a process which has ended is empty
		mounts, _ := mountinfo.GetMountsFromReader(bytes.NewReader(text), nil)
		if seen := topmost(mounts, root); seen != nil && seen.Major == mount.Major && seen.Minor == mount.Minor {
			if pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(table))); pid != os.Getpid() {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// topmost is nil if nothing is mounted at dir.
func topmost(mounts []*mountinfo.Info, dir string) *mountinfo.Info {
	for _, mount := range slices.Backward(mounts) {
		if mount.Mountpoint == dir {
			return mount
		}
	}
	return nil
}
