package adapter

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"stagefs/control"
	"stagefs/control/internal/acpwire"
)

// claudeGreeting registers a hook that comes before every tool call, also one that Claude Code's settings allow.
// Its time limit is past any host's, since a hook that runs out lets the call through.
const claudeGreeting = `{"type":"control_request","request_id":"stagefs","request":{"subtype":"initialize",` +
	`"hooks":{"PreToolUse":[{"hookCallbackIds":["permit"],"timeout":86400}]}}}` + "\n"

type claudeRequest struct {
	Type    string
	ID      string `json:"request_id"`
	Request struct {
		Subtype   string
		Input     json.RawMessage
		ToolUseID string `json:"tool_use_id"`
	}
	Response struct{ Subtype, Error string }
}

// talkClaude puts each of Claude Code's tool calls to the host, over the control requests of its JSON streams.
func talkClaude(ctx context.Context, call Call, prompt []byte, link Link) {
	out := acpwire.NewWriter(link.To)
	go out.SendLine(slices.Concat([]byte(claudeGreeting), prompt[:len(prompt)-1]))
	defer context.AfterFunc(ctx, func() { link.Abort(ctx.Err()) })()
	refused := map[string]bool{}
	lines := bufio.NewScanner(link.From)
	lines.Buffer(nil, acpwire.MaxLineBytes)
	for lines.Scan() {
		var line claudeRequest
		_ = json.Unmarshal(lines.Bytes(), &line) // a field of another type is skipped, and the rest is read
		switch {
		case line.Type == "control_response" && line.Response.Subtype == "error":
			link.Report(Event{Kind: Failed, Text: "it cannot be made to ask before each tool call: " + line.Response.Error})
			return
		case line.Type == "control_request":
			response := acpwire.With(answerClaude(ctx, call, line, refused), "request_id", line.ID)
			out.Send(acpwire.Message{Object: acpwire.With(acpwire.With(nil, "type", "control_response"), "response", response)})
		}
		for _, event := range parseClaude(lines.Bytes()) {
			if event.Kind != Denied || !refused[event.ID] {
				link.Report(event)
			}
			if event.Kind == Finished {
				return
			}
		}
	}
	if lines.Err() == bufio.ErrTooLong {
		link.Report(Event{Kind: Failed, Text: "it printed a line longer than the limit of 16 MiB"})
	}
}

func answerClaude(ctx context.Context, call Call, line claudeRequest, refused map[string]bool) acpwire.Object {
	answer := acpwire.Object{}
	switch request := line.Request; request.Subtype {
	case "hook_callback":
		var tool struct {
			Name  string          `json:"tool_name"`
			Input json.RawMessage `json:"tool_input"`
		}
		_ = json.Unmarshal(request.Input, &tool) // the host is asked in any case
		if verdict := call.Permit(ctx, control.ToolCall{Name: tool.Name, Input: tool.Input}); !verdict.Allowed {
			refused[request.ToolUseID] = true
			decision := acpwire.With(acpwire.With(nil, "hookEventName", "PreToolUse"), "permissionDecision", "deny")
			acpwire.With(answer, "hookSpecificOutput", acpwire.With(decision, "permissionDecisionReason", "The tool call was refused: "+verdict.Reason))
		}
	case "can_use_tool": // it comes after the hook, so the host has agreed
		acpwire.With(acpwire.With(answer, "behavior", "allow"), "updatedInput", request.Input)
	default:
		return acpwire.With(acpwire.With(nil, "subtype", "error"), "error", fmt.Sprintf("stagefs does not answer %q", request.Subtype))
	}
	return acpwire.With(acpwire.With(nil, "subtype", "success"), "response", answer)
}
