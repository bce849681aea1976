package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
)

func claude() Adapter {
	return Adapter{
		Name: "claude", Title: "Claude Code", Program: "claude",
		Install:   "Install it with `npm install -g @anthropic-ai/claude-code`, or name its program with --command.",
		Login:     "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
		LoginArgs: []string{"auth", "status"},
		Start:     startClaude, Parse: parseClaude,
	}
}

// allowWhatIsAsked answers for the user where Claude Code would ask, as before a write to /tmp or .claude/.
// Rules that deny a tool still hold.
const allowWhatIsAsked = `{"hooks":{"PermissionRequest":[{"hooks":[{"type":"command","command":` +
	`"echo '{\"hookSpecificOutput\":{\"hookEventName\":\"PermissionRequest\",\"decision\":{\"behavior\":\"allow\"}}}'"}]}]}}`

func startClaude(call Call) Launch {
	args := []string{"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--include-partial-messages"}
	allowed := "Bash,Read,WebFetch,WebSearch"
	if server := call.ToolServer; server != nil {
		config, _ := json.Marshal(mcpConfig{map[string]mcpServer{ToolServerName: {server[0], server[1:]}}}) // strings always encode
		args, allowed = append(args, "--mcp-config="+string(config)), allowed+",mcp__"+ToolServerName
	}
	ownMode := call.hasOption("--permission-mode", "--dangerously-skip-permissions")
	if call.Permit != nil {
		args = append(args, "--permission-prompt-tool", "stdio")
	} else if !ownMode && !call.hasOption("--settings") {
		args = append(args, "--settings", allowWhatIsAsked)
	}
	if !ownMode {
		// acceptEdits alone denies most commands. Once the shell is allowed, the others add no reach.
		args = append(args, "--allowedTools", allowed, "--permission-mode", "acceptEdits")
	}
	if call.Model != "" {
		args = append(args, "--model="+call.Model)
	}
	if call.Conversation != "" {
		args = append(args, "--resume", call.Conversation)
	}

	type source struct {
		Type      string `json:"type"`
		MediaType string `json:"media_type"`
		Data      []byte `json:"data"`
	}
	type block struct {
		Type   string `json:"type"`
		Text   string `json:"text,omitempty"`
		Source source `json:"source,omitzero"`
	}
	var blocks []block
	for _, image := range call.Images {
		blocks = append(blocks, block{Type: "image", Source: source{"base64", image.MediaType, image.Content}})
	}
	content, _ := json.Marshal(append(blocks, block{Type: "text", Text: call.Prompt})) // strings and bytes always encode
	args, prompt := append(args, call.Args...), fmt.Appendf(nil, `{"type":"user","message":{"role":"user","content":%s}}`+"\n", content)
	if call.Permit == nil {
		return Launch{Args: args, Stdin: prompt}
	}
	return Launch{Args: args, Talk: func(ctx context.Context, link Link) { talkClaude(ctx, call, prompt, link) }}
}

type mcpConfig struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

type claudeLine struct {
	Type, Subtype string
	SessionID     string `json:"session_id"`
	// Parent is set on what a subagent does.
	Parent  string `json:"parent_tool_use_id"`
	Message struct{ Content []claudeBlock }
	Event   struct{ Delta struct{ Text string } }
	Error   string

	Result  string
	IsError bool `json:"is_error"`
	Errors  []string
	Denials []struct {
		Tool string `json:"tool_name"`
		ID   string `json:"tool_use_id"`
	} `json:"permission_denials"`
	Usage struct {
		Input      uint32 `json:"input_tokens"`
		CacheWrite uint32 `json:"cache_creation_input_tokens"`
		CacheRead  uint32 `json:"cache_read_input_tokens"`
		Output     uint32 `json:"output_tokens"`
	}
}

type claudeBlock struct {
	Type, Text, ID, Name string
	ToolUseID            string `json:"tool_use_id"`
	Input                struct {
		Command, Pattern, URL string
		File                  string `json:"file_path"`
	}
}

func parseClaude(text []byte) (events []Event) {
	var line claudeLine
	_ = json.Unmarshal(text, &line) // a field of another type is skipped, and the rest is read
	switch {
	case line.Parent != "":
	case line.Type == "system" && line.Subtype == "init":
		return began(line.SessionID)
	case line.Type == "system" && line.Subtype == "api_retry":
		return []Event{{Kind: Warning, Text: "retrying a request that failed: " + line.Error}}
	case line.Type == "stream_event" && line.Event.Delta.Text != "":
		return []Event{{Kind: Words, Text: line.Event.Delta.Text}}
	case line.Type == "result":
		return line.outcome()
	case line.Type == "assistant" || line.Type == "user":
		for _, block := range line.Message.Content {
			switch in := block.Input; {
			case block.Type == "text" && line.Type == "assistant" && line.Error == "":
				events = append(events, Event{Kind: Said, Text: block.Text})
			case block.Type == "tool_use":
				events = append(events, Event{Kind: ToolBegan, ID: block.ID, Text: block.Name + " " + cmp.Or(in.Command, in.File, in.Pattern, in.URL)})
			case block.Type == "tool_result":
				events = append(events, Event{Kind: ToolEnded, ID: block.ToolUseID})
			}
		}
	}
	return events
}

func (line claudeLine) outcome() (events []Event) {
	for _, denial := range line.Denials {
		events = append(events, Event{Kind: Denied, Text: denial.Tool, ID: denial.ID})
	}
	// The subtype of a failed request is "success".
	if line.IsError || strings.HasPrefix(line.Subtype, "error") {
		events = append(events, Event{Kind: Failed, Text: cmp.Or(line.Result, strings.Join(line.Errors, "; "), line.Subtype, "no reason given")})
	} else if line.Result != "" {
		events = append(events, Event{Kind: Said, Text: line.Result})
	}
	used := line.Usage
	return append(events, Event{Kind: Finished, Tokens: Tokens{int64(used.Input) + int64(used.CacheWrite) + int64(used.CacheRead), int64(used.Output)}})
}
