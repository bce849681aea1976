package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"stagefs/control"
	"stagefs/control/internal/acpwire"
)

const (
	// maxMessageBytes is more than a turn keeps of an answer.
	maxMessageBytes = 2 << 20
	maxOpenTools    = 256
	// maxRefusalsTold bounds the further prompts that one call can come to.
	maxRefusalsTold = 16
)

// acpTurn is what an ACP agent has reported of its work.
type acpTurn struct {
	// begun is false while it replays the conversation so far.
	begun       bool
	message     strings.Builder
	lastMessage string
	// tools are the calls under way.
	tools map[string]*toolCall
	// refusals are sentences for the model, of which it has been sent the first told.
	refusals []string
	told     int
}

// toolCall is a tool_call, a tool_call_update or the subject of a request for permission. Each may lack any field.
type toolCall struct {
	ID     string             `json:"toolCallId"`
	Name   string             `json:"name"`
	Title  string             `json:"title"`
	Kind   string             `json:"kind"`
	Status acp.ToolCallStatus `json:"status"`
	Input  json.RawMessage    `json:"rawInput"`
}

func (c *acpClient) receive(ctx context.Context, message acpwire.Message) {
	params := message.Params()
	switch {
	case message.IsRequest() && message.Method() == acp.ClientMethodSessionRequestPermission:
		c.askPermission(ctx, message)
	case message.IsRequest():
		c.Report(Event{Kind: Warning, Text: fmt.Sprintf("its request %.80q was refused", message.Method())})
		c.out.Send(acpwire.Refusal(message))
	case message.Method() == acp.ClientMethodSessionUpdate && c.turn.begun && acpwire.Field[acp.SessionId](params, "sessionId") == c.session:
		c.turn.update(params, c.Report)
	}
}

func (t *acpTurn) update(params acpwire.Object, report func(Event)) {
	update := acpwire.Field[acpwire.Object](params, "update")
	switch acpwire.Field[string](update, "sessionUpdate") {
	case "agent_message_chunk":
		if text := acpwire.Field[string](acpwire.Field[acpwire.Object](update, "content"), "text"); text != "" {
			t.message.WriteString(text[:min(len(text), maxMessageBytes-t.message.Len())])
			report(Event{Kind: Words, Text: text})
		}
	case "tool_call", "tool_call_update":
		t.noteTool(params["update"], report)
	}
}

// noteTool returns all that is known of the call.
func (t *acpTurn) noteTool(encoded json.RawMessage, report func(Event)) toolCall {
	var news toolCall
	_ = json.Unmarshal(encoded, &news) // a field of another type is skipped, and the rest is read
	call := *cmp.Or(t.tools[news.ID], &toolCall{})
	earlierTitle := call.Title
	call.Input = slices.Clone(call.Input) // Unmarshal would write into what has been handed out
	_ = json.Unmarshal(encoded, &call)
	ended := call.Status == acp.ToolCallStatusCompleted || call.Status == acp.ToolCallStatusFailed
	// Some agents announce a call before they know its input, and give it a better title then.
	if isNews := call.Title != earlierTitle && (!ended || earlierTitle == ""); isNews {
		t.endMessage(report)
		report(Event{Kind: ToolBegan, ID: call.ID, Text: call.Title})
	}
	if t.tools == nil {
		t.tools = map[string]*toolCall{}
	}
	if ended {
		delete(t.tools, call.ID)
		report(Event{Kind: ToolEnded, ID: call.ID})
	} else if t.tools[call.ID] != nil || len(t.tools) < maxOpenTools {
		t.tools[call.ID] = &call
	}
	return call
}

func (t *acpTurn) endMessage(report func(Event)) {
	if t.message.Len() > 0 {
		t.lastMessage = t.message.String()
		report(Event{Kind: Said, Text: t.lastMessage})
		t.message.Reset()
	}
}

// askPermission waits for the answer, and reads nothing meanwhile. So the host has one question at a time.
func (c *acpClient) askPermission(ctx context.Context, request acpwire.Message) {
	params := request.Params()
	call := c.turn.noteTool(params["toolCall"], c.Report)
	verdict := control.Permission{Allowed: true}
	if c.call.Permit != nil {
		verdict = c.call.Permit(ctx, call.asQuestion(params["toolCall"]))
	}
	// A lasting choice would be kept in the agent's own settings, so it comes second.
	wanted := []acp.PermissionOptionKind{acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowAlways}
	answer := acpwire.Object{}
	if !verdict.Allowed {
		wanted = []acp.PermissionOptionKind{acp.PermissionOptionKindRejectOnce}
		acpwire.With(answer, "_meta", acpwire.With(nil, "reason", verdict.Reason))
		c.turn.noteRefusal(fmt.Sprintf("The tool call %.200q was refused: %s", cmp.Or(call.Title, call.Name), verdict.Reason))
		c.Report(Event{Kind: ToolEnded, ID: call.ID})
	}
	outcome := acpwire.With(nil, "outcome", "cancelled")
	options := acpwire.Field[[]acpwire.Object](params, "options")
	for _, kind := range slices.Backward(wanted) {
		at := slices.IndexFunc(options, func(option acpwire.Object) bool {
			return acpwire.Field[acp.PermissionOptionKind](option, "kind") == kind
		})
		if at >= 0 && ctx.Err() == nil {
			outcome = acpwire.With(acpwire.With(nil, "outcome", "selected"), "optionId", options[at]["optionId"])
		}
	}
	c.out.Send(acpwire.Response(request.ID(), acpwire.With(answer, "outcome", outcome)))
}

// asQuestion makes do with the agent's description of the call, where it gives no name or no input.
func (call toolCall) asQuestion(description json.RawMessage) control.ToolCall {
	question := control.ToolCall{Name: cmp.Or(call.Name, call.Title, call.Kind), Input: call.Input}
	if len(call.Input) == 0 || string(call.Input) == "null" {
		question.Input = description
	}
	return question
}

func (t *acpTurn) noteRefusal(sentence string) {
	if len(t.refusals) < maxRefusalsTold && !slices.Contains(t.refusals, sentence) {
		t.refusals = append(t.refusals, sentence)
	}
}

func (t *acpTurn) takeRefusals() []string {
	untold := t.refusals[t.told:]
	t.told = len(t.refusals)
	return untold
}
