package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"stagefs/control/sandbox/internal/relay"
	"stagefs/control/sandbox/internal/supervisor"
)

const defaultGrace = 2 * time.Second

// NoDirectoryError is the error of Start for a Spec.Dir that cannot be entered.
type NoDirectoryError = supervisor.NoDirectoryError

// Process is a started command.
type Process struct {
	supervisor *supervisor.Client
	cleanups   []func() // run by Wait, last first
}

// Start starts a command. Cancelling ctx, or the death of the calling process, ends the command
// and all that it started. The caller must call Wait. Where the kernel cannot enforce the Spec, the
// error matches errors.ErrUnsupported.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	plan, err := spec.plan()
	if err != nil {
		return nil, err
	}
	process := &Process{}
	if spec.Owner && plan.Relay == "" {
		plan.Relay = filepath.Join(filepath.Dir(spec.Socket), "shell-"+rand.Text()+".sock")
		stop, err := relay.Listen(plan.Relay)
		if err != nil {
			return nil, err
		}
		process.cleanups = append(process.cleanups, stop)
	}
	var signals chan os.Signal
	if spec.Attach == Foreground {
		var release func()
		signals, release = catchSignals()
		process.cleanups = append(process.cleanups, release)
	}
	streams := supervisor.Streams{Stdin: spec.Stdin, Stdout: spec.Stdout, Stderr: spec.Stderr}
	process.supervisor, err = supervisor.Launch(ctx, plan, streams)
	if denied, ok := errors.AsType[*supervisor.NoNamespaceError](err); ok && (spec.HidesPaths || plan.Policy.Hides()) {
		err = fmt.Errorf("%w: user namespaces are not allowed (%v), so hidden paths could be read in the real tree; nothing was run", errors.ErrUnsupported, denied)
	} else if ok {
		plan.NoNamespace = denied.Error()
		process.supervisor, err = supervisor.Launch(ctx, plan, streams)
	}
	if err != nil {
		process.cleanUp()
		return nil, err
	}
	if signals != nil {
		go forwardSignals(signals, process.supervisor)
	}
	return process, nil
}

// Signal sends a signal to the command.
func (p *Process) Signal(signal syscall.Signal) error {
	return p.supervisor.Signal(signal)
}

// Wait returns when the command has exited and, without Keep, all that it started has gone too.
// If cancelling the context ended it, the error is the context's, and the Result is still valid.
func (p *Process) Wait() (Result, error) {
	defer p.cleanUp()
	outcome, err := p.supervisor.Wait()
	return Result{ExitCode: outcome.ExitCode, Signal: outcome.Signal, Ended: outcome.Ended}, err
}

func (p *Process) cleanUp() {
	for _, cleanup := range slices.Backward(p.cleanups) {
		cleanup()
	}
	p.cleanups = nil
}

func (s Spec) plan() (supervisor.Plan, error) {
	s, err := s.withPolicy()
	if err != nil {
		return supervisor.Plan{}, err
	}
	plan := supervisor.Plan{
		Workspace: s.Workspace,
		Mount:     s.Mount,
		Dir:       cmp.Or(s.Dir, s.Workspace),
		Socket:    s.Socket,
		Session:   s.Session,
		Hidden:    s.Hidden,
		ReadOnly:  s.ReadOnly,
		Argv:      s.Argv,
		Env:       s.Env,
		Policy:    *s.policy,
		Owner:     s.Owner,
		Relay:     os.Getenv(relay.Variable),
		Terminal:  s.Attach == Terminal,
		Keep:      s.Keep,
		Bridged:   s.SpeaksACP,
		Grace:     cmp.Or(s.Grace, defaultGrace),
	}
	plan.Policy.Roots = slices.Concat(plan.Policy.Roots, s.roots)
	plan.Nested = s.Mount == os.Getenv("STAGEFS_MOUNT") && !s.Owner && len(s.Hidden) == 0
	plan.FetchMount = plan.Relay != "" && s.Mount != os.Getenv("STAGEFS_MOUNT")
	if s.Attach == Foreground {
		plan.Foreground, plan.CallerGroup = true, syscall.Getpgrp()
	}
	if len(s.Argv) == 0 {
		return plan, errors.New("no command to run")
	}
	if plan.Policy.Confine && s.Owner {
		return plan, errors.New("a command that has the owner's socket cannot be confined")
	}
	for _, path := range slices.Concat([]string{plan.Workspace, plan.Mount, plan.Dir}, s.Hidden, s.ReadOnly) {
		if !filepath.IsAbs(path) {
			return plan, fmt.Errorf("%q is not an absolute path", path)
		}
	}
	return plan, nil
}
