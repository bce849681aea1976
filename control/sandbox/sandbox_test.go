package sandbox_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"stagefs/control/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Main()
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scriptSpec runs a script where a plain directory stands in for the mount.
func scriptSpec(t testing.TB, script string) sandbox.Spec {
	top := t.TempDir()
	for _, dir := range []string{"project", "private/mount", "home"} {
		check(t, os.MkdirAll(filepath.Join(top, dir), 0o755))
	}
	for _, file := range []string{"project/real", "private/mount/staged", "private/store", "private/socket"} {
		check(t, os.WriteFile(filepath.Join(top, file), nil, 0o644))
	}
	return sandbox.Spec{
		Workspace: top + "/project", Mount: top + "/private/mount", Socket: top + "/private/socket", Session: "s",
		Hidden: []string{top + "/private", top + "/not-made-yet"},
		Argv:   []string{"bash", "-ec", script},
		Env:    []string{"PATH=/usr/bin:/bin", "HOME=" + top + "/home"},
	}
}

func wantOutput(t *testing.T, spec sandbox.Spec, want string) {
	t.Helper()
	var output bytes.Buffer
	spec.Stdout, spec.Stderr = &output, &output
	process, err := sandbox.Start(t.Context(), spec)
	check(t, err)
	result, err := process.Wait()
	check(t, err)
	if result.ExitCode != 0 || output.String() != want {
		t.Errorf("exit %d with output\n%q, want\n%q", result.ExitCode, &output, want)
	}
}

// startAndRead starts a command and returns its first line.
func startAndRead(ctx context.Context, t *testing.T, spec sandbox.Spec) (*sandbox.Process, string) {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { reader.Close() })
	spec.Stdout = writer
	process, err := sandbox.Start(ctx, spec)
	check(t, errors.Join(err, writer.Close()))
	line, err := bufio.NewReader(reader).ReadString('\n')
	check(t, err)
	return process, strings.TrimSpace(line)
}

func isAlive(t *testing.T, pid string) bool {
	t.Helper()
	number, err := strconv.Atoi(pid)
	check(t, err)
	return syscall.Kill(number, 0) == nil
}

func TestOnlyMountAndSocketShowInAHiddenDirectory(t *testing.T) {
	spec := scriptSpec(t, `ls . ../private "$STAGEFS_MOUNT" | xargs; touch ../private/new 2>/dev/null || echo refused`)
	wantOutput(t, spec, ".: staged ../private: mount socket "+spec.Mount+": staged\nrefused\n")
}

func TestBytesThatAreNotTextArriveIntact(t *testing.T) {
	spec := scriptSpec(t, `printf '%s|' "$0" "$1" "$ODD" "${PWD##*/}"; cat`)
	check(t, os.Mkdir(spec.Mount+"/\xfe\n", 0o755))
	spec.Dir = spec.Workspace + "/\xfe\n"
	spec.Argv = append(spec.Argv, "\xff $(x)", "")
	spec.Env = append(spec.Env, "ODD=\xfd=\n")
	spec.Stdin = strings.NewReader("\x00input")
	wantOutput(t, spec, "\xff $(x)||\xfd=\n|\xfe\n|\x00input")
}

func TestADetachedCommandInheritsNothing(t *testing.T) {
	leaked, err := syscall.Open("/dev/null", syscall.O_RDONLY, 0)
	check(t, err)
	defer syscall.Close(leaked)
	t.Setenv("CALLERS_SECRET", "1")
	wantOutput(t, scriptSpec(t, `ls /proc/$$/fd; echo ${CALLERS_SECRET-unset}`), "0\n1\n2\nunset\n")
}

func TestWaitIgnoresInputThatNeverEnds(t *testing.T) {
	spec := scriptSpec(t, "echo done")
	reader, writer := io.Pipe()
	defer writer.Close()
	spec.Stdin = reader
	wantOutput(t, spec, "done\n")
}

func TestCancellingEndsTheWholeTree(t *testing.T) {
	const script = `
		(setsid bash -c 'trap "" TERM; echo $$ >stubborn; exec sleep 600' &)
		until grep -qsx sleep /proc/"$(cat stubborn)"/comm; do sleep 0.01; done
		trap 'exit 7' TERM
		cat stubborn
		sleep 600 & wait`
	for _, keep := range []bool{false, true} {
		spec := scriptSpec(t, script)
		spec.Keep, spec.Grace = keep, 5*time.Second
		ctx, cancel := context.WithCancelCause(t.Context())
		process, stubborn := startAndRead(ctx, t, spec)
		timeUp := errors.New("time is up")
		cancel(timeUp)
		result, err := process.Wait()
		if !errors.Is(err, timeUp) || result.ExitCode != 7 {
			t.Errorf("Wait = %v, %v; want the handler's status and the context's cause", result, err)
		}
		if isAlive(t, stubborn) || !strings.Contains(strings.Join(result.Ended, " "), "sleep (pid "+stubborn+")") {
			t.Errorf("process %s must be ended and named, among %q", stubborn, result.Ended)
		}
	}
}

func TestAForkingSurvivorIsEnded(t *testing.T) {
	spec := scriptSpec(t, `
		trap '' TERM
		hop() { sleep 0.005; setsid bash -c hop & }; export -f hop
		hop; echo started`)
	spec.Grace = 50 * time.Millisecond
	// Wait returns only when every holder of the output pipe has gone.
	wantOutput(t, spec, "started\n")
}

func TestAnEndedProcessCannotWriteToTheTerminalThroughItsName(t *testing.T) {
	spec := scriptSpec(t, `
		mkfifo named never
		(printf 'a) R 1 \033[2J' >/proc/self/comm; echo >named; read <never) &
		read <named; echo`)
	process, _ := startAndRead(t.Context(), t, spec)
	result, err := process.Wait()
	check(t, err)
	if len(result.Ended) != 1 || !regexp.MustCompile(`^a\) R 1 \\x1b\[2J \(pid \d+\)$`).MatchString(result.Ended[0]) {
		t.Errorf("Ended = %q", result.Ended)
	}
}

func TestKeptProcessesDoNotHoldWait(t *testing.T) {
	spec := scriptSpec(t, `sleep 600 & echo $! >pid; echo out`)
	spec.Keep = true
	wantOutput(t, spec, "out\n")
	text, err := os.ReadFile(spec.Mount + "/pid")
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestSignalReachesTheCommand(t *testing.T) {
	process, _ := startAndRead(t.Context(), t, scriptSpec(t, "echo; exec sleep 600"))
	check(t, process.Signal(syscall.SIGUSR1))
	result, err := process.Wait()
	if err != nil || result.ExitCode != 128+int(syscall.SIGUSR1) {
		t.Errorf("Wait = %v, %v", result, err)
	}
}

func TestAKilledSupervisorIsAnError(t *testing.T) {
	spec := scriptSpec(t, "echo $PPID; exec sleep 600")
	spec.Stderr = io.Discard
	process, supervisor := startAndRead(t.Context(), t, spec)
	pid, err := strconv.Atoi(supervisor)
	check(t, err)
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	if _, err := process.Wait(); err == nil || !strings.Contains(err.Error(), "supervisor died") {
		t.Errorf("Wait gave %v", err)
	}
}

func TestAPTYBecomesTheControllingTerminal(t *testing.T) {
	for _, confine := range []bool{false, true} {
		master, slave, err := pty.Open()
		check(t, err)
		defer master.Close()
		spec := scriptSpec(t, `test -c "$(tty)"; echo ready >/dev/tty; exec sleep 600`)
		spec.Stdin, spec.Stdout, spec.Stderr, spec.Attach, spec.Confine = slave, slave, slave, sandbox.Terminal, confine
		process, err := sandbox.Start(t.Context(), spec)
		check(t, errors.Join(err, slave.Close()))
		if line, err := bufio.NewReader(master).ReadString('\n'); line != "ready\r\n" {
			t.Fatalf("the terminal shows %q, %v", line, err)
		}
		_, err = master.WriteString("\x03")
		check(t, err)
		if result, err := process.Wait(); err != nil || result.ExitCode != 130 {
			t.Errorf("after Ctrl-C, Wait = %v, %v", result, err)
		}
	}
}

func TestABadSpecRunsNothing(t *testing.T) {
	for message, spoil := range map[string]func(*sandbox.Spec){
		"no command":             func(s *sandbox.Spec) { s.Argv = nil },
		"not an absolute path":   func(s *sandbox.Spec) { s.Mount = "mount" },
		"no such file":           func(s *sandbox.Spec) { s.Mount += "-gone" },
		"nothing is mounted":     func(s *sandbox.Spec) { s.Mount = t.TempDir() },
		"cannot enter":           func(s *sandbox.Spec) { s.Dir = s.Workspace + "/gone" },
		"not a terminal":         func(s *sandbox.Spec) { s.Attach = sandbox.Terminal },
		"no confinement profile": func(s *sandbox.Spec) { s.Confine, s.Profile = true, "other" },
		"cannot be confined":     func(s *sandbox.Spec) { s.Confine, s.Owner = true, true },
	} {
		spec := scriptSpec(t, "true")
		spoil(&spec)
		if _, err := sandbox.Start(t.Context(), spec); err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("Start gave %v, want %q", err, message)
		}
	}
}

func TestProfileNamesTheAgentBehindAnotherCommand(t *testing.T) {
	spec := scriptSpec(t, `echo >~/.codex/history; mkdir ~/.claude 2>/dev/null || ls -A ~ | grep '^\.c[lo]'`)
	spec.Confine, spec.Profile = true, "codex"
	wantOutput(t, spec, ".codex\n")
}

func TestSyncfs(t *testing.T) {
	check(t, sandbox.Syncfs(t.TempDir()))
	if err := sandbox.Syncfs("/no/such/mount"); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Errorf("Syncfs gave %v", err)
	}
}

func BenchmarkStart(b *testing.B) {
	for name, confine := range map[string]bool{"plain": false, "confined": true} {
		b.Run(name, func(b *testing.B) {
			spec := scriptSpec(b, "")
			spec.Argv, spec.Confine = []string{"true"}, confine
			for b.Loop() {
				process, err := sandbox.Start(b.Context(), spec)
				check(b, err)
				_, err = process.Wait()
				check(b, err)
			}
		})
	}
}
