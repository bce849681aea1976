package control

import (
	"context"
	"encoding/json"
)

// Command is what exec.run and pty.open start, in a session's view at the project's own path.
type Command struct {
	Session string   `json:"session,omitempty"`
	Argv    []string `json:"argv,omitempty"`
	// Cwd is relative to the workspace.
	Cwd Path `json:"cwd,omitempty"`
	// Env is added to the connection's environment. It has no say in the policy, as PassEnv has.
	Env map[string]string `json:"env,omitempty"`

	// These are the flags of run. The settings fill in what is left out.
	Confine   *bool    `json:"confine,omitempty"`
	Allow     []Path   `json:"allow,omitempty"`
	Hide      []string `json:"hide,omitempty"`
	NoNetwork *bool    `json:"no_network,omitempty"`
	PassEnv   []Path   `json:"pass_env,omitempty"`
	Reach
}

// ExecParams are the parameters of exec.run.
type ExecParams struct {
	Command
	Stdin         string   `json:"stdin,omitempty"`
	StdinEncoding Encoding `json:"stdin_encoding,omitempty"`
	// TimeoutMS ends the command and all that it started. Zero is no limit.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
	// YieldMS, if set, is how long the call waits. A command that is still running then goes on.
	YieldMS *int64 `json:"yield_ms,omitempty"`
}

// ExecResult says how a command ended.
type ExecResult struct {
	// ExitCode is as in a shell: 128+n after signal n, and 127 for a command that was not found.
	ExitCode       int      `json:"exit_code"`
	Stdout         string   `json:"stdout"`
	StdoutEncoding Encoding `json:"stdout_encoding"`
	Stderr         string   `json:"stderr"`
	StderrEncoding Encoding `json:"stderr_encoding"`
	// Truncated says that a stream has lost its start to Limits.MaxExecOutputBytes.
	Truncated bool `json:"truncated"`
	TimedOut  bool `json:"timed_out"`
	// Running says that the command goes on; ExitCode is -1 then. ExecID names one that has outlasted its
	// call, and NextOffset is where ReadExec finds the output that follows.
	Running    bool   `json:"running"`
	ExecID     string `json:"exec_id,omitempty"`
	NextOffset *int64 `json:"next_offset,omitempty"`
	// Checkpoint restores the session to what it was before the command.
	Checkpoint uint64 `json:"checkpoint"`
	// Network is set if the command has a proxy or ports.
	Network *Network `json:"network,omitempty"`
}

// Exec calls exec.run.
func (c *Client) Exec(ctx context.Context, params ExecParams) (ExecResult, error) {
	return call[ExecResult](ctx, c, "exec.run", params)
}

// Output is a notification and an event: the next bytes that a command or a terminal printed.
type Output struct {
	// ID is that of the exec.run or pty.open.
	ID    json.RawMessage `json:"id"`
	PTYID uint64          `json:"pty_id,omitempty"`
	// Stream is "stdout", "stderr" or "pty".
	Stream   string   `json:"stream"`
	Data     string   `json:"data"`
	Encoding Encoding `json:"encoding"`
}

// Exit says that a command has ended, and all its output has been sent. It is an event, and for a
// terminal also a notification.
type Exit struct {
	ID       json.RawMessage `json:"id"`
	PTYID    uint64          `json:"pty_id,omitempty"`
	ExitCode int             `json:"exit_code"`
	// Network is set if the command has a proxy or ports.
	Network *Network `json:"network,omitempty"`
}

// EventType implements EventBody.
func (Output) EventType() string { return "output" }

// EventType implements EventBody.
func (Exit) EventType() string { return "exit" }

// OpenPTYParams are the parameters of pty.open. Argv defaults to $SHELL, and the size to 80 by 24.
type OpenPTYParams struct {
	Command
	Cols uint16 `json:"cols,omitempty"`
	Rows uint16 `json:"rows,omitempty"`
	// Keep lets the terminal outlast its connection, for AttachPTY.
	Keep bool `json:"keep,omitempty"`
}

// PTY is an open terminal. Unless it is kept, it ends with the connection that opened it.
type PTY struct {
	PTYID      uint64 `json:"pty_id"`
	Checkpoint uint64 `json:"checkpoint"`
	// Network is set if the command has a proxy or ports.
	Network *Network `json:"network,omitempty"`
}

// OpenPTY calls pty.open.
func (c *Client) OpenPTY(ctx context.Context, params OpenPTYParams) (PTY, error) {
	return call[PTY](ctx, c, "pty.open", params)
}

// WritePTYParams are the parameters of pty.write.
type WritePTYParams struct {
	PTYID    uint64   `json:"pty_id"`
	Data     string   `json:"data"`
	Encoding Encoding `json:"encoding,omitempty"`
}

// WritePTY calls pty.write.
func (c *Client) WritePTY(ctx context.Context, params WritePTYParams) error {
	_, err := call[None](ctx, c, "pty.write", params)
	return err
}

// ResizePTYParams are the parameters of pty.resize.
type ResizePTYParams struct {
	PTYID uint64 `json:"pty_id"`
	Cols  uint16 `json:"cols"`
	Rows  uint16 `json:"rows"`
}

// ResizePTY calls pty.resize.
func (c *Client) ResizePTY(ctx context.Context, params ResizePTYParams) error {
	_, err := call[None](ctx, c, "pty.resize", params)
	return err
}

// ClosePTYParams are the parameters of pty.close.
type ClosePTYParams struct {
	PTYID uint64 `json:"pty_id"`
}

// ClosePTY calls pty.close. It returns when all of the terminal's processes have gone.
func (c *Client) ClosePTY(ctx context.Context, params ClosePTYParams) (Exit, error) {
	return call[Exit](ctx, c, "pty.close", params)
}
