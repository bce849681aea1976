//go:build agents

package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/acp-go-sdk"

	"stagefs/control"
)

const geminiSettings = `{
	"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
	"privacy": {"usageStatisticsEnabled": false},
	"model": {"name": "gemini-2.5-pro"}
}`

// realACPAgent is one that scripts/setup installed.
type realACPAgent struct {
	argv []string
	// turn is what follows `stagefs agent`, less the prompt.
	turn []string
	// hostTool is its name for the host's tool "ticket".
	hostTool string
}

func forEachACPAgent(t *testing.T, test func(t *testing.T, agent realACPAgent, p *project, model *modelServer)) {
	t.Parallel()
	for _, agent := range []realACPAgent{
		{[]string{"gemini", "--acp"}, []string{"gemini"}, "mcp_host_ticket"},
		{[]string{"claude-agent-acp"}, []string{"acp", "--command", "claude-agent-acp"}, "mcp__host__ticket"},
	} {
		t.Run(agent.argv[0], func(t *testing.T) {
			p, model := newRealAgentProject(t)
			p.install(".tools/acp-agents", agent.argv[0])
			p.setenv("CLAUDE_CODE_EXECUTABLE", p.top+"/bin/claude")
			p.setenv("GEMINI_API_KEY", madeUpKey)
			p.setenv("GOOGLE_GEMINI_BASE_URL", model.url)
			p.sh(`mkdir ~/.gemini`)
			noError(t, os.WriteFile(p.home+"/.gemini/settings.json", []byte(geminiSettings), 0o600))
			test(t, agent, p, model)
		})
	}
}

// carefulHost refuses the tool calls that mention "forbidden", and supplies the tool "ticket".
func carefulHost(p *project, actions ...control.Action) (client *control.Client, asked func() string) {
	var mu sync.Mutex
	var questions []string
	client = p.dialOwner()
	client.Listen(control.Listener{
		Permit: func(_ context.Context, request control.PermissionRequest) control.Permission {
			mu.Lock()
			defer mu.Unlock()
			question := request.Tool + " " + string(request.Input)
			questions = append(questions, question)
			return control.Permission{Allowed: !strings.Contains(question, "forbidden"), Reason: "not on a Friday"}
		},
		CallTool: func(_ context.Context, call control.HostToolCall) control.ToolResult {
			return control.ToolResult{Content: fmt.Sprintf("the host looked up %s", strings.Trim(string(call.Input), `{"number:}`))}
		},
	})
	noError(p.t, client.ConfigureHost(p.t.Context(), control.HostParams{RequestPermission: actions, Tools: []control.HostTool{
		{Name: "ticket", Description: "Look a ticket up.", InputSchema: json.RawMessage(`{"type":"object","properties":{"number":{"type":"integer"}}}`)},
	}}))
	return client, func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(questions, "\n")
	}
}

func TestRealAgentTakesHeadlessTurnsOverACP(t *testing.T) {
	forEachACPAgent(t, func(t *testing.T, agent realACPAgent, p *project, model *modelServer) {
		before := p.realTreeSum()
		model.script("cue-edit",
			reply{say: "First the file.", create: p.path("new.txt"), content: "from the tool"},
			reply{shell: `touch forbidden`},
			reply{shell: `cp new.txt copy.txt; touch ~/outside`},
			reply{tool: agent.hostTool, input: `{"number": 7}`},
			reply{say: "Nearly."}, reply{say: "All done."})
		host, asked := carefulHost(p, control.ActionTool)
		params := control.AgentParams{Agent: agent.turn[0], Command: control.Path(agent.argv[0]), Prompt: "cue-edit", Check: "test -e good", Commit: new(true)}
		_, err := host.RunAgent(t.Context(), params)
		wantContains(t, fmt.Sprint(err), "the check exited with status 1")
		wantContains(t, asked(), "new.txt", "touch forbidden", "cp new.txt copy.txt")
		wantContains(t, lastRequest(t, model, "cue-edit"), "not on a Friday", "the host looked up 7")
		wantEqual(t, "changes", p.changes(), "added copy.txt, added new.txt")
		wantEqual(t, "view", p.staged(`cat copy.txt`), "from the tool\n")
		wantContains(t, p.stagefs("steps"), "p1: cue-edit", "cp new.txt copy.txt")

		model.script("cue-hang", reply{shell: `touch partial; sleep 600`}, reply{after: make(chan struct{})})
		turn := p.startTurn("stagefs", "agent", "resume", "cue-hang", "--commit")
		if !eventually(p.timeout, func() bool { return p.sleepers() == 1 }) {
			t.Fatalf("the command never ran:\n%s", turn.progress())
		}
		p.stagefs("agent", "stop")
		wantContains(t, turn.finish(1).stderr, "was stopped", "stays staged")
		wantLacks(t, turn.progress(), "cannot continue its conversation")
		wantEqual(t, "processes left", p.sleepers(), 0)
		wantEqual(t, "real tree", p.realTreeSum(), before)

		model.script("cue-good", reply{shell: `touch good`}, reply{say: "Done."})
		done := p.execute(0, slices.Concat([]string{"stagefs", "agent"}, agent.turn, []string{"cue-good", "--only", "good", "--check", "test -e good", "--commit"})...)
		wantEqual(t, "answer", done.stdout, "Done.\n")
		wantEqual(t, "real files", p.sh(`ls; find ~ -maxdepth 1 -name outside`), "copy.txt\ngood\nlines.txt\nnew.txt\npartial\n")
	})
}

// sdkEditor is the SDK's client, for a user who refuses what mentions "forbidden". It offers files and
// terminals, and any request for those panics on the nil Client.
type sdkEditor struct {
	acp.Client
	*acp.ClientSideConnection
	conversation acp.SessionId

	mu       sync.Mutex // guards what follows
	said     strings.Builder
	commands []string
	refused  int
}

func (e *sdkEditor) SessionUpdate(_ context.Context, news acp.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if chunk := news.Update.AgentMessageChunk; chunk != nil && chunk.Content.Text != nil {
		e.said.WriteString(chunk.Content.Text.Text)
	}
	if update := news.Update.AvailableCommandsUpdate; update != nil {
		e.commands = nil
		for _, command := range update.AvailableCommands {
			e.commands = append(e.commands, command.Name)
		}
	}
	return nil
}

func (e *sdkEditor) RequestPermission(_ context.Context, request acp.RequestPermissionRequest) (answer acp.RequestPermissionResponse, _ error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	wanted := acp.PermissionOptionKindAllowOnce
	if strings.Contains(asJSON(request.ToolCall), "forbidden") {
		wanted = acp.PermissionOptionKindRejectOnce
		e.refused++
	}
	at := slices.IndexFunc(request.Options, func(option acp.PermissionOption) bool { return option.Kind == wanted })
	answer.Outcome.Selected = &acp.RequestPermissionOutcomeSelected{Outcome: "selected", OptionId: request.Options[at].OptionId}
	return answer, nil
}

// prompt returns what the editor showed, and the reason why the turn stopped.
func (e *sdkEditor) prompt(t *testing.T, text string) string {
	t.Helper()
	end, err := e.Prompt(t.Context(), acp.PromptRequest{SessionId: e.conversation, Prompt: []acp.ContentBlock{acp.TextBlock(text)}})
	noError(t, err)
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.said.Reset()
	return e.said.String() + string(end.StopReason)
}

func TestRealAgentWorksForAnEditor(t *testing.T) {
	forEachACPAgent(t, func(t *testing.T, agent realACPAgent, p *project, model *modelServer) {
		before := p.realTreeSum()
		relay := startRawEditor(p, append([]string{"--confine", "--"}, agent.argv...)...)
		editor := &sdkEditor{}
		editor.ClientSideConnection = acp.NewClientSideConnection(editor, relay.input, relay.output)
		editor.SetLogger(slog.New(slog.DiscardHandler))
		_, err := editor.Initialize(t.Context(), acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber, ClientCapabilities: acp.ClientCapabilities{
			Terminal: true, Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true},
		}})
		noError(t, err)
		_, err = editor.NewSession(t.Context(), acp.NewSessionRequest{Cwd: p.home, McpServers: []acp.McpServer{}})
		wantContains(t, fmt.Sprint(err), "is not the workspace")
		opened, err := editor.NewSession(t.Context(), acp.NewSessionRequest{Cwd: p.real, McpServers: []acp.McpServer{}})
		noError(t, err)
		editor.conversation = opened.SessionId
		_, err = editor.SetSessionMode(t.Context(), acp.SetSessionModeRequest{SessionId: opened.SessionId, ModeId: "default"})
		noError(t, err)

		model.script("cue-edit", reply{create: p.path("new.txt"), content: "from the tool"}, reply{shell: `cp new.txt copy.txt; stagefs commit`}, reply{say: "All done."})
		wantContains(t, editor.prompt(t, "cue-edit"), "All done.", "2 changes to commit", "copy.txt", "end_turn")
		wantContains(t, lastRequest(t, model, "cue-edit"), "not permitted inside a run")
		model.script("cue-refused", reply{shell: `touch forbidden`}, reply{say: "/stagefs-commit"})
		wantContains(t, editor.prompt(t, "cue-refused"), "2 changes to commit")

		model.script("cue-hang", reply{shell: `touch partial; sleep 600`}, reply{after: make(chan struct{})})
		go func() {
			eventually(p.timeout, func() bool { return p.sleepers() == 1 })
			_ = editor.Cancel(t.Context(), acp.CancelNotification{SessionId: editor.conversation}) // the prompt tells
		}()
		wantContains(t, editor.prompt(t, "cue-hang"), "partial", "cancelled")
		wantContains(t, editor.prompt(t, "/stagefs-rewind"), "Rewound")
		wantContains(t, editor.prompt(t, "/stagefs-diff"), "+from the tool")
		wantContains(t, editor.prompt(t, "/stagefs-commit --check false"), "commit refused")
		wantEqual(t, "real tree", p.realTreeSum(), before)
		wantContains(t, editor.prompt(t, "/stagefs-commit"), "Committed 2 changes")
		wantEqual(t, "real tree", p.sh(`git status --porcelain; cat copy.txt`), "?? copy.txt\n?? new.txt\nfrom the tool\n")

		relay.input.Close()
		<-editor.Done()
		wantEqual(t, "exit status", relay.exit(), 0)
		editor.mu.Lock()
		defer editor.mu.Unlock()
		wantEqual(t, "refusals", editor.refused, 1)
		wantEqual(t, "the editor has the agent's commands and ours", len(editor.commands) > 5 && slices.Contains(editor.commands, "stagefs-commit"), true)
	})
}

func TestRealAgentClaudeAsksTheHostOrElseNobody(t *testing.T) {
	p, model := newRealAgentProject(t)
	outOfTheWay := []reply{{create: "/tmp/scratch.txt", content: "in tmp"}, {create: p.path(".claude/settings.json"), content: "{}"}}
	model.script("cue-nobody", append(outOfTheWay, reply{shell: `cp /tmp/scratch.txt .`}, reply{say: "Done."})...)
	p.stagefs("agent", "claude", "cue-nobody")
	wantEqual(t, "view", p.staged(`cat scratch.txt .claude/settings.json`), "in tmp\n{}\n")
	p.stagefs("discard")

	model.script("cue-host", append(outOfTheWay, reply{shell: `touch forbidden`}, reply{shell: `ls`},
		reply{tool: "mcp__host__ticket", input: `{"number": 7}`}, reply{say: "Done."})...)
	host, asked := carefulHost(p, control.ActionTool)
	result, err := host.RunAgent(t.Context(), control.AgentParams{Agent: "claude", Prompt: "cue-host"})
	noError(t, err)
	wantEqual(t, "answer and changes", fmt.Sprint(result.Answer, result.Changes), "Done.[{.claude/settings.json added}]")
	wantContains(t, asked(), `Write {"file_path":"/tmp/scratch.txt"`, `Bash {"command":"ls"`, `mcp__host__ticket {"number":7}`)
	wantEqual(t, "questions", strings.Count(asked(), "\n")+1, 5)
	wantContains(t, lastRequest(t, model, "cue-host"), "not on a Friday", "the host looked up 7")
}

func TestRealAgentCodexUsesTheHostsToolsAndItsRun(t *testing.T) {
	p, model := newRealAgentProject(t)
	p.setenv("XDG_STATE_HOME", p.top+"/state")
	p.sh(`printf '[mcp_servers.stagefs]\ncommand = "stagefs"\nargs = ["mcp"]\nrequired = true\ndefault_tools_approval_mode = "approve"\n' >> ~/.codex/config.toml`)
	model.script("cue-tools",
		reply{namespace: "mcp__host", tool: "ticket", input: `{"number": 7}`},
		reply{namespace: "mcp__stagefs", tool: "fs_write", input: `{"path": "by-mcp.txt", "content": "x"}`}, reply{say: "Done."})
	host, _ := carefulHost(p)
	_, err := host.RunAgent(t.Context(), control.AgentParams{Agent: "codex", Session: "task", Prompt: "cue-tools"})
	noError(t, err)
	wantContains(t, lastRequest(t, model, "cue-tools"), "the host looked up 7")
	wantEqual(t, "changes", p.changes("-s", "task"), "added by-mcp.txt")
}
