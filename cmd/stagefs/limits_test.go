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

// unwatchedEdits are made in a directory that holds f, link and d/g.
const unwatchedEdits = `'echo two > f' 'echo six > f' 'echo longer >> f' 'echo saved > t; mv t f' 'chmod 700 f d' 'ln -sfn d link'
	'touch absent' 'mv d e' 'echo ten > e/g' 'rm -r e f; mkdir f'`

func TestRealEditsShowWithTooFewWatches(t *testing.T) {
	t.Parallel()
	for _, watches := range []int{0, 2} {
		t.Run(strconv.Itoa(watches), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`mkdir -p a/b/d; cd a/b; echo one | tee f d/g; ln -s f link`)
			// The limit is that of a new user namespace, so the machine's stays as it is.
			got := p.execute(0, append([]string{"unshare", "--map-root-user", "--mount"}, bashArgv(fmt.Sprintf(`
				echo %d > /proc/sys/user/max_inotify_watches
				trap 'stagefs daemon stop > /dev/null' EXIT
				view=$(stagefs mount)
				show() (cd "$1/a/b"; cat f d/g e/g absent 2>&1; find . -mindepth 1 -printf '%%P %%M %%l\n' | sort)
				echo staged > "$view/a/mine"
				for edit in %s; do
					show "$view" > /dev/null || true
					(cd a/b; eval "$edit")
					sleep 0.1
					# One look must be enough: a build tool takes no second one.
					diff <(set +e; show "$view") <(set +e; show .) || echo "stale after: $edit"
				done
				for n in {10..39}; do
					echo $n > a/b/same-size; sleep 0.1
					read -r got < "$view/a/b/same-size"; test $got = $n || echo "read $got for $n"
				done
				echo real > a/theirs; stagefs commit > /dev/null; cat a/mine "$view/a/theirs"
				cat /proc/$(stagefs daemon status --json | grep -oP '"pid": ?\K\d+')/fdinfo/* 2>&1 | grep -c '^inotify' || true`,
				watches, strings.ReplaceAll(unwatchedEdits, "\n", "")))...)...)
			wantEqual(t, "output", got.stdout, fmt.Sprintf("staged\nreal\n%d\n", watches))
		})
	}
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
