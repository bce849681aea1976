package main_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// stdioHost is a program that has started `stagefs serve --stdio`.
type stdioHost struct {
	t       *testing.T
	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
}

type hostMessage struct {
	rawReply
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	line   string
}

func startHost(p *project, flags ...string) *stdioHost {
	p.t.Helper()
	process := p.command(append([]string{"stagefs", "serve", "--stdio"}, flags...)...)
	input, err := process.StdinPipe()
	noError(p.t, err)
	output, theirs, err := os.Pipe()
	noError(p.t, err)
	defer theirs.Close()
	noError(p.t, output.SetDeadline(time.Now().Add(p.timeout)))
	process.Stdout = theirs
	noError(p.t, process.Start())
	p.t.Cleanup(func() {
		input.Close()
		_, _ = io.Copy(io.Discard, output)
		output.Close()
		_ = process.Wait()
	})
	return &stdioHost{p.t, process, input, bufio.NewReader(output)}
}

func (h *stdioHost) send(text string) {
	h.t.Helper()
	_, err := io.WriteString(h.input, text)
	noError(h.t, err)
}

func (h *stdioHost) next() (message hostMessage) {
	h.t.Helper()
	var err error
	message.line, err = h.output.ReadString('\n')
	noError(h.t, err)
	noError(h.t, json.Unmarshal([]byte(message.line), &message))
	return message
}

// until skips to the next message with this method; with "", to the next reply.
func (h *stdioHost) until(method string) hostMessage {
	h.t.Helper()
	for {
		if message := h.next(); message.Method == method {
			return message
		} else if message.Method == "" {
			h.t.Fatalf("while waiting for %s: %s", method, message.line)
		}
	}
}

func (h *stdioHost) answer(request hostMessage, member string) {
	h.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, member))
}

func TestServeAnswersAPipe(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_INPUT_GRACE", "1m")
	request := `printf '\xef\xbb\xbf{"jsonrpc":"2.0","id":"a","method":"capabilities"}\r\n' | `
	wantContains(t, p.sh(request+`stagefs -s mine serve --stdio`), `"id":"a"`, `"session":"mine"`, `"restricted":false`)
	wantContains(t, p.staged(request+`stagefs serve --stdio`), `"restricted":true`)
	p.stagedExit(4, `stagefs -s mine serve --stdio`)
	p.shExit(2, `stagefs serve`)
	wantEqual(t, "output", p.shExit(2, `stagefs --json serve --stdio --request-permission comit`).stdout, "")
}

func TestServeRunsCallsSideBySideUntilItsInputEnds(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagefs("daemon", "start")
	p.setenv("GREETING", "from the host")
	host := startHost(p)
	const long = `{"argv":["sh","-c","echo new > f; echo $GREETING; sleep 600"]}`
	host.send(requestLine(1, "exec.run", long))
	wantEqual(t, "output", string(host.until("output").Params), `{"id":1,"stream":"stdout","data":"from the host\n","encoding":"utf8"}`)
	host.send(requestLine(2, "exec.run", `{"argv":["sh","-c","sleep 600 & until grep -qx sleep /proc/$!/comm; do :; done"]}`))
	wantContains(t, host.until("log").line, "left running: sleep")
	wantContains(t, host.until("").line, `"id":2`, `"exit_code":0`)
	host.send(`{"jsonrpc":"2.0","method":"cancel","params":{"id":1}}` + "\n")
	wantEqual(t, "cancelled", host.until("").failure(), "1 -32800 cancelled")

	host.send(requestLine(3, "exec.run", long))
	host.until("output")
	host.input.Close()
	wantEqual(t, "at the end of input", host.until("").failure(), "3 -32800 cancelled")
	noError(t, host.process.Wait())
	wantEqual(t, "left", p.sleepers(), 0)
	wantEqual(t, "changes", p.changes(), "added f")
}

func TestServeFailsWhenItsDaemonDies(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	host := startHost(p)
	host.send(requestLine(1, "capabilities", `{}`))
	host.until("")
	p.killDaemon()
	wantEqual(t, "exit", fmt.Sprint(host.process.Wait()), "exit status 1")
}

func TestTheHostIsAskedForPermission(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_INPUT_GRACE", "1m")
	p.staged(`echo new > f`)
	host := startHost(p, "--request-permission", "commit,exec")
	ask := func(method, params string) hostMessage {
		host.send(requestLine(1, method, params))
		return host.until("session.request_permission")
	}
	for answer, want := range map[string]string{
		`"result":{"allowed":false,"reason":"not on a Friday"}`: "not on a Friday",
		`"result":{}`:    "no reason",
		`"result":"yes"`: "wrong shape",
		`"error":{"code":-32601,"message":"no such method"}`: "no such method",
	} {
		host.answer(ask("session.commit", `{}`), answer)
		wantContains(t, host.until("").line, `"kind":"rejected"`, want)
	}
	for _, method := range []string{"exec.run", "pty.open"} {
		request := ask(method, `{"argv":["touch","g"]}`)
		wantEqual(t, "request", string(request.Params),
			`{"action":"exec","session":"default","id":1,"method":"`+method+`","params":{"argv":["touch","g"]}}`)
		host.answer(request, `"result":{"allowed":false}`)
		wantEqual(t, method, host.until("").failure(), "1 -32001 rejected")
	}
	wantEqual(t, "changes after the refusals", p.changes(), "added f")

	request := ask("session.commit", `{}`)
	host.send(requestLine(2, "session.commit", `{"dry_run":true}`))
	wantContains(t, host.until("").line, `"id":2`, `"committed_paths":["f"]`)
	host.answer(request, `"result":{"allowed":true}`)
	wantContains(t, host.until("").line, `"id":1`, `"committed_paths":["f"]`)
	wantEqual(t, "real tree", p.sh(`ls`), "f\n")

	ask("exec.run", `{"argv":["touch","g"]}`)
	host.input.Close()
	wantEqual(t, "when no answer can come", host.until("").failure(), "1 -32001 rejected")
}

func TestAHostsSilenceIsARefusal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_PERMISSION", "3s")
	p.staged(`echo new > f`)
	host := startHost(p)
	host.send(requestLine(1, "host.configure", `{"request_permission":["commit"]}`) + requestLine(2, "session.commit", `{}`))
	seen := map[string]hostMessage{}
	for range 4 {
		message := host.next()
		seen[message.Method+strings.Trim(string(message.ID), `"`)] = message
	}
	wantContains(t, seen["2"].line, `"kind":"rejected"`, "did not answer")
	wantEqual(t, "the withdrawal", string(seen["cancel"].Params), `{"id":"daemon-1"}`)
	host.answer(seen["session.request_permissiondaemon-1"], `"result":{"allowed":true}`)
	host.send(requestLine(3, "session.status", `{}`))
	wantContains(t, host.next().line, `"id":3`, `"path":"f"`)
}

func TestLongCommitsAndGCShowProgress(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("STAGEFS_FAILPOINT", "build:3")
	p.setenv("STAGEFS_FAILPOINT_ACTION", "wait:"+p.top+"/go-on")
	p.sh(`mkfifo ../go-on`)
	p.staged(`touch a b c`)
	screen := onTerminal(p, "env", "TERM=xterm", "stagefs", "commit")
	screen.press("", "\r\x1b[KWriting files: 2 of 3")

	host := startHost(p)
	host.send(requestLine(1, "store.gc", `{}`)) // it waits for the commit
	wantEqual(t, "progress", string(host.until("progress").Params), `{"id":1,"method":"store.gc","step":"mark","done":0,"total":0}`)
	p.sh(`: > ../go-on`)
	screen.press("", "\r\x1b[KCommitted 3 changes")
	wantContains(t, host.until("").line, `"history_entries":0`)
}
