package main_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

var mcpGreeting = requestLine(1, "initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`) +
	`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n"

func TestMCPTakesNullForLeftOutAndGivesHints(t *testing.T) {
	t.Parallel()
	model := startToolServer(newProject(t), "stagefs", "mcp")
	wantContains(t, model.use("exec", `{"argv":["echo","hi"],"cwd":null,"env":null,"stdin":null,"timeout_ms":null}`), "hi")
	wantContains(t, model.use("status", `null`), `"changes":[]`)
	model.refused("fs_read", `{"path":null}`, "path")
	hints := map[string]string{}
	for tool, err := range model.Tools(t.Context(), nil) {
		noError(t, err)
		hints[tool.Name] = fmt.Sprint(tool.Annotations.ReadOnlyHint, *tool.Annotations.DestructiveHint)
	}
	for name, want := range map[string]string{"diff": "true false", "more": "true false", "checkpoint": "false false", "fs_delete": "false true", "exec": "false true"} {
		wantEqual(t, "read-only and destructive of "+name, hints[name], want)
	}
}

func TestMCPSendsNoReplyToACancelledCall(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	server := p.command("stagefs", "mcp")
	input, err := server.StdinPipe()
	noError(t, err)
	output, err := server.StdoutPipe()
	noError(t, err)
	noError(t, server.Start())
	replies := bufio.NewReader(output)
	send := func(lines string) {
		_, err := io.WriteString(input, lines)
		noError(t, err)
	}
	next := func() string {
		line, err := replies.ReadString('\n')
		noError(t, err)
		return line
	}
	send(mcpGreeting + requestLine(2, "tools/call", `{"name":"exec","arguments":{"argv":["sleep","600"]}}`))
	wantContains(t, next(), `"id":1`)
	waitUntil(t, "it runs", func() bool { return p.sleepers() == 1 })
	send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":2}}` + "\n")
	waitUntil(t, "it has ended", func() bool { return p.sleepers() == 0 })
	send(requestLine(3, "ping", `{}`))
	wantContains(t, next(), `"id":3`)
	input.Close()
	rest, _ := io.ReadAll(replies)
	wantEqual(t, "later replies", string(rest), "")
	noError(t, server.Wait())
}

func TestMCPFindsItsRunAndStoreWithoutVariables(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q`)
	bare := *p
	bare.env = append([]string(nil), p.env...)
	p.setenv("XDG_STATE_HOME", p.top+"/state")
	const stripped = `env -i HOME="$HOME" PATH="$PATH" GORACE="$GORACE" stagefs mcp`
	write := func(server toolUser, name string) {
		t.Helper()
		server.use("fs_write", `{"path":"`+name+`","content":"x"}`)
		noError(t, server.Close())
	}

	// No ancestor of the first has the variables. The `true` keeps the others' shell from being replaced.
	inRun := startToolServer(p, "stagefs", "-s", "task", "run", "--confine", "--", "sh", "-c", "exec "+stripped+" --allow-commit")
	wantLacks(t, strings.Join(inRun.names(), " "), "commit")
	write(inRun, "by-mount")
	write(startToolServer(p, "stagefs", "-s", "task", "run", "--", "sh", "-c", stripped+"; true"), "by-parent")
	wantEqual(t, "changes of the run", p.changes("-s", "task"), "added by-mount, added by-parent")

	write(startToolServer(p, "sh", "-c", stripped+"; true"), "a")
	beside := startToolServer(&bare, "stagefs", "mcp")
	wantContains(t, beside.InitializeResult().Instructions, "running daemon")
	write(beside, "b")
	wantEqual(t, "changes outside a run", p.changes(), "added a, added b")
	_, err := os.Stat(p.home + "/.local/state/stagefs")
	wantEqual(t, "there is no second store", os.IsNotExist(err), true)

	p.stagefs("daemon", "stop")
	wantContains(t, bare.shExit(0, `stagefs mcp < /dev/null; stagefs daemon stop`).stderr, "XDG_STATE_HOME is not set", "new store")
}
