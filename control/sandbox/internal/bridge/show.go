package bridge

import (
	"strings"

	"github.com/coder/acp-go-sdk"

	"stagefs/control/internal/acpwire"
)

// showTerminals puts a command's output in the place of a tool call's reference to its terminal, which
// the client has never heard of.
func (b *bridge) showTerminals(message acpwire.Message) acpwire.Message {
	field := map[string]string{acp.ClientMethodSessionUpdate: "update", acp.ClientMethodSessionRequestPermission: "toolCall"}[message.Method()]
	if field == "" || b.terminals.created == 0 {
		return message
	}
	params := message.Params()
	toolCall := acpwire.Field[acpwire.Object](params, field)
	content := acpwire.Field[[]acpwire.Object](toolCall, "content")
	for i, block := range content {
		id := acpwire.Field[acp.TerminalId](block, "terminalId")
		if !strings.HasPrefix(string(id), terminalPrefix) {
			continue
		}
		t := b.terminals.open[id]
		if content[i] = outputBlock(t); t != nil {
			t.shownIn = place{acpwire.Field[acp.SessionId](params, "sessionId"), acpwire.Field[acp.ToolCallId](toolCall, "toolCallId")}
		}
		acpwire.With(message.Object, "params", acpwire.With(params, field, acpwire.With(toolCall, "content", content)))
	}
	return message
}

// place is a tool call in a conversation.
type place struct {
	conversation acp.SessionId
	toolCall     acp.ToolCallId
}

// release sends the client the last of the output, since the agent expects it to stay on show.
func (b *bridge) release(params terminalParams) (struct{}, error) {
	if t := b.terminals.open[params.ID]; t != nil && t.shownIn != (place{}) {
		update := acpwire.With(acpwire.With(nil, "sessionUpdate", "tool_call_update"), "toolCallId", t.shownIn.toolCall)
		update = acpwire.With(update, "content", []acpwire.Object{outputBlock(t)})
		b.client.Send(acpwire.Notification(acp.ClientMethodSessionUpdate, acpwire.With(acpwire.With(nil, "sessionId", t.shownIn.conversation), "update", update)))
	}
	return b.terminals.release(params)
}

// outputBlock takes nil for a terminal that has been released.
func outputBlock(t *terminal) acpwire.Object {
	var output string
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		output = string(lastBytes(t.printed, maxShownBytes))
	}
	return acpwire.With(acpwire.With(nil, "type", "content"), "content", acp.TextBlock(acpwire.Fenced("", output)))
}
