package control

import (
	"context"
	"encoding/json"
)

// Action is something for which a host can ask to be sent session.request_permission.
type Action string

// The actions.
const (
	ActionCommit Action = "commit"
	ActionPush   Action = "push"
	ActionExec   Action = "exec"
	// ActionTool is a tool call of the agent in one of the connection's turns.
	ActionTool Action = "tool"
)

// HostParams are the parameters of host.configure. What is left out stays as it was.
type HostParams struct {
	// Notifications names those that this connection is sent: "progress", "log" and "output".
	Notifications []string `json:"notifications,omitzero"`
	// RequestPermission names the actions that this connection's calls must first ask about.
	RequestPermission []Action `json:"request_permission,omitzero"`
	// Env, as NAME=VALUE, stands in for the daemon's environment in this connection's calls.
	Env []Path `json:"env,omitempty"`
	// CancelAtEnd makes the end of input cancel the calls that are still running a second later.
	CancelAtEnd *bool `json:"cancel_at_end,omitempty"`
	// Skills has this connection's agent turns ask it for skills, as after skills.update.
	Skills bool `json:"skills,omitempty"`
	// Tools replaces those that this connection supplies to its agent turns. The daemon calls tools.call for each use.
	Tools []HostTool `json:"tools,omitzero"`
}

// ConfigureHost calls host.configure.
func (c *Client) ConfigureHost(ctx context.Context, params HostParams) error {
	_, err := call[None](ctx, c, "host.configure", params)
	return err
}

// PermissionRequest is what the daemon sends with session.request_permission.
type PermissionRequest struct {
	Action  Action `json:"action"`
	Session string `json:"session"`
	// ID, Method and Params are those of the call that waits for the answer.
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	// These are set for ActionTool, whose Params are empty.
	Turn  string          `json:"turn,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
}

// Permission is a host's answer to session.request_permission.
type Permission struct {
	Allowed bool   `json:"allowed"`
	Reason  string `json:"reason,omitempty"`
}

// Progress is a progress notification: how far a long call has got with one of its steps.
type Progress struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Step   string          `json:"step"`
	Done   int             `json:"done"`
	// Total is zero where it is not known.
	Total int `json:"total"`
}

// LogMessage is a log notification: a sentence that the CLI would print on standard error.
type LogMessage struct {
	// Level is "info" or "warning".
	Level   string `json:"level"`
	Message string `json:"message"`
}
