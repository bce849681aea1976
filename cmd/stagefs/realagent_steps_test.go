//go:build agents

package main_test

import (
	"strings"
	"testing"
)

// threeCommands has the agent edit by its own tool, then by sed, and then remove a directory.
func threeCommands(p *project, model *modelServer, cue string) {
	p.sh(`mkdir docs; echo guide > docs/guide; git add .; git commit -qm docs`)
	model.script(cue,
		reply{create: p.path("new.txt"), content: "from the tool"},
		reply{shell: `sed -i '2s/.*/two/' lines.txt`},
		reply{shell: `rm -r docs`},
		reply{say: "All done."})
}

func wantThreeSteps(t *testing.T, p *project, agent, prompt string) {
	t.Helper()
	wantEqual(t, "steps", p.stepPaths(), "@1 new.txt @2 lines.txt @3 docs/guide")
	// A shell that ends in exec leaves no trace of how the words were quoted.
	wantEqual(t, "labels", strings.ReplaceAll(p.stepLabels(), "'", ""), agent+"\nsed -i 2s/.*/two/ lines.txt\nrm -r docs")
	for _, step := range p.steps() {
		wantEqual(t, "the prompt of "+step.ID, step.Prompt, prompt)
	}
	p.stagefs("revert", "@3")
	wantEqual(t, "the view", p.staged(`cat docs/guide new.txt; sed -n 2p lines.txt`), "guide\nfrom the tool\ntwo\n")
}

func TestRealAgentsCommandsAreSteps(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		threeCommands(p, model, "cue-steps")
		p.stagefs("agent", agent, "cue-steps")
		wantThreeSteps(t, p, agent, "cue-steps")
	})
}

func TestRealAgentReportsItsPromptByAHook(t *testing.T) {
	forEachAgent(t, func(t *testing.T, agent string, p *project, model *modelServer) {
		threeCommands(p, model, "cue-hook")
		arguments := map[string]string{
			"claude": "-p --permission-mode acceptEdits --allowedTools=Bash", "codex": "exec --sandbox workspace-write",
		}[agent]
		p.sh(`stagefs run --confine -- ` + agent + ` ` + arguments + ` cue-hook < /dev/null`)
		wantThreeSteps(t, p, agent, "cue-hook")
		wantEqual(t, "hooks in the user's settings", p.sh(`cat ~/.codex/config.toml ~/.claude/settings.json 2>&1 | grep -c hooks || true`), "0\n")
	})
}
