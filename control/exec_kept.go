package control

import (
	"context"
	"time"
)

// KeptCommand is a command that exec.run left running, or a terminal that was opened with Keep.
type KeptCommand struct {
	// It has one of these.
	ExecID string `json:"exec_id,omitempty"`
	PTYID  uint64 `json:"pty_id,omitempty"`

	Session string       `json:"session"`
	Argv    List[string] `json:"argv"`
	Started time.Time    `json:"started"`
	Running bool         `json:"running"`
	// ExitCode is nil while it runs.
	ExitCode *int `json:"exit_code,omitempty"`
}

// KeptCommands is the result of exec.list, oldest first.
type KeptCommands struct {
	Commands List[KeptCommand] `json:"commands"`
}

// ListExecs calls exec.list. With no session it lists those of all.
func (c *Client) ListExecs(ctx context.Context, params SessionParams) (KeptCommands, error) {
	return call[KeptCommands](ctx, c, "exec.list", params)
}

// ReadExecParams are the parameters of exec.read.
type ReadExecParams struct {
	ExecID string `json:"exec_id"`
	// Offset is an earlier result's NextOffset; 0 is the start.
	Offset int64 `json:"offset,omitempty"`
	// WaitMS is how long to wait for more output or for the end, if there is nothing new.
	WaitMS int64 `json:"wait_ms,omitempty"`
}

// ReadExec calls exec.read.
func (c *Client) ReadExec(ctx context.Context, params ReadExecParams) (ExecResult, error) {
	return call[ExecResult](ctx, c, "exec.read", params)
}

// StopExecParams are the parameters of exec.stop.
type StopExecParams struct {
	ExecID string `json:"exec_id"`
	// Offset is where the output in the result starts.
	Offset int64 `json:"offset,omitempty"`
}

// StopExec calls exec.stop. It returns when all of the command's processes have gone.
func (c *Client) StopExec(ctx context.Context, params StopExecParams) (ExecResult, error) {
	return call[ExecResult](ctx, c, "exec.stop", params)
}

// AttachPTYParams are the parameters of pty.attach. A size that is left out stays as it was.
type AttachPTYParams struct {
	PTYID uint64 `json:"pty_id"`
	Cols  uint16 `json:"cols,omitempty"`
	Rows  uint16 `json:"rows,omitempty"`
}

// AttachPTY calls pty.attach. The Listener is then sent the terminal's recent output, and what follows.
func (c *Client) AttachPTY(ctx context.Context, params AttachPTYParams) (PTY, error) {
	return call[PTY](ctx, c, "pty.attach", params)
}
