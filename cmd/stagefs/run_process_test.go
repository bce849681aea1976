package main_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// startRun starts a script under run in a process session of its own, and returns its first line.
func startRun(p *project, script string, flags ...string) (*exec.Cmd, string) {
	p.t.Helper()
	cmd := p.command(append(append([]string{"stagefs", "run"}, flags...), bashArgv(script)...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.StdoutPipe()
	noError(p.t, err)
	noError(p.t, cmd.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	noError(p.t, err)
	return cmd, strings.TrimSpace(line)
}

func processExists(t *testing.T, pid string) bool {
	t.Helper()
	number, err := strconv.Atoi(strings.TrimSpace(pid))
	noError(t, err)
	return syscall.Kill(number, 0) == nil
}

// leaveADaemon prints the id of a double-forked process in a session of its own, once that is ready.
const leaveADaemon = `read -r pid < <(exec setsid -f sh -c 'echo $$; exec sleep 600'); wait $!
	until grep -qx sleep /proc/$pid/comm; do :; done; echo $pid`

func TestRunPassesOnSignals(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGWINCH} {
		cmd, _ := startRun(p, `trap 'exit 77' `+strconv.Itoa(int(signal))+`; echo; while sleep 0.02; do :; done`)
		noError(t, cmd.Process.Signal(signal))
		overdue := time.AfterFunc(p.timeout, p.killEverything)
		_ = cmd.Wait()
		overdue.Stop()
		wantEqual(t, "exit status after "+signal.String(), cmd.ProcessState.ExitCode(), 77)
	}
}

func TestRunEndsWhatOutlivesTheCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, script := range []string{leaveADaemon, `trap '' TERM; ` + leaveADaemon} {
		result := p.stagedExit(0, script)
		wantContains(t, result.stderr, "left running: sleep (pid "+strings.TrimSpace(result.stdout)+")", "--keep")
		wantEqual(t, "the daemon is alive", processExists(t, result.stdout), false)
	}
}

func TestKeepLeavesAProcessWorkingInTheView(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkfifo ../go ../done
		stagefs run --keep setsid -f sh -c 'read x <../go; touch "$PWD/late"; stagefs status >/dev/null; echo $? >../done'
		echo >../go; grep -x 0 ../done`)
	wantEqual(t, "changes", p.changes(), "added late")
}

func TestStopEndsWhatKeepHasLeftInItsSessionAlone(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	keep := func(session, script string) string {
		return p.stagefs("-s", session, "run", "--keep", "--hide-secrets", "--", "bash", "-c", script)
	}
	polite, stubborn, others := keep("a", leaveADaemon), keep("a", `touch new; trap '' TERM; `+leaveADaemon), keep("b", leaveADaemon)
	editor := p.sh(`cd "$(stagefs -s a mount)"; sleep 600 >/dev/null 2>&1 & echo $!`)
	wantContains(t, p.stagefs("session", "stop", "a"), "Stopped sleep (pid "+strings.TrimSpace(polite)+")")
	waitUntil(t, "both have gone", func() bool { return !processExists(t, polite) && !processExists(t, stubborn) })
	wantEqual(t, "the others are alive", processExists(t, others) && processExists(t, editor), true)
	wantEqual(t, "changes", p.changes("-s", "a"), "added new")
	p.sh(`stagefs session stop b; kill ` + editor)
}

func TestNothingSurvivesAKilledRun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, whole := range []int{1, -1} { // the process, then its process group
		cmd, daemon := startRun(p, leaveADaemon+`; exec sleep 600`)
		noError(t, syscall.Kill(whole*cmd.Process.Pid, syscall.SIGKILL))
		_ = cmd.Wait()
		waitUntil(t, "everything has gone", func() bool { return !processExists(t, daemon) && syscall.Kill(-cmd.Process.Pid, 0) != nil })
	}
}

// A keyboard types into a program on a terminal, and reads what that shows.
type keyboard struct {
	*transcript
	master *os.File
}

func onTerminal(p *project, argv ...string) *keyboard {
	p.t.Helper()
	p.setenv("TERM", "dumb")
	cmd := p.command(argv...)
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
	noError(p.t, err)
	k := &keyboard{newTranscript(p.t), master}
	go func() { _, _ = io.Copy(k, master) }()
	p.t.Cleanup(func() {
		_ = cmd.Process.Kill() // bash can miss a SIGHUP that comes as it prints its prompt
		_ = cmd.Wait()
		master.Close()
	})
	return k
}

// press types keys, and waits for each text in turn.
func (k *keyboard) press(keys string, shown ...string) {
	k.t.Helper()
	_, err := k.master.WriteString(keys)
	noError(k.t, err)
	k.await(shown...)
}

// awaitStopped waits for interruptCounter to stop. The shell sees only stagefs do so, and until then
// the program could take the next line.
func (p *project) awaitStopped() {
	p.t.Helper()
	waitUntil(p.t, "the program has stopped", func() bool {
		for pid, arguments := range p.processes() {
			stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
			if strings.HasSuffix(arguments, "python3 program ") && strings.Contains(string(stat), "(python3) T ") {
				return true
			}
		}
		return false
	})
}

// interruptCounter answers each line with the number of interrupts that it has had.
const interruptCounter = `
import os, signal, sys
seen = []
signal.signal(signal.SIGINT, lambda *_: (seen.append(1), os.write(1, b"interrupted\n")))
os.write(1, b"ready\n")
while (line := sys.stdin.readline().strip()) != "quit":
    if line == "suspend":
        os.kill(os.getpid(), signal.SIGSTOP)
    os.write(1, f"{line.upper()} after {len(seen)}\n".encode())
`

func TestCtrlCArrivesOnceWhenCtrlZFollowsOnABusyMachine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	noError(t, os.WriteFile(p.path("program"), []byte(interruptCounter), 0o644))
	p.setenv("PS1", "outer> ")
	k := onTerminal(p, "bash", "--norc")
	k.press("stagefs run sh -c 'echo $PPID >../supervisor; exec python3 program'\n", "ready")
	p.sh(`kill -STOP $(<../supervisor)`)
	k.press("\x03", "interrupted")
	k.press("\x1a", "Stopped", "outer> ")
	p.awaitStopped()
	p.sh(`kill -CONT $(<../supervisor); sleep 0.3`)
	k.press("fg\n", "python3 program")
	k.press("one\n", "ONE after 1")
	k.press("quit\n", "outer> ")
}

func TestRunIsAnOrdinaryJob(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--", "--confine"} {
		t.Run(flags, func(t *testing.T) {
			p := newProject(t)
			noError(t, os.WriteFile(p.path("program"), []byte(interruptCounter), 0o644))
			p.setenv("PS1", "outer> ")
			k := onTerminal(p, "bash", "--norc")
			k.press("", "outer> ")
			k.press("stagefs run "+flags+" python3 program\n", "ready")
			k.press("\x03", "interrupted")
			k.press("one\n", "ONE after 1")
			k.press("\x1a", "Stopped", "outer> ")
			p.awaitStopped()
			k.press("fg\n", "python3 program")
			k.press("suspend\n", "Stopped", "outer> ")
			k.press("fg\n", "SUSPEND after 1")
			k.press("quit\n", "nothing is staged", "outer> ")

			k.press("stagefs run "+flags+" sh -c 'echo up-$((6*7)); exec sleep 600'\n", "up-42")
			k.press("\x03", "outer> ")
			k.press("echo status $?\n", "status 130")
			// The rest of a pipeline keeps the terminal.
			k.press("stagefs run "+flags+" yes | { read y; echo $y$y; read typed </dev/tty; echo $typed$typed; }\n", "yy")
			k.press("ab\n", "abab", "outer> ")
		})
	}
}

func TestAShellHasJobControlAndCanBeSuspended(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("SHELL", "/bin/bash")
	p.setenv("PS1", "outer> ")
	k := onTerminal(p, "bash", "--norc")
	const inner = "(stagefs:default) "
	k.press("stagefs shell\n", inner)
	k.press("sh -c 'echo up-$((6*7)); exec sleep 600'\n", "up-42")
	k.press("\x1a", "Stopped", inner)
	k.press("kill -KILL %1; disown -a; suspend\n", "Stopped", "outer> ")
	k.press("fg\n", inner)
	k.press("touch made; exit 6\n", "1 change staged", "outer> ")
	k.press("echo status $?\n", "status 6")
}

func TestCtrlZDoesNothingWhereNoShellCouldResume(t *testing.T) {
	t.Parallel()
	k := onTerminal(newProject(t), "stagefs", "run", "sh", "-c", `echo ready; read line; echo $line$line`)
	k.press("", "ready")
	k.press("\x1a", "^Z")
	k.press("ab\n", "abab", "nothing is staged")
}
