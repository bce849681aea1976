package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

type reportedDaemon struct {
	Running  bool   `json:"running"`
	PID      int    `json:"pid"`
	Socket   string `json:"socket"`
	StateDir string `json:"state_dir"`
}

func (p *project) daemonStatus() reportedDaemon {
	p.t.Helper()
	var status reportedDaemon
	p.decode(&status, "daemon", "status")
	return status
}

func (p *project) awaitNoProcesses() {
	p.t.Helper()
	waitUntil(p.t, "the daemon has exited", func() bool { return len(p.processes()) == 0 })
}

func TestDaemonStartsOnlyOnDemand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagefs("daemon", "stop")
	wantEqual(t, "status", p.daemonStatus(), reportedDaemon{})
	wantEqual(t, "files made", p.sh(`find ~ "$XDG_RUNTIME_DIR" -name 'stagefs*'`), "")

	p.stagefs("status")
	first := p.daemonStatus()
	wantEqual(t, "modes", p.sh(fmt.Sprintf(`stat -c %%a '%s' '%s' '%s'`, first.Socket, filepath.Dir(first.Socket), first.StateDir)), "600\n700\n700\n")
	p.stagefs("daemon", "start")
	wantEqual(t, "after a second start", p.daemonStatus(), first)

	p.stagefs("daemon", "stop")
	wantEqual(t, "after stop", p.daemonStatus(), reportedDaemon{})
	wantEqual(t, "runtime files left", p.sh(`ls -A "$XDG_RUNTIME_DIR/stagefs"`), "")
}

func TestDaemonIsDetached(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// cat would wait for ever on a daemon that kept any of these.
	p.sh(`stagefs status 2>&1 7>&1 | cat`)
	pid := p.daemonPID()
	wantEqual(t, "directory, input and process session",
		p.sh(fmt.Sprintf(`cd /proc/%d; readlink cwd fd/0; cut -d' ' -f6 stat`, pid)), fmt.Sprintf("/\n/dev/null\n%d\n", pid))
}

func TestTenFirstCommandsStartOneDaemon(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var pids [10]int
	var all sync.WaitGroup
	for i := range pids {
		all.Go(func() {
			result, err := p.try("stagefs", "daemon", "start", "--json")
			var status reportedDaemon
			if err != nil || result.exit != 0 || json.Unmarshal([]byte(result.stdout), &status) != nil {
				t.Errorf("%+v, %v", result, err)
			}
			pids[i] = status.PID
		})
	}
	all.Wait()
	for _, pid := range pids {
		wantEqual(t, "pid", pid, p.daemonPID())
	}
	wantEqual(t, "lines in the log", p.sh(`wc -l < ~/.local/state/stagefs/*/daemon.log`), "1\n")
}

func TestIdleExitLosesNoClient(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_IDLE", "30ms")
	// The pauses sweep across the moment at which the daemon leaves.
	p.sh(`for pause in $(seq 20 2 80); do stagefs status; sleep 0.0$pause; done`)
	p.awaitNoProcesses()
}

// It is not parallel: the mount namespace of another test would keep a copy of the mount.
func TestDaemonStaysOnlyWhileSomethingIsMounted(t *testing.T) {
	p := newProject(t)
	p.setenv("STAGEFS_IDLE", "200ms")
	p.setenv("STAGEFS_LINGER", "400ms")
	lasting := p.mount("-s", "lasting")
	p.staged(`echo new > f`)
	waitUntil(t, "the run's mount has gone", func() bool { return len(p.mounts()) == 1 })
	p.sh(`echo kept > ` + lasting + `/g`)
	p.sh(`fusermount3 -u ` + lasting)
	p.awaitNoProcesses()
	wantEqual(t, "changes", p.changes()+"; "+p.changes("-s", "lasting"), "added f; added g")
}

func TestTerminatedDaemonUnmountsEvenABusyView(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	file, err := os.Create(p.mount() + "/f")
	noError(t, err)
	defer file.Close()
	_, err = file.WriteString("written\n")
	noError(t, err)
	noError(t, syscall.Kill(p.daemonPID(), syscall.SIGTERM))
	p.awaitNoProcesses()
	wantEqual(t, "mounts", len(p.mounts()), 0)
	wantEqual(t, "content", p.staged(`cat f`), "written\n")
}

func TestNextCommandClearsADeadMount(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"status", "daemon status", "daemon stop"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`mkdir sub`)
			p.sh(`echo a > ` + p.mount() + `/a; echo b > ` + p.mount("-s", "b", "../view") + `/b`)
			p.sh(fmt.Sprintf(`cd ../view/sub; kill -9 %[1]d; while kill -0 %[1]d; do sleep 0.01; done; stagefs %s`, p.daemonPID(), command))
			wantEqual(t, "mounts", len(p.mounts()), 0)
			wantEqual(t, "changes", p.changes()+"; "+p.changes("-s", "b"), "added a; added b")
			wantEqual(t, "content", p.sh(`cat "$(stagefs -s b mount ../view)/b"`), "b\n")
		})
	}
}

func TestDaemonIsFoundWhateverTheRuntimeDirectory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	deep := p.top + "/" + strings.Repeat("long", 40)
	noError(t, os.Mkdir(deep, 0o700))
	p.setenv("XDG_RUNTIME_DIR", deep)
	wantContains(t, p.staged(`echo new > f; stagefs status`), "added", " f")
	first := p.daemonStatus()
	p.setenv("XDG_RUNTIME_DIR", "")
	wantEqual(t, "daemon", p.daemonStatus(), first)

	noError(t, os.Remove(first.Socket))
	wantEqual(t, "daemon after its socket was removed", p.daemonStatus(), first)

	p.stagefs("daemon", "stop")
	p.stagefs("daemon", "start")
	wantContains(t, p.daemonStatus().Socket, fmt.Sprintf("%s/tmp/stagefs-%d/", p.top, os.Geteuid()))
	wantEqual(t, "changes", p.changes(), "added f")
}

func TestReplacedWorkspaceGetsANewDaemon(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo old > f`)
	p.staged(`cat f`)
	p.sh(`cd ..; mv project moved; mkdir project; echo new > project/f`)
	wantEqual(t, "content", p.staged(`cat f`), "new\n")
}

func TestDaemonLeavesWithItsStateDirectory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.mount()
	p.sh(`rm -rf ~/.local/state`)
	p.awaitNoProcesses()
}

func TestStartUpErrorsReachTheUser(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -m 777 "$XDG_RUNTIME_DIR/stagefs"`)
	wantContains(t, p.shExit(1, `stagefs status`).stderr, "only you can use", "chmod 700")
	p.sh(`chmod 700 "$XDG_RUNTIME_DIR/stagefs"; mkdir -m 500 ../sealed`)
	wantContains(t, p.shExit(1, `XDG_STATE_HOME=$PWD/../sealed stagefs status`).stderr, "permission denied", "XDG_STATE_HOME")
	wantContains(t, p.shExit(1, `stagefs -C ~ status`).stderr, "contains the state directory")
}

func TestFullStateDiskIsExplainedAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	p := newProject(t)
	p.setenv("XDG_STATE_HOME", disk)
	p.staged(`echo kept > f`)
	p.stagefs("status")
	p.stagefs("daemon", "stop")
	free := fillDisk(t, disk, 0)
	p.sh(`stagefs daemon start; stagefs daemon stop`) // gives up the ballast
	fillDisk(t, disk, 0)
	p.stagefs("daemon", "start")
	failed := p.shExit(1, `for i in $(seq 500); do stagefs session new s$i; done`)
	wantContains(t, failed.stderr, "disk is full", "Free ")
	free()
	wantEqual(t, "content", p.staged(`cat f`), "kept\n")
}

func TestDamagedStoreIsExplained(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.skipFsck = true
	p.staged(`echo new > f`)
	state := p.daemonStatus().StateDir
	p.stagefs("daemon", "stop")
	p.sh(`find '` + state + `/store' -maxdepth 1 -name '*.db' | while read -r f; do yes | head -c 65536 > "$f" || true; done`)
	failed := p.shExit(1, `stagefs status`)
	wantContains(t, failed.stderr, "damaged")
	if strings.Count(failed.stderr, "\n") < 2 {
		t.Errorf("no remedy in %q", failed.stderr)
	}
}

func TestStopNeverTakesAViewFromARunThatHasBegun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// A run may be refused by a daemon that is stopping, but one that starts must be able to write.
	p.sh(`(until [ -e ../finished ]; do stagefs daemon stop || true; done) &
		for i in $(seq 25); do
			stagefs run -- sh -c "echo >> '$PWD/../begun'; sleep 0.02; echo $i > f$i" || true
		done
		touch ../finished; wait; stagefs run -- sh -c 'echo >> ../begun; touch last'`)
	wantEqual(t, "runs that wrote their file", p.staged(`ls | wc -l`), p.sh(`wc -l < ../begun`))
}

func TestRecoveryIsReportedOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_FAILPOINT", "swap:2")
	p.staged(`echo a > a; echo b > b`)
	wantContains(t, p.shExit(1, `stagefs commit`).stderr, "the daemon ended before it answered", "stagefs status")
	p.setenv("STAGEFS_FAILPOINT", "")
	wantContains(t, p.shExit(0, `stagefs status`).stderr, "interrupted")
	wantEqual(t, "the second time", p.shExit(0, `stagefs status`).stderr, "")
}
