package control

import (
	"context"
	"encoding/json"
	"time"
)

// MaxLineBytes is the longest line that the daemon reads. Its replies may be longer.
const MaxLineBytes = 16 << 20

// DefaultSession is the session of a call that names none.
const DefaultSession = "default"

// Capabilities says what a socket offers.
type Capabilities struct {
	Version   string `json:"version"`
	Workspace Path   `json:"workspace"`
	// Session is the session of a call that names none.
	Session string `json:"session"`
	// Restricted is set on the socket of a run, which reaches only Session.
	Restricted bool `json:"restricted"`
	// Methods are those that this socket permits, sorted.
	Methods List[string] `json:"methods"`
	// ReadOnlyMethods are those of them that change nothing.
	ReadOnlyMethods List[string] `json:"read_only_methods"`
	Limits          Limits       `json:"limits"`
	Supports        Supports     `json:"supports"`
	// StreamedPatches is DiffParams.Stream, which the daemon of the first release lacks.
	StreamedPatches bool `json:"streamed_patches"`
	// Tools is set only if CapabilitiesParams asks for it.
	Tools []Tool `json:"tools,omitempty"`
}

// CapabilitiesParams are the parameters of capabilities.
type CapabilitiesParams struct {
	Tools bool `json:"tools,omitempty"`
}

// Tool is a method as it is offered to a model.
type Tool struct {
	Name        string `json:"name"`
	Method      string `json:"method"`
	Description string `json:"description"`
	// InputSchema is a JSON Schema of only those parameters that a model may give.
	InputSchema json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"read_only"`
	// Destructive says that it may replace or delete something.
	Destructive bool `json:"destructive"`
}

// Supports says what the daemon's machine can do.
type Supports struct {
	// Mount is FUSE, which whatever runs a program in a staged view needs.
	Mount      bool `json:"mount"`
	AllowOther bool `json:"allow_other"`
	// UserNamespaces put a view at the project's own path, and confine a command.
	UserNamespaces bool `json:"user_namespaces"`
	Git            bool `json:"git"`
}

// Limits are the sizes past which the daemon refuses or cuts.
type Limits struct {
	MaxLineBytes        int `json:"max_line_bytes"`
	MaxCheckOutputBytes int `json:"max_check_output_bytes"`
	MaxExecOutputBytes  int `json:"max_exec_output_bytes"`

	// MaxContentBytes bounds one read or write, and MaxFileBytes a file that is read or patched.
	MaxContentBytes    int   `json:"max_content_bytes"`
	MaxFileBytes       int64 `json:"max_file_bytes"`
	MaxListEntries     int   `json:"max_list_entries"`
	MaxPathBytes       int   `json:"max_path_bytes"`
	MaxEventPaths      int   `json:"max_event_paths"`
	MaxEventQueueBytes int   `json:"max_event_queue_bytes"`
	MaxAuditBytes      int   `json:"max_audit_bytes"`
}

// Capabilities calls capabilities.
func (c *Client) Capabilities(ctx context.Context) (Capabilities, error) {
	return call[Capabilities](ctx, c, "capabilities", None{})
}

// Tools calls capabilities, for the methods of this socket that are meant for a model.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) {
	offers, err := call[Capabilities](ctx, c, "capabilities", CapabilitiesParams{Tools: true})
	return offers.Tools, err
}

// CancelParams names a call in progress on the same connection.
type CancelParams struct {
	ID json.RawMessage `json:"id"`
}

// DaemonStatus describes a running daemon.
type DaemonStatus struct {
	PID       int         `json:"pid"`
	Socket    Path        `json:"socket"`
	Version   string      `json:"version"`
	Workspace Path        `json:"workspace"`
	StateDir  Path        `json:"state_dir"`
	Log       Path        `json:"log"`
	Started   time.Time   `json:"started"`
	Mounts    List[Mount] `json:"mounts"`
}

// DaemonStatus calls daemon.status.
func (c *Client) DaemonStatus(ctx context.Context) (DaemonStatus, error) {
	return call[DaemonStatus](ctx, c, "daemon.status", None{})
}

// StopParams are the parameters of daemon.stop.
type StopParams struct {
	// Force stops although mounts are in use. Their programs lose the view; staged work stays.
	Force bool `json:"force,omitempty"`
}

// Stop calls daemon.stop. When it returns, the daemon is on its way out.
func (c *Client) Stop(ctx context.Context, params StopParams) error {
	_, err := call[None](ctx, c, "daemon.stop", params)
	return err
}

// Notices are things that the owner should be told, such as the recovery of a commit.
type Notices struct {
	Notices List[string] `json:"notices"`
}

// Notices calls daemon.notices. Each notice is given once.
func (c *Client) Notices(ctx context.Context) (Notices, error) {
	return call[Notices](ctx, c, "daemon.notices", None{})
}
