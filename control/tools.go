package control

import "encoding/json"

// HostTool is a tool that a host supplies to the agents of its turns.
type HostTool struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// InputSchema is a JSON Schema of an object. Without it, the tool takes any.
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
}

// ToolCall is an agent's call of a tool.
type ToolCall struct {
	Name  string          `json:"name"`
	Input json.RawMessage `json:"input"`
}

// HostToolCall is what the daemon sends with tools.call.
type HostToolCall struct {
	Session string `json:"session"`
	Turn    string `json:"turn"`
	ToolCall
}

// ToolResult is a host's answer to tools.call.
type ToolResult struct {
	// Content is text for the model.
	Content string `json:"content"`
	IsError bool   `json:"is_error,omitempty"`
}
