package main_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"stagefs/control"
)

// rawClient speaks to the socket as a program in another language would.
type rawClient struct {
	t       *testing.T
	conn    *net.UnixConn
	replies *bufio.Reader
}

type rawReply struct {
	ID     json.RawMessage `json:"id"`
	Result json.RawMessage `json:"result"`
	Error  struct {
		Code int `json:"code"`
		Data struct {
			Kind string `json:"kind"`
		} `json:"data"`
	} `json:"error"`
}

func (r rawReply) failure() string {
	return fmt.Sprintf("%s %d %s", r.ID, r.Error.Code, r.Error.Data.Kind)
}

func (p *project) ownerSocket() string {
	p.stagefs("daemon", "start")
	return p.daemonStatus().Socket
}

func dialRaw(t *testing.T, socket string) *rawClient {
	t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket, Net: "unix"})
	noError(t, err)
	t.Cleanup(func() { conn.Close() })
	noError(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	return &rawClient{t, conn, bufio.NewReader(conn)}
}

func (c *rawClient) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.conn, text)
	noError(c.t, err)
}

func (c *rawClient) receive() (reply rawReply) {
	c.t.Helper()
	line, err := c.replies.ReadBytes('\n')
	noError(c.t, err)
	noError(c.t, json.Unmarshal(line, &reply))
	return reply
}

func requestLine(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", id, method, params)
}

func (c *rawClient) call(method, params string) rawReply {
	c.t.Helper()
	c.send(requestLine(1, method, params))
	return c.receive()
}

func TestBadRequestsGetTypedErrors(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	client := dialRaw(t, p.ownerSocket())
	for line, want := range map[string]string{
		"{nonsense\n":                   "null -32700 invalid",
		"\"\xff\"\n":                    "null -32700 invalid",
		"7\n":                           "null -32600 invalid",
		"[]\n":                          "null -32600 invalid",
		`{"id":4,"method":"x"}` + "\n":  "4 -32600 invalid",
		requestLine(1, "", `{}`):        "1 -32600 invalid",
		requestLine(1, "nothing", `{}`): "1 -32601 unsupported",

		requestLine(1, "session.status", `{"sesion":"a"}`):           "1 -32602 invalid",
		requestLine(1, "session.status", `{"all":"yes"}`):            "1 -32602 invalid",
		requestLine(1, "session.status", `["a"]`):                    "1 -32602 invalid",
		requestLine(1, "session.status", `{"session":"../a"}`):       "1 -32602 invalid",
		requestLine(1, "session.status", `{"session":"absent"}`):     "1 -32002 not_found",
		requestLine(1, "session.discard", `{"paths":["/etc"]}`):      "1 -32602 invalid",
		requestLine(1, "session.discard", `{"paths":["a/../../b"]}`): "1 -32602 invalid",
		requestLine(1, "session.discard", `{"paths":["a\u0000"]}`):   "1 -32602 invalid",
		requestLine(1, "session.discard", `{"paths":[""]}`):          "1 -32602 invalid",
		requestLine(1, "session.discard", `{"paths":[]}`):            "1 -32602 invalid",
		requestLine(1, "session.discard", `{"paths":["\"open"]}`):    "1 -32602 invalid",
		requestLine(1, "store.gc", `{"keep":-1}`):                    "1 -32602 invalid",
		requestLine(1, "run.end", `{}`):                              "1 -32602 invalid",
	} {
		client.send(line)
		wantEqual(t, line, client.receive().failure(), want)
	}
	client.send("\r\n" + strings.Replace(requestLine(2, "session.list", `{}`), "\n", "\r\n", 1))
	wantEqual(t, "afterwards", string(client.receive().Result), `{"sessions":[]}`)
}

func TestALongLineIsRefusedBeforeItEnds(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	client := dialRaw(t, p.ownerSocket())
	request := requestLine(1, "session.list", `{}`)
	client.send(strings.Repeat(" ", 16<<20+1-len(request)) + request)
	wantEqual(t, "at the limit", string(client.receive().Result), `{"sessions":[]}`)

	client.send(strings.Repeat("x", 17<<20))
	wantEqual(t, "past it", client.receive().failure(), "null -32005 too_large")
	client.send("the rest\n")
	wantEqual(t, "afterwards", string(client.call("session.list", `{}`).Result), `{"sessions":[]}`)
}

func TestCallsAreAnsweredAfterTheEndOfInput(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	client := dialRaw(t, p.ownerSocket())
	const calls = 300 // more than are read at once
	var requests strings.Builder
	for id := range calls {
		requests.WriteString(requestLine(id, "session.log", `{}`))
	}
	client.send(strings.TrimSuffix(requests.String(), "\n"))
	noError(t, client.conn.CloseWrite())
	for range calls {
		wantEqual(t, "result", string(client.receive().Result), `{"entries":[]}`)
	}
	_, err := client.replies.ReadByte()
	wantEqual(t, "then", err, io.EOF)
}

func TestCancelEndsACheckAndCommitsNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	p.sh(`mkfifo ../started`)
	const check = "echo > ../started; sleep 600"
	socket := p.ownerSocket()

	raw := dialRaw(t, socket)
	raw.send(requestLine(7, "session.commit", `{"check":"`+check+`"}`))
	p.sh(`cat ../started`)
	raw.send(`{"jsonrpc":"2.0","method":"cancel","params":{"id":7}}` + "\n")
	wantEqual(t, "reply", raw.receive().failure(), "7 -32800 cancelled")

	raw.send(requestLine(8, "session.commit", `{"check":"`+check+`"}`))
	p.sh(`cat ../started`)
	raw.conn.Close()

	client, err := control.Dial(t.Context(), socket)
	noError(t, err)
	defer client.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(p.top + "/started")
		cancel()
	}()
	if _, err := client.Commit(ctx, control.CommitParams{Check: check}); !errors.Is(err, context.Canceled) {
		t.Errorf("the Go client got %v", err)
	}
	waitUntil(t, "the checks have gone", func() bool { return len(p.processes()) == 1 && len(p.mounts()) == 1 })
	wantEqual(t, "changes", p.changes(), "added f")
}

func TestARunsSocketIsRestricted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	owner := dialRaw(t, p.ownerSocket())
	var everything control.Capabilities
	var run control.Run
	noError(t, json.Unmarshal(owner.call("capabilities", `{}`).Result, &everything))
	noError(t, json.Unmarshal(owner.call("run.begin", `{"session":"mine"}`).Result, &run))
	p.stagefs("session", "new", "other")

	client := dialRaw(t, string(run.Socket))
	var permitted []string
	for _, method := range everything.Methods {
		if client.call(method, `{}`).failure() != "1 -32001 rejected" && !strings.HasPrefix(method, "fs.") {
			permitted = append(permitted, method)
			if strings.HasPrefix(method, "session.") || strings.HasPrefix(method, "comments.") {
				wantEqual(t, method+" on another session", client.call(method, `{"session":"other"}`).failure(), "1 -32001 rejected")
			}
		}
	}
	wantEqual(t, "permitted", fmt.Sprint(permitted), "[cancel capabilities comments.list comments.resolve session.blame session.checkpoint session.diff session.input session.log session.show session.status session.steps]")
	wantContains(t, string(client.call("session.status", `{}`).Result), `"session":"mine"`)

	owner.conn.Close()
	_, err := client.replies.ReadByte()
	wantEqual(t, "after the run's connection was lost", err, io.EOF)
	p.stagefs("-s", "mine", "unmount")
}

func TestARunCannotCommitItsOwnWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantContains(t, p.staged(`echo new > f; stagefs checkpoint; stagefs log; stagefs diff`), "+new")
	for _, command := range []string{
		"stagefs commit", "stagefs discard", "stagefs daemon stop", "stagefs -s other status", "env -u STAGEFS_SOCKET stagefs commit",
	} {
		p.stagedExit(4, command)
	}
	wantEqual(t, "real tree", p.sh(`ls`), "")
}

func TestEveryMethodIsDocumented(t *testing.T) {
	t.Parallel()
	var offers control.Capabilities
	newProject(t).decode(&offers, "call", "capabilities")
	reference, err := os.ReadFile(checkoutPath("docs/control-api.md"))
	noError(t, err)
	wantContains(t, fmt.Sprint(offers.Methods), "session.commit")
	for _, method := range offers.Methods {
		if !strings.Contains(string(reference), "| `"+method+"` |") {
			t.Errorf("docs/control-api.md has no row for %s", method)
		}
	}
}
