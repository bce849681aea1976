package main_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"stagefs/control"
)

// fakeClaude prints what Claude Code does, around a script that is its last argument. It keeps each
// call's input and arguments in ~/.claude, which its profile leaves writable. The tests with the
// build tag "agents" have the real programs.
const fakeClaude = `#!/bin/bash
[[ $1 == --version ]] && exec echo '9.8.7 (fake)'
[[ $1 == auth ]] && exec test -n "$ANTHROPIC_API_KEY"
cd ~/.claude
call=1
until mkdir call$call 2>/dev/null; do ((call++)); done
printf '%s\n' "$@" >call$call/args
cat >call$call/input
cd "$OLDPWD"
say() { printf '{"type":"stream_event","event":{"delta":{"text":"%s"}}}\n' "$1"; }
tool() { printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash","input":{"command":"%s"}}]}}\n' "$1"; }
tool_done() { echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t"}]}}'; }
mark() { touch ~/.claude/"$1"; }
await() { until [[ -e ~/.claude/$1 ]]; do sleep 0.02; done; }
[[ $* == *--resume* && -e ~/.claude/forgotten ]] && exit 1
echo '{"type":"system","subtype":"init","session_id":"conversation-1"}'
answer="answer $call"
eval "${!#}"
printf '{"type":"result","result":"%s","usage":{"input_tokens":30,"output_tokens":4}}\n' "$answer"
`

// newAgentProject is a repository with a.txt, src/b.txt and an ignored build/, and the fake as claude.
func newAgentProject(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	noError(t, os.WriteFile(p.top+"/bin/claude", []byte(fakeClaude), 0o755))
	p.sh(`git init -q; mkdir src ~/.claude; echo a > a.txt; echo b > src/b.txt; echo build/ > .gitignore; git add .; git commit -qm first`)
	return p
}

func turnArgv(script string, flags []string) []string {
	return append(append([]string{"stagefs", "agent", "claude", "the request"}, flags...), "--", script)
}

// turn runs a turn in which the fake carries out script.
func (p *project) turn(want int, script string, flags ...string) outcome {
	p.t.Helper()
	return p.execute(want, turnArgv(script, flags)...)
}

// heard returns the prompt and the arguments of one call of the fake, counted from 1.
func (p *project) heard(call int) (prompt, args string) {
	p.t.Helper()
	var input struct {
		Message struct{ Content []struct{ Text string } }
	}
	noError(p.t, json.Unmarshal([]byte(p.sh(fmt.Sprintf(`cat ~/.claude/call%d/input`, call))), &input))
	return input.Message.Content[len(input.Message.Content)-1].Text, p.sh(fmt.Sprintf(`cat ~/.claude/call%d/args`, call))
}

func (p *project) mark(name string) {
	noError(p.t, os.WriteFile(filepath.Join(p.home, ".claude", name), nil, 0o644))
}

func (p *project) awaitMark(name string) {
	p.t.Helper()
	waitUntil(p.t, "the agent has reached "+name, func() bool {
		_, err := os.Stat(filepath.Join(p.home, ".claude", name))
		return err == nil
	})
}

// A backgroundTurn is a `stagefs agent` that the test acts beside.
type backgroundTurn struct {
	*exec.Cmd
	p      *project
	stdout bytes.Buffer
	log    string
}

func (p *project) startTurn(argv ...string) *backgroundTurn {
	p.t.Helper()
	log, err := os.CreateTemp(p.top, "turn")
	noError(p.t, err)
	defer log.Close()
	turn := &backgroundTurn{Cmd: p.command(argv...), p: p, log: log.Name()}
	turn.Stdout, turn.Stderr = &turn.stdout, log
	noError(p.t, turn.Start())
	p.t.Cleanup(func() { _ = turn.Process.Kill() }) // only a failed test leaves it running
	return turn
}

func (b *backgroundTurn) progress() string {
	text, _ := os.ReadFile(b.log)
	return string(text)
}

func (b *backgroundTurn) awaitProgress(text string) {
	b.p.t.Helper()
	if !eventually(b.p.timeout, func() bool { return strings.Contains(b.progress(), text) }) {
		b.p.t.Fatalf("%q never came in:\n%s", text, b.progress())
	}
}

func (b *backgroundTurn) finish(want int) outcome {
	b.p.t.Helper()
	ended := make(chan struct{})
	go func() {
		_ = b.Wait() // the exit status is checked below
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(b.p.timeout):
		b.p.t.Fatalf("the turn is still running:\n%s", b.progress())
	}
	if got := b.ProcessState.ExitCode(); got != want {
		b.p.t.Fatalf("exit status %d, want %d:\n%s", got, want, b.progress())
	}
	return outcome{b.stdout.String(), b.progress(), want}
}

// turnChanges lists a turn's own changes like project.changes.
func (p *project) turnChanges(script string, flags ...string) string {
	p.t.Helper()
	var result control.AgentResult
	noError(p.t, json.Unmarshal([]byte(p.turn(0, script, append(flags, "--json")...).stdout), &result))
	var list []string
	for _, change := range result.Changes {
		list = append(list, fmt.Sprint(change.Kind, " ", change.Path))
	}
	return strings.Join(list, ", ")
}

// followAdvice runs the restore command that a failed turn printed.
func (p *project) followAdvice(stderr string) {
	p.t.Helper()
	for _, quoted := range strings.Split(stderr, "`") {
		if strings.HasPrefix(quoted, "stagefs ") && strings.Contains(quoted, " restore ") {
			p.sh(quoted)
			return
		}
	}
	p.t.Fatalf("no restore command in:\n%s", stderr)
}

// wantNoProcess fails if a live process has the word in its command line.
func (p *project) wantNoProcess(word string) {
	p.t.Helper()
	for pid, command := range p.processes() {
		if strings.Contains(command, word) {
			p.t.Errorf("process %d is left: %s", pid, command)
		}
	}
}

func wantLacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, tail(text))
		}
	}
}
