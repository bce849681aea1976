package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"stagefs/control"
	"stagefs/control/internal/agent"
)

// toolsOf returns what this connection's client has to do with the tools of the turn that ctx asks for.
func (c *conn) toolsOf(turnCall context.Context, session, method string) agent.HostTools {
	wishes, id := c.wishes(), callID(turnCall)
	tools := agent.HostTools{Supplied: wishes.tools}
	tools.Call = func(ctx context.Context, turn string, call control.ToolCall) (control.ToolResult, error) {
		result, err := askHost[control.ToolResult](ctx, c, "tools.call", control.HostToolCall{Session: session, Turn: turn, ToolCall: withInput(call)})
		if err != nil {
			err = fmt.Errorf("the host failed: %w", err)
		}
		return result, err
	}
	if !slices.Contains(wishes.askBefore, control.ActionTool) {
		return tools
	}
	tools.Permit = func(ctx context.Context, turn string, call control.ToolCall) control.Permission {
		answer, err := askHost[control.Permission](ctx, c, "session.request_permission", control.PermissionRequest{
			Action: control.ActionTool, Session: session, ID: id, Method: method, Params: json.RawMessage("{}"),
			Turn: turn, Tool: call.Name, Input: withInput(call).Input,
		})
		if err != nil {
			return control.Permission{Reason: fmt.Sprintf("the host was asked, and failed: %.1000v", err)}
		}
		answer.Reason = fmt.Sprintf("%.4000s", cmp.Or(answer.Reason, "the host gave no reason"))
		return answer
	}
	return tools
}

func withInput(call control.ToolCall) control.ToolCall {
	if len(call.Input) == 0 || string(call.Input) == "null" {
		call.Input = json.RawMessage("{}")
	}
	return call
}
