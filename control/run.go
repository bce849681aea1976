package control

import "context"

// BeginRunParams are the parameters of run.begin.
type BeginRunParams struct {
	Session string `json:"session,omitempty"`
	// New makes a fresh session. The daemon names it, unless Session does.
	New bool `json:"new,omitempty"`
	// From and Branch ask for a branch session, as in CreateParams.
	From   string `json:"from,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Label says in the log what the run's checkpoint came before.
	Label string `json:"label,omitempty"`
	// Owner keeps the owner's rights: Run.Socket is the owner's, and Run.HiddenDirs is empty.
	Owner bool `json:"owner,omitempty"`
	// Hide has gitignore patterns for what the session's mount and restricted sockets must not show
	// while the run lasts. One that matches a tracked file is refused.
	Hide []string `json:"hide,omitempty"`
	// HideUntracked comes before Hide, and passes over tracked files.
	HideUntracked []string `json:"hide_untracked,omitempty"`
	// Policy asks for Run.Policy: that of the command Argv, for a caller whose environment is Env. It
	// overrules Owner if that would let the command get around it.
	Policy *PolicyParams `json:"policy,omitempty"`
	Argv   []Path        `json:"argv,omitempty"`
	Env    []Path        `json:"env,omitempty"`
}

// Run is what a sandbox needs to start a command in a session's view.
type Run struct {
	Session   string `json:"session"`
	Workspace Path   `json:"workspace"`
	Mount     Path   `json:"mount"`
	Socket    Path   `json:"socket"`
	// HiddenDirs must be out of the command's sight. Mount and Socket may lie below them, and must
	// stay reachable.
	HiddenDirs List[Path] `json:"hidden_dirs"`
	// ReadOnlyDirs are git directories of the workspace that lie outside it, and so are not staged.
	ReadOnlyDirs List[Path] `json:"read_only_dirs"`
	// Roots are the session's other roots. Only a sandbox with a Policy puts them in place.
	Roots List[Root] `json:"roots,omitempty"`
	// OtherRuns counts the other runs in the session.
	OtherRuns int `json:"other_runs"`
	// Checkpoint restores the session to what it was before the run.
	Checkpoint uint64 `json:"checkpoint"`
	// Owner says that Socket is the owner's.
	Owner bool `json:"owner"`
	// Policy is set if it was asked for, and Network if that has a proxy or ports.
	Policy  *Policy  `json:"policy,omitempty"`
	Network *Network `json:"network,omitempty"`
}

// BeginRun calls run.begin. The run lasts until EndRun or Close; a connection has one at a time.
func (c *Client) BeginRun(ctx context.Context, params BeginRunParams) (Run, error) {
	return call[Run](ctx, c, "run.begin", params)
}

// EndRunParams are the parameters of run.end.
type EndRunParams struct {
	// Keep leaves the mount and the socket until the session is unmounted or the daemon stops.
	Keep bool `json:"keep,omitempty"`
}

// RunReport is the result of run.end.
type RunReport struct {
	// Network is set if the run had a proxy or ports.
	Network *Network `json:"network,omitempty"`
}

// EndRun calls run.end.
func (c *Client) EndRun(ctx context.Context, params EndRunParams) error {
	_, err := c.EndRunWithReport(ctx, params)
	return err
}

// EndRunWithReport calls run.end.
func (c *Client) EndRunWithReport(ctx context.Context, params EndRunParams) (RunReport, error) {
	return call[RunReport](ctx, c, "run.end", params)
}

// AwaitStop calls run.await_stop. It returns nil once session.stop has asked for the end of the connection's run.
func (c *Client) AwaitStop(ctx context.Context) error {
	_, err := call[None](ctx, c, "run.await_stop", None{})
	return err
}
