package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"stagefs/control"
)

func (p *project) acpTurn(want int, script string, flags ...string) outcome {
	p.t.Helper()
	return p.execute(want, append([]string{"stagefs", "agent", "acp", "do:" + script, "--command", "fake-acp"}, flags...)...)
}

func TestACPFilesAndTerminalsAreServedInTheSandbox(t *testing.T) {
	p := newACPProject(t)
	p.setenv("SECRET", "in-the-environment")
	p.sh(`echo hidden > .env; printf '\xef\xbb\xbfone\r\ntwo\r\nthree' > dos.txt; printf 'caf\xe9' > latin; git add dos.txt latin; git commit -qm more`)
	before := p.realTreeSum()
	said := p.acpTurn(0, `
def show(value): say(json.dumps(value, sort_keys=True) + "\n")
def get(path, **more): return ask("fs/read_text_file", path=at(path), **more)
write("new/dir/copy.txt", get("dos.txt")["content"])
show(get("dos.txt", line=2, limit=1))
show([get(path)["code"] for path in (".env", "latin", "src")])
show([write("/etc/outside", "x")["code"], ask("fs/write_text_file", path=at("a.txt"))["code"], ask("fs/read_text_file", path="a.txt")["code"]])
write("/tmp/shared", "one /tmp")
show(run('cat /tmp/shared; echo " $SECRET$ADDED"; echo b > by-command; exit 3', cwd=at("src"), env=[dict(name="ADDED", value="added")]))
show(run("printf", args=["%s", "$(as text) \u00e9\u00e9"], outputByteLimit=3))
sleeper = start("sleep", args=["600"]); ask("terminal/kill", **sleeper); show(ask("terminal/wait_for_exit", **sleeper))
ask("terminal/release", **sleeper); show([ask("terminal/output", **sleeper)["code"], ask("_vendor/run")["code"], permit("Write")])
start("sleep 600")`, "--model", "big")
	wantContains(t, said.stderr, `{"content": "two\r\n"}`, `[-32002, -32603, -32602]`, `[-32603, -32602, -32602]`,
		`{"exitStatus": {"exitCode": 3}, "output": "one /tmp added\n", "truncated": false}`,
		`{"exitStatus": {"exitCode": 0}, "output": "\u00e9", "truncated": true}`, `{"signal": "SIGKILL"}`,
		`[-32002, -32601, "allow_once"]`, "30 tokens in, 4 out")
	wantEqual(t, "real tree", p.realTreeSum(), before)
	wantEqual(t, "processes left", p.sleepers(), 0)
	wantContains(t, p.heardByFake(), `"configId":"m"`, `"value":"big"`, `"writeTextFile":true`, `"terminal":true`)

	var steps control.Steps
	p.decode(&steps, "steps")
	wantEqual(t, "number of steps", len(steps.Steps), 2)
	wantContains(t, fmt.Sprint(steps.Steps[0].Command, steps.Steps[0].Paths, steps.Steps[0].PromptID), "cat /tmp/shared", "[src/by-command]p1")
	wantContains(t, fmt.Sprint(steps.Steps[1].Command, steps.Steps[1].Paths), "fake[", "new/dir/copy.txt")
	p.staged(`cmp dos.txt new/dir/copy.txt; test "$(cat a.txt)" = a`)
}

func TestACPTurnHasGatesMessagesAndResume(t *testing.T) {
	p := newACPProject(t)
	wantContains(t, p.acpTurn(4, `write("a.txt", "x"); write("stray", "x")`, "--only", "a.txt").stderr, "stray   added")
	done := p.execute(0, "stagefs", "agent", "fake", `do:say("First."); update("tool_call", toolCallId="t", title="Edit a.txt"); write("a.txt", "good"); say("Done.")`,
		"--check", "grep -q good a.txt", "--commit")
	wantEqual(t, "answer and real file", done.stdout+p.sh(`cat a.txt`), "Done.\ngood")
	wantContains(t, done.stderr, "  First.\n  > Edit a.txt\n")

	turn := p.startTurn("stagefs", "agent", "resume", `do:write("partial", ""); until_cancelled()`)
	p.awaitFakeWaiting()
	p.stagefs("agent", "message", `do:say("Changed course.")`)
	resumed := turn.finish(0)
	wantEqual(t, "answer", resumed.stdout, "Changed course.\n")
	wantLacks(t, resumed.stderr, "replayed")
	heard := p.heardByFake()
	wantEqual(t, "loads and cancels", fmt.Sprint(strings.Count(heard, "session/load"), strings.Count(heard, "session/cancel")), "2 1")

	forgot := p.execute(0, "stagefs", "agent", "resume", "do:say('Afresh.')", "--", "--forgets")
	wantContains(t, forgot.stderr, "cannot continue its conversation", "Afresh.")
	wantEqual(t, "changes", p.changes(), "added partial")
}

func TestACPStatus(t *testing.T) {
	p := newACPProject(t)
	p.setenv("PATH", p.top+"/bin:/usr/bin:/bin")
	wantContains(t, p.stagefs("agent", "status"), "claude 9.8.7", "fake 1.2.3: logged in", "gemini: not installed", "opencode: ", "qwen: ", "copilot: ")
	wantContains(t, p.stagefs("agent", "status", "acp", "--command", "fake-acp", "--", "--logged-out"), "acp 1.2.3: not logged in", "Authentication required")
	wantContains(t, p.stagefs("agent", "status", "acp", "--command", "true"), "does not speak ACP")
	wantContains(t, p.acpTurn(1, ``, "--", "--logged-out").stderr, "fake-acp failed: it is not logged in")
	wantContains(t, p.shExit(2, `stagefs agent acp hi`).stderr, "--command")
	wantContains(t, p.shExit(1, `stagefs agent gemini hi`).stderr, "gemini is not installed")
}

// brokenAgents are what an agent does after an edit, each with words of the error for it.
var brokenAgents = map[string]string{
	`raw("{broken"); time.sleep(600)`:                                         "a line that is not JSON",
	`raw('{"jsonrpc":"2.0","id":3}'); time.sleep(600)`:                        "is not a JSON-RPC message",
	`raw('{"id":1,"result":{},"Method":"fs/write_text_file"}'); read()`:       "is not a JSON-RPC message",
	`sys.stdout.write("x" * (17 << 20)); sys.stdout.flush(); time.sleep(600)`: "longer than the limit of 16 MiB",
	`os.system("sleep 600 &"); sys.exit(0)`:                                   "exited with status 0",
	`os.kill(os.getpid(), 9)`:                                                 "status 137",
}

func TestACPTurnThatBreaksTheProtocolLeavesItsWorkStaged(t *testing.T) {
	p := newACPProject(t)
	before := p.realTreeSum()
	cases := map[string]string{
		`stop = "max_tokens"`:                                         `for the reason "max_tokens"`,
		`send(id=99, result={}); read()`:                              "which it was not sent",
		`send(id=message["id"], result=7)`:                            "answer to session/prompt is malformed",
		`os.close(1); time.sleep(600)`:                                "closed its output",
		`send(id=message["id"], error=dict(code=1, message="quota"))`: "with an error: quota",
	}
	for script, want := range brokenAgents {
		cases[script] = want
	}
	for script, want := range cases {
		wantContains(t, p.acpTurn(1, `write("partial", ""); `+script, "--commit").stderr, want, "stays staged")
		wantEqual(t, "changes after "+script, p.changes(), "added partial")
		p.stagefs("discard")
	}
	wantContains(t, p.acpTurn(1, `time.sleep(600)`, "--timeout", "1s").stderr, "timed out")
	wantEqual(t, "real tree", p.realTreeSum(), before)
	p.wantNoProcess("fake-acp")
}

func TestTheHostIsAskedAboutToolsAndSuppliesItsOwn(t *testing.T) {
	p := newACPProject(t)
	client := p.dialOwner()
	asked, called, withdrawn := make(chan string, 9), make(chan struct{}), make(chan struct{})
	client.Listen(control.Listener{
		Permit: func(_ context.Context, request control.PermissionRequest) control.Permission {
			asked <- fmt.Sprintf("%s %s %s %s", request.Action, request.Turn, request.Tool, request.Input)
			return control.Permission{Allowed: request.Tool == "Edit", Reason: "not on a Friday"}
		},
		CallTool: func(ctx context.Context, call control.HostToolCall) control.ToolResult {
			if call.Name == "slow" {
				close(called)
				<-ctx.Done()
				close(withdrawn)
			}
			return control.ToolResult{Content: fmt.Sprintf("%s got %s", call.Name, call.Input)}
		},
	})
	for _, bad := range []control.HostTool{{Name: "two words"}, {Name: "list", InputSchema: json.RawMessage(`{"type":"array"}`)}} {
		wantEqual(t, "the tool "+bad.Name, errorKind(client.ConfigureHost(t.Context(), control.HostParams{Tools: []control.HostTool{bad}})), control.Invalid)
	}
	noError(t, client.ConfigureHost(t.Context(), control.HostParams{RequestPermission: []control.Action{control.ActionTool}, Tools: []control.HostTool{
		{Name: "ticket", Description: "Look a ticket up.", InputSchema: json.RawMessage(`{"type":"object","properties":{"number":{"type":"integer"}}}`)}, {Name: "slow"},
	}}))
	result, err := client.RunAgent(t.Context(), control.AgentParams{Agent: "fake", Turn: "A", NoNetwork: new(true),
		Prompt: `do:say([permit("Edit", path="a"), permit("Deploy")])`})
	noError(t, err)
	wantEqual(t, "questions", <-asked+", "+<-asked, `tool A Edit {"path":"a"}, tool A Deploy {}`)
	wantEqual(t, "the answer, and that to the reason", result.Answer, "['allow_once', 'reject_once']\n\nNoted.")
	wantContains(t, p.heardByFake(), `"optionId":"allow_once"`, `"optionId":"reject_once"`, `The tool call \"Deploy\" was refused: not on a Friday`)
	result, err = client.RunAgent(t.Context(), control.AgentParams{Agent: "fake", NoNetwork: new(true), Prompt: `do:say(tool(None) + tool("ticket", number=7))`})
	noError(t, err)
	wantContains(t, result.Answer, "Look a ticket up.", `"number":{"type":"integer"}`, `ticket got {\"number\":7}`)

	go func() {
		<-called
		_, _ = client.StopAgent(t.Context(), control.AgentTurn{})
	}()
	_, err = client.RunAgent(t.Context(), control.AgentParams{Agent: "fake", Prompt: `do:tool("slow")`})
	wantEqual(t, "a stopped turn", errorKind(err), control.Cancelled)
	<-withdrawn
	_, err = client.RunAgent(t.Context(), control.AgentParams{Agent: "codex", Prompt: "hi"})
	wantEqual(t, "an agent that cannot ask", errorKind(err), control.Unsupported)
}

func TestASilentHostRefusesToolsAndTheTurnGoesOn(t *testing.T) {
	p := newACPProject(t)
	p.setenv("STAGEFS_PERMISSION", "50ms")
	host := startHost(p, "--request-permission", "tool")
	host.send(requestLine(1, "host.configure", `{"tools":[{"name":"ticket"}]}`))
	host.until("")
	host.send(requestLine(2, "agent.run", `{"agent":"fake","prompt":"do:write('seen', permit('Edit') + tool('ticket'))"}`))
	host.answer(host.until("skills.list"), noSuchMethod)
	wantContains(t, host.until("session.request_permission").line, `"action":"tool"`, `"tool":"Edit"`, `"input":{}`, `"id":2`)
	wantContains(t, host.until("tools.call").line, `"name":"ticket"`)
	wantContains(t, host.until("").line, `"answer":"Noted."`)
	wantContains(t, p.staged(`cat seen`), "reject_once", "did not answer within 50ms", `"isError":true`)
}
