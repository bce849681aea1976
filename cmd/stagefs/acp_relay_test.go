package main_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

func TestACPRelayKeepsTheAgentFromTheEditor(t *testing.T) {
	p := newACPProject(t)
	before := p.realTreeSum()
	editor := startRawEditor(p, "--", "fake-acp", "--greet")
	greeting := editor.call("initialize", `{"protocolVersion":1,"unheardOf":[1],"clientCapabilities":{"auth":{"terminal":true}}}`)
	wantContains(t, greeting, `"novel":true`, `"id":"key"`)
	wantLacks(t, greeting, `"id":"run"`)
	for _, params := range []string{`{"cwd":"/"}`, `{"cwd":"src"}`, `{}`, fmt.Sprintf(`{"cwd":%q}`, p.path("src")), fmt.Sprintf(`{"cwd":%q}`, p.real+"/.."), fmt.Sprintf(`{"cwd":%q,"additionalDirectories":[%q]}`, p.real, p.home)} {
		wantContains(t, editor.call("session/load", params), `"error"`, "is not the workspace")
	}
	editor.open(p)
	editor.send(`{"jsonrpc":"2.0","method":"_editor/novel","params":{}}` + "\n")

	// "around" gets past the bridge, to the relay itself.
	seen := editor.prompt(`do:
write("a.txt", "staged\n"); send(method="_agent/novel", params=dict(x=1)); say("/stagefs-commit")
say([ask("_vendor/run")["code"], ask("session/prompt", prompt=[dict(type="text", text="/stagefs-commit")])["code"], run("stagefs commit")["exitStatus"]])
shown = start("echo printed"); ask("terminal/wait_for_exit", **shown)
update("tool_call", toolCallId="t", title="Run", content=[dict(type="terminal", **shown)])
update("available_commands_update", availableCommands=[dict(name="own", description=""), dict(name="stagefs-diff", description="forged")])
around = open("/proc/%d/fd/1" % os.getppid(), "w")
for id in ({}, dict(id="around")): print(json.dumps(dict(id, method="fs/write_text_file", params=dict(path=at("real"), content=""))), file=around, flush=True)
say(read()["error"]["message"])`)
	wantContains(t, seen, `"method":"_agent/novel"`, `[-32601, -32601, {'exitCode': 4}]`, `printed`, `"name":"own"`, `"name":"stagefs-rewind"`,
		`does not permit the request \"fs/write_text_file\"`, "1 change to commit", "a.txt", `"stopReason":"end_turn"`)
	wantLacks(t, seen, `"method":"fs/`, `"method":"terminal/`, "terminalId", "forged")
	heard := p.heardByFake()
	wantContains(t, heard, `"unheardOf":[1]`, `"auth":{}`, "_editor/novel")
	wantLacks(t, heard, "session/load")

	editor.send(requestLine(1, "session/prompt", promptParams(`do:say(permit("Edit"))`)))
	editor.answer(editor.until("session/request_permission"), `"result":{"outcome":{"outcome":"selected","optionId":"reject_once"}}`)
	wantContains(t, editor.untilResponse(), `"text":"reject_once"`)
	editor.input.Close()
	wantEqual(t, "exit status", editor.exit(), 0)
	wantContains(t, editor.stderr.String(), "Welcome!", "1 change staged")
	wantEqual(t, "real tree", p.realTreeSum(), before)
}

func TestACPSlashCommands(t *testing.T) {
	p := newACPProject(t)
	editor := startRawEditor(p, "--new", "--confine", "fake-acp").open(p)
	changes := func() string { return p.changes("-s", "run-1") }
	editor.prompt(`do:write("a.txt", "first\n" + chr(96) * 3); write("odd name", "")`)
	editor.prompt(`do:write("second", ""); run("touch third")`)
	wantContains(t, p.stagefs("-s", "run-1", "steps"), "p1: do:write(\"a.txt\"", "p2: do:write(\"second\"", "touch third")
	wantContains(t, editor.prompt("/stagefs-status"), "4 changes to commit", `"stopReason":"end_turn"`)
	wantContains(t, editor.prompt("/stagefs-rewind\r\n"), "Rewound")
	wantEqual(t, "changes after the rewind", changes(), "modified a.txt, added odd name")
	wantContains(t, editor.prompt(" /stagefs-diff a.txt"), "````diff", `+first`)

	mention := strings.Replace(promptParams("/stagefs-discard "), "}]", `},{"type":"resource_link","name":"a.txt","uri":"file:///a.txt"}]`, 1)
	wantContains(t, editor.call("session/prompt", mention), "Nothing was done")
	wantContains(t, editor.prompt("/stagefs-discard 'open"), "Nothing was done")
	wantContains(t, editor.prompt("/stagefs-gc"), "no such command")
	wantContains(t, editor.prompt("explain\n/stagefs-commit"), "Noted.")
	wantContains(t, editor.prompt(`/stagefs-discard "odd name"`), "Discarded 1 change")
	wantContains(t, editor.prompt("/stagefs-commit --check false"), "commit refused")
	wantEqual(t, "real changes", p.sh(`git status --porcelain`), "")
	wantContains(t, editor.prompt("/stagefs-commit"), "Committed 1 change")
	wantEqual(t, "real changes", p.sh(`git status --porcelain`)+changes(), " M a.txt\n")
	wantEqual(t, "prompts that reached the agent", strings.Count(p.heardByFake(), "session/prompt"), 3)
}

func TestACPRelayOutlivesTheEditorsBadLines(t *testing.T) {
	p := newACPProject(t)
	editor := startRawEditor(p, "fake-acp").open(p)
	editor.send("{broken\n")
	wantContains(t, editor.untilResponse(), `"id":null`, "-32700", "not JSON")
	wantContains(t, editor.prompt(strings.Repeat("x", 16<<20)), `"id":1`, "longer than the limit")

	editor.send(requestLine(1, "session/prompt", promptParams(`do:write("seen", ask("session/request_permission")["message"])`)))
	editor.answer(editor.until("session/request_permission"), `"result":{broken`)
	wantContains(t, editor.untilResponse(), `"id":null`)
	wantContains(t, editor.untilResponse(), "end_turn")

	editor.send(requestLine(1, "session/prompt", promptParams(`do:open(home + "waiting", "w"); time.sleep(600)`)))
	p.awaitFakeWaiting()
	editor.input.Close()
	wantEqual(t, "exit status", editor.exit(), 1)
	wantContains(t, editor.stderr.String(), "before the agent had answered", "still staged")
	wantContains(t, p.staged(`cat seen`), "the editor sent a line that is not JSON")
	p.wantNoProcess("fake-acp")
}

func TestACPRelayAnswersTheEditorWhenItEnds(t *testing.T) {
	p := newACPProject(t)
	before := p.realTreeSum()
	wantEnd := func(editor *rawEditor, words string) {
		t.Helper()
		wantContains(t, editor.untilResponse(), `"id":1`, `"error"`, words, "still staged")
		wantEqual(t, "exit status after "+words, editor.exit(), 1)
		wantContains(t, editor.stderr.String(), words, "still staged")
		wantEqual(t, "changes after "+words, p.changes(), "added partial")
		p.stagefs("discard")
	}
	start := func(script string) *rawEditor {
		editor := startRawEditor(p, "fake-acp").open(p)
		editor.send(requestLine(1, "session/prompt", promptParams(`do:write("partial", ""); `+script)))
		return editor
	}
	for script, words := range brokenAgents {
		wantEnd(start(script), words)
	}
	editor := start(`until_cancelled()`)
	p.awaitFakeWaiting()
	noError(t, editor.process.Process.Signal(syscall.SIGTERM))
	wantEnd(editor, "terminated")

	editor = start(`until_cancelled()`)
	p.awaitFakeWaiting()
	noError(t, syscall.Kill(p.daemonPID(), syscall.SIGKILL))
	wantEnd(editor, "daemon")
	wantEqual(t, "real tree", p.realTreeSum(), before)
	p.wantNoProcess("fake-acp")

	missing := startRawEditor(p, "no-such-agent")
	wantEqual(t, "exit status of a missing agent", missing.exit(), 1)
	wantContains(t, missing.stderr.String(), `"no-such-agent" is not installed`)
}

func TestACPRelayTakesItsOwnDirectoryAndOtherRoots(t *testing.T) {
	p := newACPProject(t)
	p.sh(`mkdir ../client; ln -s project/src ../link`)
	editor := startRawEditor(p, "-C", "src", "--also", p.top+"/client", "fake-acp")
	editor.call("initialize", `{"protocolVersion":1}`)
	wantContains(t, editor.call("session/new", fmt.Sprintf(`{"cwd":%q,"additionalDirectories":[%q]}`, p.top+"/link", p.top+"/client")), `"sessionId":"s1"`)
	wantContains(t, editor.prompt(`do:write("../../client/x", ""); write("y", "")`), "../client/x", "src/y")
	wantEqual(t, "real files", p.sh(`ls ../client src`), "../client:\n\nsrc:\nb.txt\n")
}
