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

// RemoveResult is the result of session.remove.
type RemoveResult struct {
	Session string `json:"session"`
	// Losses is set after a dry run.
	Losses *Losses `json:"losses,omitempty"`
}

// Losses says in words what would go with a session.
type Losses struct {
	// Work is what is left to land. Unless it is empty, removing the session needs force.
	Work string `json:"work"`
	// Leftovers are the other things that may exist nowhere else, such as ignored files and open comments.
	Leftovers List[string] `json:"leftovers"`
	Digest    string       `json:"digest"`
}

// Losses calls session.remove as a dry run.
func (c *Client) Losses(ctx context.Context, params SessionParams) (Losses, error) {
	var losses Losses
	result, err := call[RemoveResult](ctx, c, "session.remove", RemoveParams{Session: params.Session, DryRun: true})
	if result.Losses != nil {
		losses = *result.Losses
	}
	return losses, err
}

// PruneParams are the parameters of session.prune.
type PruneParams struct {
	DryRun bool `json:"dry_run,omitempty"`
	// Leftovers also removes the sessions whose Losses have only those.
	Leftovers bool `json:"leftovers,omitempty"`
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
	// OnlyLeftovers says that PruneParams.Leftovers would remove it.
	OnlyLeftovers bool `json:"only_leftovers,omitempty"`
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
