package main_test

import (
	"fmt"
	"strings"
	"testing"

	"stagefs/control"
)

// remoteTerminal is a terminal opened with pty.open.
type remoteTerminal struct {
	*transcript
	client *control.Client
	id     uint64
	exits  chan control.Exit
}

func newRemoteTerminal(p *project) *remoteTerminal {
	p.t.Helper()
	r := &remoteTerminal{transcript: newTranscript(p.t), client: p.dialOwner(), exits: make(chan control.Exit, 1)}
	r.client.Listen(control.Listener{
		Exit:   func(exit control.Exit) { r.exits <- exit },
		Output: func(output control.Output) { _, _ = r.Write([]byte(output.Data)) },
	})
	return r
}

func openRemoteTerminal(p *project, params control.OpenPTYParams) *remoteTerminal {
	p.t.Helper()
	r := newRemoteTerminal(p)
	opened, err := r.client.OpenPTY(p.t.Context(), params)
	noError(p.t, err)
	r.id = opened.PTYID
	return r
}

// press types keys, and waits until a text is shown.
func (r *remoteTerminal) press(keys, shown string) {
	r.t.Helper()
	if keys != "" {
		noError(r.t, r.client.WritePTY(r.t.Context(), control.WritePTYParams{PTYID: r.id, Data: keys}))
	}
	r.await(shown)
}

func TestVimAndCtrlCWorkInAPTY(t *testing.T) {
	t.Parallel()
	for _, confine := range []bool{false, true} {
		t.Run(fmt.Sprint("confine=", confine), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`echo first > f; echo 'PS1="ready> "' > ~/.bashrc`)
			command := control.Command{Env: map[string]string{"SHELL": "/bin/bash"}, Confine: &confine}
			terminal := openRemoteTerminal(p, control.OpenPTYParams{Command: command})
			terminal.press("", "ready> ")
			terminal.press("stty size\r", "24 80")
			terminal.await("ready> ") // before its prompt, readline sets the size that it last read
			noError(t, terminal.client.ResizePTY(t.Context(), control.ResizePTYParams{PTYID: terminal.id, Cols: 120, Rows: 40}))
			terminal.press("stty size\r", "40 120")
			terminal.press("vim -u NONE f\r", "first")
			terminal.press("osecond\x1b:wq\r", "ready> ")
			terminal.press("sleep 600\r", "")
			waitUntil(t, "it sleeps", func() bool { return p.sleepers() == 1 })
			terminal.press("\x03", "ready> ")
			terminal.press("echo status $?; exit 5\r", "status 130")
			exit := <-terminal.exits
			wantEqual(t, "exit", fmt.Sprint(exit.PTYID, exit.ExitCode), fmt.Sprint(terminal.id, 5))
			wantEqual(t, "view", p.staged(`cat f`), "first\nsecond\n")
			wantEqual(t, "real tree", p.sh(`cat f`), "first\n")
			err := terminal.client.WritePTY(t.Context(), control.WritePTYParams{PTYID: terminal.id, Data: "x"})
			wantEqual(t, "a write afterwards", errorKind(err), control.NotFound)
		})
	}
}

func TestNoProcessOutlivesAPTY(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	open := func() *remoteTerminal {
		terminal := openRemoteTerminal(p, control.OpenPTYParams{Command: script(`stty raw -echo; (setsid sleep 600 &); sleep 600`)})
		waitUntil(t, "they run", func() bool { return p.sleepers() == 2 })
		return terminal
	}
	terminal := open()
	write := control.WritePTYParams{PTYID: terminal.id, Data: strings.Repeat("x", 600<<10)}
	noError(t, terminal.client.WritePTY(t.Context(), write))
	wantEqual(t, "more unread input", errorKind(terminal.client.WritePTY(t.Context(), write)), control.TooLarge)
	_, err := p.dialOwner().ClosePTY(t.Context(), control.ClosePTYParams{PTYID: terminal.id})
	wantEqual(t, "from another connection", errorKind(err), control.NotFound)
	_, err = terminal.client.ClosePTY(t.Context(), control.ClosePTYParams{PTYID: terminal.id})
	noError(t, err)
	wantEqual(t, "left after close", p.sleepers(), 0)

	open().client.Close()
	waitUntil(t, "they have gone with their client", func() bool { return p.sleepers() == 0 })
}

func TestKeysKeepTheirOrderWithoutWaitingForReplies(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	client := dialRaw(t, p.ownerSocket())
	const lines = 400
	reply := client.call("pty.open", fmt.Sprintf(`{"argv":["sh","-c","echo ready; head -n %d > typed"]}`, lines))
	wantContains(t, string(reply.Result), `"pty_id":1`) // it comes before any output
	var keys strings.Builder
	for line := range lines {
		keys.WriteString(requestLine(line+2, "pty.write", fmt.Sprintf(`{"pty_id":1,"data":"%d\r"}`, line+1)))
	}
	client.send(keys.String())
	for line := ""; !strings.Contains(line, `"method":"exit"`); {
		var err error
		line, err = client.replies.ReadString('\n')
		noError(t, err)
	}
	p.staged(fmt.Sprintf(`seq %d | cmp - typed`, lines))
}
