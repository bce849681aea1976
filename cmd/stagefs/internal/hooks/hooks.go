// Package hooks has an agent tell stagefs of each prompt, for one run. All goes on the agent's command
// line, so the user's settings stay as they are, and their own hooks still run.
package hooks

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// event is a moment at which both agents run hooks, by its name in their settings and in Codex's records.
type event struct{ name, recorded string }

var (
	promptSubmitted = event{"UserPromptSubmit", "user_prompt_submit"}
	stopped         = event{"Stop", "stop"}
)

const timeoutSeconds = 10

// Add returns a command line with the hooks added, if it starts Claude Code or Codex for a conversation.
// command is a line for the shell, which must pass its input to Prompt.
func Add(argv []string, command string, onTerminal bool) []string {
	agent, at := findAgent(argv)
	has := func(options ...string) bool {
		return slices.ContainsFunc(argv[at:], func(word string) bool {
			name, _, _ := strings.Cut(word, "=")
			return slices.Contains(options, name)
		})
	}
	setsHooks := func(word string) bool { return strings.HasPrefix(word, "hooks.") || strings.HasPrefix(word, "hooks=") }
	var added []string
	switch {
	// One --settings replaces another, and so does one -c for the same key.
	case agent == "claude" && (onTerminal || has("-p", "--print")) && !has("--settings"):
		added = claudeOptions(command)
	case agent == "codex" && (onTerminal || has("exec")) && !slices.ContainsFunc(argv[at:], setsHooks):
		added = codexOptions(command)
	}
	return slices.Concat(argv[:at], added, argv[at:])
}

// findAgent returns the agent that a command line starts, and where its own arguments begin.
func findAgent(argv []string) (agent string, arguments int) {
	program := filepath.Base(argv[0])
	if !slices.Contains([]string{"npx", "pnpx", "bunx"}, program) {
		return program, 1
	}
	at := 1 + slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	for name, agent := range map[string]string{"@anthropic-ai/claude-code": "claude", "@openai/codex": "codex", "claude": "claude", "codex": "codex"} {
		if argv[at] == name || strings.HasPrefix(argv[at], name+"@") {
			return agent, at + 1
		}
	}
	return "", 1
}

// handler has its fields in the order of their names, in which Codex hashes them.
type handler struct {
	Async   bool   `json:"async"`
	Command string `json:"command"`
	Timeout int    `json:"timeout"`
	Type    string `json:"type"`
}

type group struct {
	Event    string    `json:"event_name,omitempty"`
	Handlers []handler `json:"hooks"`
}

func handlers(command string) []handler {
	return []handler{{Command: command, Timeout: timeoutSeconds, Type: "command"}}
}

// compact is JSON as the agents write it, which as a string is also TOML.
func compact[T any](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings, numbers and lists of them always encode
	return strings.TrimSuffix(text.String(), "\n")
}

func claudeOptions(command string) []string {
	groups := []group{{Handlers: handlers(command)}}
	return []string{"--settings", compact(map[string]map[string][]group{"hooks": {promptSubmitted.name: groups, stopped.name: groups}})}
}

// codexOptions names each hook by its hash, since Codex runs only those that it is told to trust. That
// covers these two alone, and only for this process.
func codexOptions(command string) (options []string) {
	var trusted []string
	for _, each := range []event{promptSubmitted, stopped} {
		options = append(options, "-c", fmt.Sprintf(`hooks.%s=[{hooks=[{type="command",command=%s,timeout=%d}]}]`, each.name, compact(command), timeoutSeconds))
		hash := sha256.Sum256([]byte(compact(group{each.recorded, handlers(command)})))
		trusted = append(trusted, fmt.Sprintf(`"/<session-flags>/config.toml:%s:0:0"={trusted_hash="sha256:%x"}`, each.recorded, hash))
	}
	return append(options, "-c", "hooks.state={"+strings.Join(trusted, ",")+"}")
}

// Prompt reads what an agent gives a hook. It returns the prompt, or "" if the agent has finished one.
func Prompt(input io.Reader) (string, error) {
	var message struct {
		Event  string `json:"hook_event_name"`
		Prompt string `json:"prompt"`
	}
	if err := json.NewDecoder(input).Decode(&message); err != nil || message.Event != promptSubmitted.name {
		return "", err
	}
	if strings.TrimSpace(message.Prompt) == "" {
		return "(no text)", nil
	}
	return message.Prompt, nil
}
