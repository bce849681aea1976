package main_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestEverythingWorksWithFewDescriptors(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Files and directories each outnumber the descriptors.
	p.sh(`mkdir real{1..1100}; for d in real*; do echo $d > $d/f; done; git init -q`)
	before := p.fingerprint().without(".git")
	p.sh(`ulimit -n 1024; stagefs daemon start`)
	pid, mount := p.daemonPID(), p.mount()
	wantEqual(t, "the daemon's limit", p.sh(fmt.Sprintf(`awk '/open files/ {print $4, $5}' /proc/%d/limits`, pid)), "1024 1024\n")
	wantSameTree(t, "read through the view", fingerprintOf(t, mount).without(".git"), before)

	// A file with no name has to outlast its descriptor in the daemon.
	wantEqual(t, "an unlinked file", p.staged(`echo kept > t; exec 3<> t; rm t
		for d in real*; do echo more >> $d/f; done; mkdir new{1..100}; for d in new*; do echo $d > $d/f; done
		echo too >> /dev/fd/3; cat <&3`), "kept\ntoo\n")
	view := fingerprintOf(t, mount).without(".git")
	wantEqual(t, "patched files", p.sh(`stagefs diff | grep -c '^diff '`), "1200\n")
	p.stagefs("commit")
	wantSameTree(t, "committed", p.fingerprint().without(".git"), view)
	p.stagefs("undo")
	wantSameTree(t, "undone", p.fingerprint().without(".git"), before)
	p.stagefs("discard")
	wantSameTree(t, "discarded", fingerprintOf(t, mount).without(".git"), before)
	p.stagefs("fsck")
	wantEqual(t, "the daemon", p.daemonPID(), pid)
}

func TestManySessionsMakeFilesAtOnceWithFewDescriptors(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`ulimit -n 256; stagefs daemon start`)
	wantEqual(t, "errors", p.sh(`for n in {1..8}; do views[n]=$(stagefs -s s$n mount); done
		for view in "${views[@]}"; do (for f in {1..200}; do echo $f > "$view/$f"; done) 2>&1 & done; wait`), "")
}

func TestRealEditsShowAfterEventsWereLost(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p d/deep moved replaced; echo one | tee 0 1 same-size saved gone d/deep/f moved/f replaced/f`)
	mount, pid := p.mount(), p.daemonPID()
	fingerprintOf(t, mount)
	_, _ = os.Lstat(mount + "/absent")
	queueLength, err := strconv.Atoi(strings.TrimSpace(p.sh(`cat /proc/sys/fs/inotify/max_queued_events`)))
	noError(t, err)

	noError(t, syscall.Kill(pid, syscall.SIGSTOP))
	resume := func() { noError(t, syscall.Kill(pid, syscall.SIGCONT)) }
	func() {
		defer resume()
		// Two files in turn, because the kernel merges equal events.
		for i := range 2 * queueLength {
			noError(t, os.Chtimes(p.path(strconv.Itoa(i%2)), time.Now(), time.Now()))
		}
		p.sh(`echo two | tee same-size d/deep/f absent t; mv t saved; rm -r gone replaced; mv moved d; mkdir replaced; echo new > replaced/g`)
	}()
	shows := func() bool { return p.shExit(anyExit, `diff -r . `+mount).exit == 0 }
	waitUntil(t, "the view shows the edits whose events were lost", shows)
	p.sh(`echo six | tee d/moved/f replaced/g replaced/h`)
	waitUntil(t, "the view shows later edits", shows)
}
