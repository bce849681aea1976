package control

import "context"

// RenameParams are the parameters of session.rename.
type RenameParams struct {
	Session string `json:"session,omitempty"`
	To      string `json:"to"`
}

// RenameResult is the result of session.rename.
type RenameResult struct {
	Session string `json:"session"`
	// Branch is that of a branch session, and keeps its name.
	Branch string `json:"branch,omitempty"`
}

// RenameSession calls session.rename.
func (c *Client) RenameSession(ctx context.Context, params RenameParams) (RenameResult, error) {
	return call[RenameResult](ctx, c, "session.rename", params)
}

// PruneParams are the parameters of session.prune.
type PruneParams struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// PruneResult is the result of session.prune.
type PruneResult struct {
	Removed List[string]      `json:"removed"`
	Kept    List[KeptSession] `json:"kept"`
}

// KeptSession says why session.prune has left a session.
type KeptSession struct {
	Session string `json:"session"`
	Reason  string `json:"reason"`
}

// PruneSessions calls session.prune.
func (c *Client) PruneSessions(ctx context.Context, params PruneParams) (PruneResult, error) {
	return call[PruneResult](ctx, c, "session.prune", params)
}

// StopResult is the result of session.stop.
type StopResult struct {
	Session string               `json:"session"`
	Stopped List[RunningCommand] `json:"stopped"`
}

// StopSession calls session.stop, which ends what is running in a session, and waits for that.
func (c *Client) StopSession(ctx context.Context, params SessionParams) (StopResult, error) {
	return call[StopResult](ctx, c, "session.stop", params)
}
