package main_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"stagefs/control"
)

func turnParams(script, more string) string {
	return fmt.Sprintf(`{"agent":"claude","prompt":"the request","args":[%q]%s}`, script, more)
}

const noSuchMethod = `"error":{"code":-32601,"message":"no such method"}`

func TestAgentEventsTellAHostEachStep(t *testing.T) {
	p := newAgentProject(t)
	host := startHost(p)
	host.send(requestLine(1, "events.subscribe", `{"types":["worker_update","call_start","call_progress","call_end","session.commit"]}`))
	host.until("")
	var seen []string
	replies := map[string]string{}
	readUntil := func(done func() bool) {
		for !done() {
			switch message := host.next(); message.Method {
			case "":
				replies[string(message.ID)] = message.line
			case "skills.list":
				host.answer(message, noSuchMethod)
			case "event":
				var event struct {
					Type, Turn, State, Text, Tool, Note, Error string
					Output                                     int `json:"output_tokens"`
				}
				noError(t, json.Unmarshal(message.Params, &event))
				seen = append(seen, strings.Join(strings.Fields(strings.Trim(fmt.Sprint(event), "{}")), " "))
			}
		}
	}
	host.send(requestLine(2, "agent.run", turnParams(`say hello; await go; tool ls; echo new > a.txt`, `,"turn":"A","commit":true`)))
	readUntil(func() bool { return len(seen) == 3 })
	host.send(requestLine(3, "agent.run", turnParams(`exit 5`, `,"turn":"B"`)))
	readUntil(func() bool { return len(seen) == 4 })
	p.mark("go")
	readUntil(func() bool {
		return len(replies) == 2 && strings.HasPrefix(seen[len(seen)-1], "worker_update B failed")
	})
	wantEqual(t, "events", strings.Join(seen, "\n"), `worker_update A running 0
call_start A 0
call_progress A hello 0
worker_update B queued 0
call_progress A Bash ls 0
call_progress A 0
call_end A 4
session.commit 0
worker_update A finished 4
worker_update B running 0
call_start B 0
call_end B Claude Code failed with exit status 5 0
worker_update B failed Claude Code failed with exit status 5 0`)
	wantContains(t, replies["2"], `"answer":"answer 1"`, `"changes":[{"path":"a.txt","kind":"modified"}]`, `"committed_paths":["a.txt"]`, `"input_tokens":30`)
	wantContains(t, replies["3"], `"kind":"failed"`, `"result":{"turn":"B"`)

	host.send(requestLine(4, "agent.run", turnParams(`echo partial > a.txt; mark started; sleep 8765`, `,"commit":true`)))
	p.awaitMark("started")
	host.input.Close()
	readUntil(func() bool { return replies["4"] != "" })
	wantContains(t, replies["4"], `"kind":"cancelled"`, "stagefs restore ")
	p.wantNoProcess("sleep 8765")
	wantEqual(t, "both sides", p.sh(`cat a.txt`)+p.staged(`cat a.txt`), "new\npartial\n")
}

func TestAgentGetsTheHostsSkills(t *testing.T) {
	p := newAgentProject(t)
	host := startHost(p)
	supply := func(skills ...control.Skill) {
		list, err := json.Marshal(map[string][]control.Skill{"skills": skills})
		noError(t, err)
		host.answer(host.until("skills.list"), `"result":`+string(list))
		for _, skill := range skills {
			fetch := host.until("skills.fetch")
			wantEqual(t, "skills.fetch", string(fetch.Params), fmt.Sprintf(`{"name":%q}`, skill.Name))
			host.answer(fetch, fmt.Sprintf(`"result":{"content":%q}`, skill.Content))
		}
	}
	finish := func(call int) string {
		wantContains(t, host.next().line, fmt.Sprintf(`"answer":"answer %d"`, call))
		prompt, _ := p.heard(call)
		return prompt
	}
	run := requestLine(1, "agent.run", turnParams(``, ``))

	host.send(run)
	supply(control.Skill{Name: "huge", Content: strings.Repeat("x", control.MaxSkillBytes+1)}, control.Skill{Name: "style", Content: "use tabs"})
	prompt := finish(1)
	wantContains(t, prompt, `Skill "style"`, "use tabs")
	wantLacks(t, prompt, "huge")

	host.send(run) // it is not asked again
	wantContains(t, finish(2), "use tabs")

	host.send(`{"jsonrpc":"2.0","method":"skills.update"}` + "\n" + run)
	supply(control.Skill{Name: "style", Content: "use spaces"})
	prompt = finish(3)
	wantContains(t, prompt, "use spaces")
	wantLacks(t, prompt, "use tabs")

	silent := startHost(p)
	silent.send(run)
	wantContains(t, silent.until("").line, `"answer":"answer 4"`)
}

func TestAgentCommitBySettingStillAsksTheHost(t *testing.T) {
	p := newAgentProject(t)
	p.sh(`mkdir -p ~/.config/stagefs; printf '[agent]\ncommit = true\n' > ~/.config/stagefs/config.toml`)
	host := startHost(p, "--request-permission", "commit")
	host.send(requestLine(1, "agent.run", turnParams(`echo new > a.txt`, ``)))
	host.answer(host.until("skills.list"), noSuchMethod)
	host.answer(host.until("session.request_permission"), `"result":{"allowed":false,"reason":"not today"}`)
	wantContains(t, host.until("").line, `"kind":"rejected"`, "not today")
	wantEqual(t, "both sides", p.sh(`cat a.txt`)+p.staged(`cat a.txt`), "a\nnew\n")
}
