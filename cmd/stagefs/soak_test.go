package main_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// soakWriter is one round of a program in the view. Its log must end up with every line, whatever
// was committed in between.
const soakWriter = `cd "$view/$me"; echo $round >> log
	mkdir -p tree/deep; for n in {1..8}; do seq $((round % 50 * n)) > tree/deep/$n; done
	ln -f tree/deep/1 tree/twin; rm -rf old; mv tree old
	echo $round > t; sync t; mv t saved; test "$(cat saved)" = $round
	cat ../owner/* > /dev/null 2>&1 || true`

const soakOwner = `cd owner; echo $round >> log; echo $round > t; mv t saved; rm -rf d; mkdir d; echo $round > d/f`

// soak runs writers, the owner's edits and commands side by side, and checks that no write is lost.
func (p *project) soak(span time.Duration) {
	t := p.t
	p.sh(`rm -rf ./*; mkdir owner one two three`)
	mount := p.mount()
	jobs := map[string]string{
		"one": soakWriter, "two": soakWriter, "three": soakWriter, "owner": soakOwner,
		"committer": `stagefs commit`,
		"reader":    `stagefs status; stagefs diff; stagefs checkpoint; stagefs gc --keep 3`,
		"other":     `export STAGEFS_SESSION=other; stagefs run -- sh -c "echo $round > scratch; ls -lR || true"; stagefs discard`,
	}
	var (
		group  sync.WaitGroup
		mu     sync.Mutex
		rounds = map[string]int{}
	)
	deadline := time.Now().Add(span)
	for name, script := range jobs {
		group.Go(func() {
			for round := 1; !t.Failed() && (round <= 2 || time.Now().Before(deadline)); round++ {
				result, err := p.try(bashArgv(fmt.Sprintf("view=%s me=%s round=%d; %s", mount, name, round, script))...)
				if err != nil || result.exit != 0 {
					t.Errorf("%s, round %d: exit status %d, %v\n%s\n%s", name, round, result.exit, err, tail(result.stdout), tail(result.stderr))
				}
				mu.Lock()
				rounds[name] = round
				mu.Unlock()
			}
		})
	}
	group.Wait()
	if t.Logf("rounds: %v", rounds); t.Failed() {
		t.FailNow()
	}
	p.stagefs("commit")
	wantSameTree(t, "the view and the real tree", fingerprintOf(t, mount), p.fingerprint())
	for _, name := range []string{"one", "two", "three", "owner"} {
		wantEqual(t, name+"'s files", p.sh(`cd `+name+`; cat log saved`), p.sh(fmt.Sprintf(`seq %d; echo %[1]d`, rounds[name])))
	}
	p.sh(`stagefs fsck; stagefs unmount; stagefs session rm other; stagefs gc --keep 0 --named`)
}

// openFiles lists what the descriptors of a process lead to.
func openFiles(pid int) []string {
	directory := fmt.Sprintf("/proc/%d/fd/", pid)
	entries, _ := os.ReadDir(directory)
	var files []string
	for _, entry := range entries {
		if target, err := os.Readlink(directory + entry.Name()); err == nil {
			files = append(files, target)
		}
	}
	return files
}

var goroutineCreator = regexp.MustCompile(`(?m)^created by (\S+)`)

// quitDaemon ends the daemon, and counts its goroutines by the function that started them.
func (p *project) quitDaemon(pid int) map[string]int {
	noError(p.t, syscall.Kill(pid, syscall.SIGQUIT))
	waitUntil(p.t, "the daemon is gone", func() bool { return syscall.Kill(pid, 0) != nil })
	counts := map[string]int{}
	for _, match := range goroutineCreator.FindAllStringSubmatch(p.sh(`log=$(echo ~/.local/state/stagefs/*/daemon.log); cat $log; : > $log`), -1) {
		if !strings.HasPrefix(match[1], "runtime.") {
			counts[match[1]]++
		}
	}
	if len(counts) == 0 {
		p.t.Fatal("the daemon's log has no goroutines")
	}
	return counts
}

// TestSoak is brief. `make soak` runs it for long.
func TestSoak(t *testing.T) {
	t.Parallel()
	span := 5 * time.Second
	if os.Getenv("STAGEFS_SOAK") != "" {
		span = 10 * time.Minute
	}
	p := newProject(t)
	// The yardstick is a daemon that has done each thing once.
	p.sh(`git init -q; stagefs run -- touch f; stagefs diff; stagefs commit; stagefs unmount`)
	pid := p.daemonPID()
	descriptors, goroutines := len(openFiles(pid)), p.quitDaemon(pid)

	p.stagefs("daemon", "start")
	pid = p.daemonPID()
	p.soak(span)
	wantEqual(t, "mounts", strings.Join(p.mounts(), " "), "")
	if !eventually(30*time.Second, func() bool { return len(openFiles(pid)) <= descriptors }) {
		t.Errorf("%d descriptors have become these:\n%s", descriptors, strings.Join(openFiles(pid), "\n"))
	}
	var left []string
	if !eventually(30*time.Second, func() bool {
		left = p.storeFiles(`-ignore_readdir_race '(' -path '*/bodies/*' -o -path '*/work/*' ')'`)
		return len(left) == 0
	}) {
		t.Errorf("leaked content: %v", left)
	}
	for creator, count := range p.quitDaemon(pid) {
		// One more may belong to a timer or a connection that is just ending.
		if count > goroutines[creator]+1 {
			t.Errorf("%s has left %d goroutines, not %d", creator, count, goroutines[creator])
		}
	}
}
