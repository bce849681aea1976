package main_test

import (
	"fmt"
	"strings"
	"testing"

	"stagefs/control"
)

// readUntil follows a kept command from a result on, and adds up its output.
func readUntil(t *testing.T, client *control.Client, from control.ExecResult, done func(control.ExecResult) bool) control.ExecResult {
	t.Helper()
	for !done(from) {
		next, err := client.ReadExec(t.Context(), control.ReadExecParams{ExecID: from.ExecID, Offset: *from.NextOffset, WaitMS: 60_000})
		noError(t, err)
		next.Stdout, next.Stderr = from.Stdout+next.Stdout, from.Stderr+next.Stderr
		if from = next; !from.Running && !done(from) {
			t.Fatalf("it ended early: %+v", from)
		}
	}
	return from
}

func TestAYieldedCommandOutlastsItsConnection(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := p.dialOwner()
	quick := mustExec(t, first, control.ExecParams{Command: script(`echo quick; exit 3`), YieldMS: new(int64(600_000))})
	wantEqual(t, "a quick command", fmt.Sprint(quick.Running, quick.ExitCode, quick.ExecID, quick.Stdout), "false 3quick\n")
	_, err := first.Exec(t.Context(), control.ExecParams{Command: control.Command{Argv: []string{"true"}, Cwd: "missing"}, YieldMS: new(int64)})
	wantEqual(t, "a command that cannot start", errorKind(err), control.NotFound)

	slow := mustExec(t, first, control.ExecParams{
		Command: script(`echo one; echo café >&2; until test -e go; do sleep 0.02; done; echo two | tee f; exit 7`), YieldMS: new(int64),
	})
	wantEqual(t, "running", slow.Running, true)
	first.Close()
	client := p.dialOwner()
	slow = readUntil(t, client, slow, func(r control.ExecResult) bool { return r.Stdout == "one\n" && r.Stderr == "café\n" })
	listed, err := client.ListExecs(t.Context(), control.SessionParams{})
	noError(t, err)
	wantEqual(t, "listed", fmt.Sprintln(len(listed.Commands), listed.Commands[0].ExecID, listed.Commands[0].Running), "1 "+slow.ExecID+" true\n")
	p.sh(`touch go`)
	slow = readUntil(t, client, slow, func(r control.ExecResult) bool { return !r.Running })
	wantEqual(t, "its end", fmt.Sprint(slow.Stdout, slow.ExitCode), "one\ntwo\n7")
	wantEqual(t, "changes", p.changes(), "added f")

	_, err = client.ReadExec(t.Context(), control.ReadExecParams{ExecID: slow.ExecID, Offset: *slow.NextOffset + 1})
	wantEqual(t, "an offset past the end", errorKind(err), control.Invalid)
	_, err = client.StopExec(t.Context(), control.StopExecParams{ExecID: "other"})
	wantEqual(t, "an unknown command", errorKind(err), control.NotFound)
}

func TestAYieldedCommandIsBoundedAndStopped(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	client := p.dialOwner()
	loud := mustExec(t, client, control.ExecParams{Command: script(`yes é | head -c 3000000; trap 'exit 0' TERM; sleep 600 & wait`), YieldMS: new(int64)})
	waitUntil(t, "it sleeps", func() bool { return p.sleepers() == 1 })
	stopped, err := client.StopExec(t.Context(), control.StopExecParams{ExecID: loud.ExecID})
	noError(t, err)
	wantEqual(t, "stopped", fmt.Sprintln(stopped.Running, stopped.ExitCode, stopped.Truncated, *stopped.NextOffset, stopped.StdoutEncoding), "false 143 true 3000000 utf8\n")
	wantEqual(t, "kept bytes", len(stopped.Stdout), 1<<20)
	wantEqual(t, "processes left", p.sleepers(), 0)

	mustExec(t, client, control.ExecParams{Command: script(`echo > partial; sleep 600`), YieldMS: new(int64)})
	waitUntil(t, "it sleeps", func() bool { return p.sleepers() == 1 })
	p.shExit(1, `stagefs daemon stop`)
	p.stagefs("daemon", "stop", "--force")
	wantEqual(t, "processes left by the daemon", p.sleepers(), 0)
	wantEqual(t, "changes", p.changes(), "added partial")
}

func TestAKeptTerminalIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := openRemoteTerminal(p, control.OpenPTYParams{Keep: true, Command: script(
		`echo before; read a; echo "got $a $(stty size)"; until test -e go; do sleep 0.02; done; echo unseen; exit 5`)})
	first.press("", "before")
	first.client.Close()
	attach := func(params control.AttachPTYParams) *remoteTerminal {
		r := newRemoteTerminal(p)
		_, err := r.client.AttachPTY(t.Context(), params)
		noError(t, err)
		r.id = params.PTYID
		return r
	}
	second := attach(control.AttachPTYParams{PTYID: first.id, Cols: 100, Rows: 30})
	second.press("", "before")
	second.press("this\n", "got this 30 100")
	second.client.Close()
	waitUntil(t, "it has exited with nobody attached", func() bool {
		return strings.Contains(p.sh(`stagefs call exec.list; touch go`), `"exit_code": 5`)
	})

	third := attach(control.AttachPTYParams{PTYID: first.id})
	third.press("", "unseen")
	wantEqual(t, "exit code", (<-third.exits).ExitCode, 5)
	waitUntil(t, "it is forgotten", func() bool { return !strings.Contains(p.stagefs("call", "exec.list"), "pty_id") })

	plain := openRemoteTerminal(p, control.OpenPTYParams{Command: script(`sleep 600`)})
	_, err := third.client.AttachPTY(t.Context(), control.AttachPTYParams{PTYID: plain.id})
	wantEqual(t, "attaching to one that is not kept", errorKind(err), control.NotFound)
}
