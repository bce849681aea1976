package agent

import (
	"context"
	"time"

	"stagefs/control"
	"stagefs/control/sandbox"
	"stagefs/overlaystore"
)

// Host is what a turn needs of the daemon.
type Host interface {
	// Enter takes a checkpoint with that label, and mounts the session's view.
	Enter(ctx context.Context, label string, hide Hiding) (View, error)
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
}

// Executor runs a command in a view, and returns the end of its standard error.
type Executor func(ctx context.Context, spec sandbox.Spec) (result sandbox.Result, stderr string, err error)

// Hiding has patterns in gitignore syntax.
type Hiding struct {
	// Asked are the user's. Defaults leave a tracked file in sight without a word.
	Asked, Defaults []string
}

// Landing is a commit, or with DryRun only its check.
type Landing struct {
	DryRun bool
	// Message is for the git commit that a branch session makes of the work.
	Message string
	// Check may be empty. It runs as Spec and Hide say.
	Check   string
	Timeout time.Duration
	Spec    sandbox.Spec
	Hide    Hiding
}
