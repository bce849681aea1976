package control

import "context"

// CreateParams are the parameters of session.create.
type CreateParams struct {
	Session string `json:"session,omitempty"`
	// From makes it a branch session, which starts from this git revision. Branch names its branch,
	// by default after the session; one that exists is continued. With only Branch, From is HEAD.
	From   string `json:"from,omitempty"`
	Branch string `json:"branch,omitempty"`
	// NewBranch refuses a branch that exists.
	NewBranch bool `json:"new_branch,omitempty"`
	// Reuse accepts a session of that name, as run.begin does, if it can be what From asks for.
	Reuse bool `json:"reuse,omitempty"`
}

// Create calls session.create with all of its parameters.
func (c *Client) Create(ctx context.Context, params CreateParams) (SessionResult, error) {
	return call[SessionResult](ctx, c, "session.create", params)
}

// SyncParams are the parameters of session.sync.
type SyncParams struct {
	Session string `json:"session,omitempty"`
	// Env, as NAME=VALUE, may give the identity for the commits of a rebase; by default it is the daemon's.
	Env []Path `json:"env,omitempty"`
}

// SyncWith calls session.sync with all of its parameters.
func (c *Client) SyncWith(ctx context.Context, params SyncParams) (SyncResult, error) {
	return call[SyncResult](ctx, c, "session.sync", params)
}

// BranchStatus is how a branch session stands to the real repository.
type BranchStatus struct {
	Name string `json:"name"`
	// From is the ref that the session came from, and Base the commit of it that the session builds on.
	From string `json:"from"`
	Base string `json:"base"`
	// Behind counts the commits that From has gained since. FromGone says that it has been deleted.
	Behind   int  `json:"behind"`
	FromGone bool `json:"from_gone,omitempty"`
	// RebaseConflicts has the paths at which session.sync would stop.
	RebaseConflicts List[Path] `json:"rebase_conflicts"`
	// UncommittedPaths are in none of the session's git commits, so landing them needs a message.
	UncommittedPaths List[Path] `json:"uncommitted_paths"`
	// Obstacle, if set, says why a commit would be refused, and Remedy what to do about it.
	Obstacle string `json:"obstacle,omitempty"`
	Remedy   string `json:"remedy,omitempty"`
}

// LandedBranch says what a commit of a branch session did to the real branch, or what a dry run would.
type LandedBranch struct {
	Name    string `json:"name"`
	Created bool   `json:"created"`
	// MadeCommit says that uncommitted work became a commit.
	MadeCommit bool `json:"made_commit"`
	// Next is a sentence with the git push or git merge that comes next. A dry run has none.
	Next string `json:"next,omitempty"`
}

// The values of SyncResult.Rebase.
const (
	RebaseFinished = "finished"
	// RebaseStopped is a rebase that waits in the session for its conflicts to be resolved.
	RebaseStopped = "stopped"
)
