//go:build agents

package main_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"stagefs/control"
)

const madeUpKey = "made-up-key-for-the-scripted-model"

const codexSettings = `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
wire_api = "responses"
env_key = "CODEX_API_KEY"
`

// newRealAgentProject is a repository whose claude and codex are those that scripts/setup installed,
// with the scripted server for a model.
func newRealAgentProject(t *testing.T) (*project, *modelServer) {
	t.Parallel()
	interfaces, err := net.Interfaces()
	noError(t, err)
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			t.Fatalf("the agents could reach the network through %s; use `make test-agents`", each.Name)
		}
	}
	model := newModelServer(t)
	p := newProject(t)
	p.install(".tools/agents", "claude")
	p.install(".tools/agents", "codex")
	p.setenv("SHELL", "/bin/bash")
	p.setenv("ANTHROPIC_BASE_URL", model.url)
	p.setenv("ANTHROPIC_API_KEY", madeUpKey)
	p.setenv("CODEX_API_KEY", madeUpKey)
	p.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
	p.sh(`git init -q; mkdir ~/.codex; seq 20 > lines.txt; echo build/ > .gitignore; git add .; git commit -qm first`)
	noError(t, os.WriteFile(p.home+"/.codex/config.toml", fmt.Appendf(nil, codexSettings, model.url), 0o600))
	return p, model
}

// install puts a program that scripts/setup has fetched on the project's PATH.
func (p *project) install(prefix, name string) {
	installed := checkoutPath(prefix + "/node_modules/.bin/" + name)
	_, err := os.Stat(installed) // a dangling link would let one of the machine's stand in
	noError(p.t, err)
	noError(p.t, os.Symlink(installed, p.top+"/bin/"+name))
}

func forEachAgent(t *testing.T, test func(t *testing.T, agent string, p *project, model *modelServer)) {
	t.Parallel()
	for _, agent := range []string{"claude", "codex"} {
		t.Run(agent, func(t *testing.T) {
			p, model := newRealAgentProject(t)
			test(t, agent, p, model)
		})
	}
}

// lastRequest is the body of the last request that a script answered.
func lastRequest(t *testing.T, model *modelServer, cue string) string {
	t.Helper()
	requests := model.received(cue)
	if len(requests) == 0 {
		t.Fatalf("the model never got %s", cue)
	}
	return requests[len(requests)-1]
}

func TestRealAgentEditsAndRunsACommandInTheView(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		p.setenv("SECRET", "in-the-environment")
		p.sh(`echo in-a-hidden-file > .env; echo ` + onePixel + ` | base64 -d > ~/shot.png; echo always-use-tabs > ~/skill.md`)
		model.script("cue-edit",
			reply{say: "First the file.", create: p.path("new.txt"), content: "from the tool"},
			reply{shell: `pwd > where.txt; cat new.txt .env; echo "$SECRET"; echo x > ~/outside; rm .env; true`},
			reply{say: "All done."})
		done := p.execute(0, "stagefs", "agent", agent, "cue-edit", "--model", "chosen-model", "--attach", p.home+"/shot.png", "--skill", p.home+"/skill.md")
		wantEqual(t, "stdout", done.stdout, "All done.\n")
		wantContains(t, done.stderr, "  First the file.\n", "pwd > where.txt", "made 2 changes",
			fmt.Sprintf("%d tokens in, %d out", 3*scriptedInputTokens, 3*scriptedOutputTokens))
		wantEqual(t, "changes", p.changes(), "added new.txt, added where.txt")
		wantEqual(t, "view", p.staged(`cat new.txt where.txt`), "from the tool\n"+p.real+"\n")
		wantEqual(t, "real tree", p.sh(`ls -A; find ~ -name outside`), ".env\n.git\n.gitignore\nlines.txt\n")
		request := lastRequest(t, model, "cue-edit")
		wantContains(t, request, `"model":"chosen-model"`, "always-use-tabs", "image/png", ".env: No such file")
		wantLacks(t, request, "in-a-hidden-file", "in-the-environment")

		status := p.stagefs("agent", "status", agent)
		wantContains(t, status, map[string]string{"claude": "claude 2.1.358: logged in", "codex": "codex 0.177.3: not logged in. Run `codex login`"}[agent])
	})
}

func TestRealAgentGates(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		turn := func(want int, cue, shell string, flags ...string) outcome {
			t.Helper()
			model.script(cue, reply{shell: shell}, reply{say: "Done."})
			return p.execute(want, append([]string{"stagefs", "agent", agent, cue}, flags...)...)
		}
		answered := turn(0, "cue-answer", `echo x > lines.txt`, "--answer")
		wantEqual(t, "answer", answered.stdout, "Done.\n")
		wantContains(t, answered.stderr, "1 change, taken back")
		wantEqual(t, "changes after --answer", p.changes(), "")

		wantContains(t, turn(4, "cue-stray", `echo x > lines.txt; echo x > stray`, "--only", "lines.txt", "--commit").stderr, "stray   added")
		wantContains(t, lastRequest(t, model, "cue-stray"), "You may change only these paths")
		wantEqual(t, "changes after --only", p.changes(), "")

		const check = `echo wants good; grep -q good lines.txt`
		wantContains(t, turn(4, "cue-bad", `echo bad > lines.txt`, "--check", check, "--commit").stderr, "wants good\n")
		wantEqual(t, "changes after --check", p.changes(), "modified lines.txt")
		wantEqual(t, "real changes", p.sh(`git status --porcelain`), "")

		turn(0, "cue-good", `echo good > lines.txt; git status; mkdir build; echo o > build/o`, "--only", "lines.txt", "--check", check, "--commit")
		wantEqual(t, "real tree", p.sh(`cat lines.txt; ls`), "good\nlines.txt\n")
		p.stagefs("undo")
		wantEqual(t, "real changes after undo", p.sh(`git status --porcelain`), "")
	})
}

func TestRealAgentsEditOneFileSideBySide(t *testing.T) {
	p, model := newRealAgentProject(t)
	bothEdited := make(chan struct{})
	var turns []*backgroundTurn
	for agent, line := range map[string]int{"claude": 2, "codex": 19} {
		model.script("cue-"+agent, reply{shell: fmt.Sprintf(`sed -i '%ds/.*/%s/' lines.txt`, line, agent)}, reply{say: "Done.", after: bothEdited})
		turns = append(turns, p.startTurn("stagefs", "agent", agent, "cue-"+agent, "--new", "--commit"))
	}
	if !eventually(p.timeout, func() bool { return len(model.received("cue-claude")) == 2 && len(model.received("cue-codex")) == 2 }) {
		t.Fatalf("they did not both edit:\n%s%s", turns[0].progress(), turns[1].progress())
	}
	close(bothEdited)
	wantContains(t, turns[0].finish(0).stderr+turns[1].finish(0).stderr, "Merged with edits to the real tree")
	wantEqual(t, "real file", p.sh(`cat lines.txt`), p.sh(`seq 20 | sed -e 2s/.*/claude/ -e 19s/.*/codex/`))
}

func TestRealAgentTimeoutLeavesNoProcess(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		// The limit doubles until it is long enough, on this machine, for the command to have started.
		for seconds := 4; p.changes() == ""; seconds *= 2 {
			cue := fmt.Sprintf("cue-hang-%d.", seconds)
			hang := reply{shell: `trap '' TERM; setsid tail -f lines.txt lines.txt & echo > partial; tail -f lines.txt lines.txt`}
			model.script(cue, hang, reply{after: make(chan struct{})})
			wantContains(t, p.execute(1, "stagefs", "agent", agent, cue, "--commit", "--timeout", fmt.Sprint(seconds, "s")).stderr, "timed out", "stagefs restore ")
		}
		for pid, command := range p.processes() {
			if pid != p.daemonPID() && !strings.HasPrefix(command, "stagefs-waker ") {
				t.Errorf("process %d is left: %s", pid, command)
			}
		}
		wantEqual(t, "changes", p.changes(), "added partial")
		wantEqual(t, "real changes", p.sh(`git status --porcelain`), "")

		model.script("cue-resume", reply{say: "Resumed."})
		resumed := p.execute(0, "stagefs", "agent", "resume", "cue-resume")
		wantEqual(t, "stdout", resumed.stdout, "Resumed.\n")
		wantContains(t, lastRequest(t, model, "cue-resume"), "setsid tail")
	})
}

func TestRealAgentTakesMessages(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		model.script("cue-first", reply{shell: `echo > waiting; sleep 8765`}, reply{after: make(chan struct{})})
		model.script("cue-urgent", reply{shell: `until test -e go; do sleep 0.05; done; echo > stepped`}, reply{after: make(chan struct{})})
		model.script("cue-after-step", reply{say: "Changed course."})
		model.script("cue-last", reply{say: "And that."})
		turn := p.startTurn("stagefs", "agent", agent, "cue-first", "--json")
		turn.awaitProgress("sleep 8765")
		waitUntil(t, "the command runs", func() bool { return strings.Contains(p.changes(), "waiting") })
		p.stagefs("agent", "message", "--mode", "wait_for_completion", "cue-last")
		p.stagefs("agent", "message", "--mode", "interrupt_immediate", "cue-urgent")
		turn.awaitProgress("until test -e go")
		p.stagefs("agent", "message", "--mode", "finish_step", "cue-after-step")
		p.sh(`touch go`)

		var result control.AgentResult
		noError(t, json.Unmarshal([]byte(turn.finish(0).stdout), &result))
		wantEqual(t, "answer", result.Answer, "Changed course.\n\nAnd that.")
		wantEqual(t, "changes", p.changes(), "added stepped, added waiting")
		wantContains(t, lastRequest(t, model, "cue-last"), "cue-first", "cue-urgent", "cue-after-step", "Changed course.")

		model.script("cue-again", reply{say: "Once more."})
		p.decode(&result, "agent", "resume", "cue-again")
		wantEqual(t, "tokens of one more request", result.InputTokens, scriptedInputTokens)

		// The CLI has lost its history, so stagefs's own has to do.
		p.sh(`rm -rf ~/.claude/projects ~/.codex/sessions ~/.codex/*.sqlite*`)
		model.script("cue-lost", reply{say: "Afresh."})
		wantContains(t, p.execute(0, "stagefs", "agent", "resume", "cue-lost").stderr, "cannot continue its conversation", "Afresh.")
		wantContains(t, lastRequest(t, model, "cue-lost"), "Once more.")
	})
}

func TestRealAgentFailureIsReported(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		model.script("cue-fail", reply{shell: `echo > partial`}, reply{status: 400, say: "the model is unwell"})
		failed := p.execute(1, "stagefs", "agent", agent, "cue-fail", "--commit")
		wantEqual(t, "stdout", failed.stdout, "")
		wantContains(t, failed.stderr, "failed: ", "the model is unwell")
		wantEqual(t, "changes", p.changes(), "added partial")
		p.followAdvice(failed.stderr)
		wantEqual(t, "changes after the restore", p.changes(), "")

		model.script("cue-denied", reply{create: p.path("new.txt"), content: "x"}, reply{say: "All done!"})
		strict := map[string]string{"claude": "--permission-mode=dontAsk", "codex": "--sandbox=read-only"}[agent]
		wantContains(t, p.execute(1, "stagefs", "agent", agent, "cue-denied", "--", strict).stderr, "exited with status 0, but was denied its tools")
	})
}

func TestRealAgentUsesStagefsAsAToolServer(t *testing.T) {
	p, model := newRealAgentProject(t)
	model.script("cue-mcp",
		reply{tool: "mcp__stagefs__fs_write", input: `{"path": "by-mcp.txt", "content": "through the socket"}`},
		reply{tool: "mcp__stagefs__diff", input: `{}`},
		reply{say: "Done."})
	p.stagefs("agent", "claude", "cue-mcp", "--",
		"--mcp-config", `{"mcpServers": {"stagefs": {"command": "stagefs", "args": ["mcp"]}}}`, "--allowedTools", "mcp__stagefs")
	wantEqual(t, "changes", p.changes(), "added by-mcp.txt")
	request := lastRequest(t, model, "cue-mcp")
	wantContains(t, request, "+through the socket")
	wantLacks(t, request, "mcp__stagefs__commit")
}

// The settings say that the user has been through each CLI's first start, in this project.
func TestRealAgentStartsInteractivelyUnderConfinement(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		noError(t, os.WriteFile(p.home+"/.claude.json", []byte(asJSON(object{
			"hasCompletedOnboarding": true, "theme": "dark",
			"customApiKeyResponses": object{"approved": []string{madeUpKey[len(madeUpKey)-20:]}},
			"projects":              object{p.real: object{"hasTrustDialogAccepted": true}},
		})), 0o600))
		p.sh(`mkdir ~/.claude; echo '{"permissions": {"defaultMode": "acceptEdits"}}' > ~/.claude/settings.json
			printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >> ~/.codex/config.toml`)
		model.script("cue-typed", reply{create: p.path("new.txt"), content: "typed"}, reply{say: "Finished interactively."})

		tmux := func(args ...string) string {
			t.Helper()
			return p.execute(0, append([]string{"tmux", "-u", "-S", p.top + "/tmux"}, args...)...).stdout
		}
		awaitScreen := func(text string) {
			t.Helper()
			if !eventually(p.timeout, func() bool { return strings.Contains(tmux("capture-pane", "-p", "-J"), text) }) {
				t.Fatalf("%q never came on the screen:\n%s", text, tmux("capture-pane", "-p"))
			}
		}
		tmux("new-session", "-d", "-x", "120", "-y", "50", "stagefs run --confine -- "+agent+`; echo "exit status $?"; sleep 600`)
		defer tmux("kill-server")
		awaitScreen(map[string]string{"claude": "accept edits on", "codex": "scripted"}[agent])
		// Codex takes an Enter that closely follows typing for part of a paste, so it may need another.
		submit := func(line, answer string) {
			t.Helper()
			answered := func() bool { return strings.Contains(tmux("capture-pane", "-p", "-J"), answer) }
			tmux("send-keys", "-l", line)
			awaitScreen(line)
			for range 10 {
				if tmux("send-keys", "Enter"); eventually(5*time.Second, answered) {
					break
				}
			}
			awaitScreen(answer)
		}
		submit("cue-typed", "Finished interactively.")
		submit("/exit", "exit status 0")
		wantEqual(t, "the label of its step", p.stepLabels(), agent)
		wantEqual(t, "the prompt of its step", p.steps()[0].Prompt, "cue-typed")
		wantEqual(t, "changes", p.changes(), "added new.txt")
		wantEqual(t, "real changes", p.sh(`git status --porcelain`), "")
		wantContains(t, p.sh(`grep -rl cue-typed ~/.`+agent), "history.jsonl")
	})
}

func TestRealAgentWorksWithoutSecretsBehindTheProxy(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		p.setenv("OPENAI_BASE_URL", model.url) // Codex's profile takes the host from this
		p.sh(`mkdir ~/.ssh; echo in-a-key-file > ~/.ssh/id; echo in-a-note > ~/note`)
		model.script("cue-limits", reply{shell: `cat ~/.ssh/id ~/note > seen.txt; true`}, reply{say: "All done."})
		wantEqual(t, "the answer", p.stagefs("agent", agent, "cue-limits", "--hide-secrets", "--net", "listed.test"), "All done.\n")
		wantEqual(t, "what its command read", p.staged(`cat seen.txt`), "in-a-note\n")
	})
}
