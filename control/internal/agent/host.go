package agent

import (
	"context"
	"time"

	"stagefs/control"
	"stagefs/control/internal/policy"
	"stagefs/control/sandbox"
	"stagefs/overlaystore"
)

// Host is what a turn needs of the daemon.
type Host interface {
	// Enter takes a checkpoint with that label, and mounts the session's view. Its commands run under the policy.
	Enter(ctx context.Context, label string, bounds control.Policy) (View, error)
	Commit(ctx context.Context, session *overlaystore.Session, landing Landing) (control.CommitResult, error)
	// Skills are those that the caller's program supplies. problems say why any are missing.
	Skills(ctx context.Context) (skills []control.Skill, problems []string)
	// Explain gives any error its kind and its remedy.
	Explain(err error) *control.Error
	// Emit must not wait for a client.
	Emit(event control.AgentEvent)
}

// View is a session's view, mounted until Leave.
type View struct {
	control.Run
	Session *overlaystore.Session
	Execute Executor
	Leave   func()
	// Traffic reports on the network so far. It gives nil unless there is a proxy or a port.
	Traffic func() *control.Network
}

// Executor runs a command in a view, and returns the end of its standard error.
type Executor func(ctx context.Context, spec sandbox.Spec) (result sandbox.Result, stderr string, err error)

// Landing is a commit, or with DryRun only its check.
type Landing struct {
	DryRun bool
	// Message is for the git commit that a branch session makes of the work.
	Message string
	// Check may be empty. Request and Defaults give its policy.
	Check    string
	Timeout  time.Duration
	Request  policy.Request
	Defaults policy.Defaults
}
