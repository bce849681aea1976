package adapter

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

func codex() Adapter {
	return Adapter{
		Name: "codex", Title: "Codex", Program: "codex", NeverAsks: true,
		Install:       "Install it with `npm install -g @openai/codex`, or name its program with --command.",
		Login:         "Run `codex login`. With CODEX_API_KEY or a model provider of your own, it works without.",
		LoginArgs:     []string{"login", "status"},
		Litter:        []string{".agents", ".aws", ".codex", ".git"},
		RunningTotals: true,
		Start:         startCodex, Parse: parseCodex, ParseStderr: parseCodexLog,
	}
}

func startCodex(call Call) Launch {
	args := []string{"-c", `approval_policy="never"`}
	if server := call.ToolServer; server != nil {
		// These are TOML too. The time limit is past the host's own.
		command, _ := json.Marshal(server[0])
		arguments, _ := json.Marshal(server[1:])
		args = append(args, "-c", fmt.Sprintf(`mcp_servers.%s={command=%s,args=%s,required=true,tool_timeout_sec=3600,default_tools_approval_mode="approve"}`,
			ToolServerName, command, arguments))
	}
	args = append(args, "exec", "--json", "--color", "never", "--skip-git-repo-check")
	if !call.hasOption("--sandbox", "-s", "--approve-for-me", "--dangerously-bypass-approvals-and-sandbox") {
		args = append(args, "--sandbox", "workspace-write")
	}
	if call.Model != "" {
		args = append(args, "--model="+call.Model)
	}
	args = append(args, call.Args...)
	if call.Conversation != "" {
		args = append(args, "resume", call.Conversation)
	}
	for _, image := range call.Images {
		args = append(args, "--image="+image.Path)
	}
	return Launch{Args: append(args, "-"), Stdin: []byte(call.Prompt)}
}

type codexLine struct {
	Type, Message string
	ThreadID      string `json:"thread_id"`
	Error         struct{ Message string }
	Item          codexItem
	Usage         struct {
		Input  uint32 `json:"input_tokens"`
		Output uint32 `json:"output_tokens"`
	}
}

type codexItem struct {
	ID, Type, Status, Text, Message string
	Command, Server, Tool, Query    string
	Output                          string `json:"aggregated_output"`
	Changes                         []struct{ Path string }
}

func parseCodex(text []byte) []Event {
	var line codexLine
	_ = json.Unmarshal(text, &line) // a field of another type is skipped, and the rest is read
	switch line.Type {
	case "thread.started":
		return began(line.ThreadID)
	case "item.started":
		if action := line.Item.action(); action != "" {
			return []Event{{Kind: ToolBegan, ID: line.Item.ID, Text: action}}
		}
	case "item.completed":
		return line.Item.completed()
	case "error": // perhaps only a retry; turn.failed follows if not
		return []Event{{Kind: Warning, Text: line.Message}}
	case "turn.failed":
		return []Event{{Kind: Failed, Text: cmp.Or(line.Error.Message, "no reason given")}}
	case "turn.completed":
		return []Event{{Kind: Finished, Tokens: Tokens{int64(line.Usage.Input), int64(line.Usage.Output)}}}
	}
	return nil
}

// action says what a tool call does. It is empty for other items.
func (item codexItem) action() string {
	switch item.Type {
	case "command_execution":
		return "Run " + item.Command
	case "file_change":
		words := []string{"Edit"}
		for _, change := range item.Changes {
			words = append(words, change.Path)
		}
		return strings.Join(words, " ")
	case "mcp_tool_call":
		return item.Server + "." + item.Tool
	case "web_search":
		return "Search " + item.Query
	}
	return ""
}

func (item codexItem) completed() []Event {
	ended := Event{Kind: ToolEnded, ID: item.ID}
	switch {
	case item.Type == "agent_message":
		return []Event{{Kind: Said, Text: item.Text}}
	case item.Type == "error":
		return []Event{{Kind: Warning, Text: item.Message}}
	case item.action() == "":
		return nil
	case item.Status == "declined":
		return []Event{{Kind: Denied, Text: item.action()}, ended}
	// Where Codex cannot build its sandbox, every command fails like this, and Codex exits 0.
	case item.Status == "failed" && strings.HasPrefix(item.Output, "bwrap: "):
		return []Event{{Kind: Denied, Text: item.action() + " (" + strings.TrimSpace(item.Output) + ")"}, ended}
	}
	return []Event{ended}
}

// parseCodexLog finds the tool calls that Codex refused, of which its events say nothing.
func parseCodexLog(line []byte) []Event {
	_, problem, found := strings.Cut(string(line), " ERROR codex_core::tools::router: error=")
	switch {
	case !found || !strings.Contains(strings.ToLower(problem), "rejected"):
		return nil
	case strings.Contains(problem, "Use a safer approach"): // it only wants `rm -f` worded otherwise
		return []Event{{Kind: Warning, Text: problem}}
	}
	return []Event{{Kind: Denied, Text: problem}}
}
