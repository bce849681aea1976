package main_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

// fakeACP is an ACP agent whose model is a Python interpreter: it runs what follows "do:" in a prompt.
// It adds all that it is sent to ~/.fake/heard, which its profile leaves writable.
const fakeACP = `#!/usr/bin/python3 -S
import json, os, sys, time
home = os.path.expanduser("~/.fake/")
ids = iter(range(1, 10**9))
def raw(text): sys.stdout.write(text + "\n"); sys.stdout.flush()
def send(**message): raw(json.dumps(dict(jsonrpc="2.0", **message)))
def read():
    line = sys.stdin.readline()
    if not line: sys.exit(0)
    with open(home + "heard", "a") as log: log.write(line)
    return json.loads(line)
def ask(method, **params):
    send(id=next(ids), method=method, params=dict(sessionId="s1", **params))
    reply = read()
    return reply.get("result", reply.get("error"))
def update(kind, **fields): send(method="session/update", params=dict(sessionId="s1", update=dict(sessionUpdate=kind, **fields)))
def say(text): update("agent_message_chunk", content=dict(type="text", text=str(text)))
def at(path): return os.path.abspath(path)
def write(path, content): return ask("fs/write_text_file", path=at(path), content=content)
def start(command, **more): return ask("terminal/create", command=command, **more)
def run(command, **more):
    terminal = start(command, **more)
    ask("terminal/wait_for_exit", **terminal)
    return ask("terminal/output", **terminal)
def permit(name, **input):
    options = [dict(optionId=kind, name=kind, kind=kind) for kind in ("allow_always", "allow_once", "reject_once")]
    return ask("session/request_permission", options=options, toolCall=dict(toolCallId=name, title=name, rawInput=input))["outcome"].get("optionId")
def until_cancelled():
    global stop
    open(home + "waiting", "w").close()
    while read().get("method") != "session/cancel": pass
    stop = "cancelled"
def tool(name, **arguments):
    import subprocess
    server = subprocess.Popen([servers[0]["command"], *servers[0]["args"]], stdin=-1, stdout=-1, text=True)
    for id, (method, params) in enumerate([("initialize", dict(protocolVersion="2025-06-18", capabilities={}, clientInfo=dict(name="fake", version="1"))),
            ("tools/call", dict(name=name, arguments=arguments)) if name else ("tools/list", {})]):
        print(json.dumps(dict(jsonrpc="2.0", id=id, method=method, params=params)), file=server.stdin, flush=True)
        reply = server.stdout.readline()
    server.stdin.close(); server.wait()
    return reply
if "--greet" in sys.argv: raw("Welcome!")
while True:
    message, stop = read(), "end_turn"
    method, params, result = message.get("method"), message.get("params", {}), {}
    servers = params.get("mcpServers", globals().get("servers"))
    if method == "initialize":
        result = dict(protocolVersion=1, agentInfo=dict(name="fake", version="1.2.3"), agentCapabilities=dict(loadSession="--forgets" not in sys.argv),
            authMethods=[dict(id="key", name="key"), dict(id="run", name="run", type="terminal")], novel=True)
    elif method == "session/new" and "--logged-out" in sys.argv:
        send(id=message["id"], error=dict(code=-32000, message="Authentication required")); continue
    elif method == "session/new": result = dict(sessionId="s1", configOptions=[dict(id="m", category="model")])
    elif method == "session/load":
        for _ in range(3000): say("replayed")
    elif method == "session/prompt":
        _, found, script = params["prompt"][0]["text"].rpartition("do:")
        exec(script) if found else say("Noted.")
        result = dict(stopReason=stop, usage=dict(inputTokens=30, outputTokens=4, totalTokens=34))
    if "id" in message and method: send(id=message["id"], result=result)
`

// newACPProject is newAgentProject with fakeACP as fake-acp, and as the agent of the user's profile "fake".
func newACPProject(t *testing.T) *project {
	p := newAgentProject(t)
	noError(t, os.WriteFile(p.top+"/bin/fake-acp", []byte(fakeACP), 0o755))
	p.sh(`mkdir -p ~/.fake ~/.config/stagefs
		printf '[profile.fake]\nacp = ["fake-acp", "--greet"]\ncommands = ["fake-acp"]\nwrites = ["~/.fake"]\n' > ~/.config/stagefs/config.toml`)
	return p
}

func (p *project) heardByFake() string { return p.sh(`cat ~/.fake/heard`) }

func (p *project) awaitFakeWaiting() {
	p.t.Helper()
	waitUntil(p.t, "the agent waits", func() bool { return os.Remove(p.home+"/.fake/waiting") == nil })
}

// realTreeSum has every name, mode and byte of the real tree, .git included.
func (p *project) realTreeSum() string {
	return p.sh(`find . -printf '%p %m\n' | sort; find . -type f -exec sha256sum {} + | sort`)
}

// rawEditor has started `stagefs acp`, and speaks to it line by line.
type rawEditor struct {
	*stdioHost
	stderr *strings.Builder
	exit   func() int
}

func startRawEditor(p *project, args ...string) *rawEditor {
	p.t.Helper()
	process := p.command(append([]string{"stagefs", "acp"}, args...)...)
	input, err := process.StdinPipe()
	noError(p.t, err)
	output, theirs, err := os.Pipe()
	noError(p.t, err)
	defer theirs.Close()
	noError(p.t, output.SetDeadline(time.Now().Add(p.timeout)))
	e := &rawEditor{stdioHost: &stdioHost{p.t, process, input, bufio.NewReader(output)}, stderr: &strings.Builder{}}
	process.Stdout, process.Stderr = theirs, e.stderr
	noError(p.t, process.Start())
	e.exit = sync.OnceValue(func() int {
		_, _ = io.Copy(io.Discard, e.output)
		output.Close()
		_ = process.Wait()
		return process.ProcessState.ExitCode()
	})
	p.t.Cleanup(func() {
		input.Close()
		e.exit()
	})
	return e
}

// call returns all that comes up to the next response, and that.
func (e *rawEditor) call(method, params string) string {
	e.t.Helper()
	e.send(requestLine(1, method, params))
	return e.untilResponse()
}

func (e *rawEditor) untilResponse() (lines string) {
	e.t.Helper()
	for {
		message := e.next()
		if lines += message.line; message.Method == "" {
			return lines
		}
	}
}

func (e *rawEditor) open(p *project) *rawEditor {
	e.t.Helper()
	e.call("initialize", `{"protocolVersion":1}`)
	wantContains(e.t, e.call("session/new", fmt.Sprintf(`{"cwd":%q,"mcpServers":[]}`, p.real)), `"sessionId":"s1"`)
	wantContains(e.t, e.next().line, "stagefs-commit")
	return e
}

func promptParams(text string) string {
	encoded, _ := json.Marshal(text)
	return fmt.Sprintf(`{"sessionId":"s1","prompt":[{"type":"text","text":%s}]}`, encoded)
}

func (e *rawEditor) prompt(text string) string {
	e.t.Helper()
	return e.call("session/prompt", promptParams(text))
}
