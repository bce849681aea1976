package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestASweepOfTheTemporaryDirectoryReachesNoMount(t *testing.T) {
	t.Parallel()
	for name, runtimeDir := range map[string]string{"no runtime directory": "", "a temporary one": "/tmp/runtime"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			if runtimeDir != "" {
				runtimeDir = p.top + runtimeDir
				noError(t, os.Mkdir(runtimeDir, 0o700))
			}
			p.setenv("XDG_RUNTIME_DIR", runtimeDir)
			wantContains(t, p.shExit(anyExit, `echo old > f; stagefs doctor`).stdout, "a trial mount worked") // other tests make dead mounts
			p.stagefs("run", "--confine", "sh", "-c", "echo hours > new")
			p.sh(`find "$TMPDIR" -mindepth 2 -delete`)
			wantEqual(t, "what a run sees", p.staged(`cat new f; ls ~/.local/state/stagefs/*`), "hours\nold\nmounts\n")
			wantContains(t, p.sh(`cd "$(stagefs -s other mount)"; stagefs status`), "Session other: no changes\n")
		})
	}
}

func TestTheEndOfEachRunCanBeRestored(t *testing.T) {
	t.Parallel()
	for name, run := range map[string]string{
		"run":          `stagefs run -- sh -c 'echo hours > new'`,
		"a failed run": `stagefs run -- sh -c 'echo hours > new; exit 1' || true`,
		"shell":        `SHELL=sh stagefs shell <<< 'echo hours > new'`,
		"exec.run":     `stagefs call exec.run '{"argv":["sh","-c","echo hours > new"]}'`,
		"a killed run": `mkfifo ../up; stagefs run -- sh -c 'echo hours > new; echo > ../up; sleep 100' & read < ../up; kill -9 $!
			until stagefs log | grep '(after'; do sleep 0.05; done`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`echo old > f; ` + run)
			p.sh(`view=$(stagefs mount); rm "$view"/new "$view"/f`)
			last := p.log().Entries[0]
			wantContains(t, last.After, "sh")
			p.stagefs("restore", fmt.Sprint(last.ID))
			wantEqual(t, "restored", p.staged(`cat new f`), "hours\nold\n")
		})
	}
}

func TestARunEndsWithItsDaemon(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct{ command, signal string }{
		"killed":                     {`sleep 1000 & wait`, "KILL"},
		"terminated":                 {`sleep 1000`, "TERM"},
		"a command that will not go": {`trap "" TERM; sleep 1000`, "KILL"},
		"a command that exits 0":     {`trap "exit 0" TERM; while touch x; do :; done; exit 0`, "KILL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.setenv("SCRIPT", `if [ -e work ]; then cat work; exit; fi; echo hours > work; echo > ../up; `+each.command)
			p.stagefs("daemon", "start")
			said := p.shExit(1, fmt.Sprintf(`mkfifo ../up; stagefs -s task run --no-network -- sh -c "$SCRIPT" &
				read < ../up; kill -%s %d; wait $!`, each.signal, p.daemonPID())).stderr
			wantContains(t, said, "the daemon ended", "daemon.log", "`stagefs -s task run --no-network -- sh -c ")
			p.awaitNoProcesses()
			wantEqual(t, "the hint", p.sh(strings.Split(said, "`")[3]), "hours\n")
		})
	}
}

func TestAnImmediateRunOutlivesItsDaemon(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagefs("session", "mode", "immediate")
	p.staged(fmt.Sprintf(`kill -9 %[1]d; while kill -0 %[1]d; do sleep 0.01; done; sleep 0.2; echo done > f`, p.daemonPID()))
	wantEqual(t, "the real file", p.sh(`cat f`), "done\n")
}
