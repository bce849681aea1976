package server

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/settings"
	"stagefs/control/sandbox"
	"stagefs/overlaystore"
)

// maxCheckOutput is how much of the end of a check's output is kept.
const maxCheckOutput = 64 << 10

// addCheck gates a commit with the check that it names, or else with that of the settings.
func (s *Server) addCheck(
	ctx context.Context, session *overlaystore.Session, options *overlaystore.CommitOptions, command string, env []string,
) error {
	if command == "" && options.DryRun {
		return nil
	}
	loaded, err := s.loadSettings(env)
	if err != nil || command == "" && loaded.Check == "" {
		return err
	}
	if command == "" {
		command = loaded.Check
		trial := *options
		trial.DryRun = true
		if plan, err := session.Commit(ctx, trial); err != nil {
			return err
		} else if len(plan.Committed) == 0 && len(plan.Notes) == 0 && plan.Landed == nil {
			options.Expect = plan.Digest // nothing to check, as long as it stays nothing
			return nil
		}
	}
	options.Check = func(ctx context.Context, merged *overlaystore.Session) error {
		return s.check(ctx, merged, checkUnder(loaded, command, env))
	}
	return nil
}

// checkUnder confines a check as the settings do a run.
func checkUnder(loaded settings.Settings, command string, env []string) commitCheck {
	spec := sandbox.Spec{Env: env, Confine: loaded.Run.Confine, Allow: loaded.Run.Allow, NoNetwork: loaded.Run.NoNetwork}
	return commitCheck{command: command, spec: spec, hide: loaded.Run.Hide}
}

// commitCheck is a shell command that must pass before a commit.
type commitCheck struct {
	command string
	// spec has its environment and confinement.
	spec                sandbox.Spec
	hide, hideUntracked []string
	// commit, if set, is checked out first.
	commit string
	// dryRun says that no commit waits for it.
	dryRun bool
	// timeout is zero for none.
	timeout time.Duration
}

// check runs a check in a throwaway session.
func (s *Server) check(ctx context.Context, merged *overlaystore.Session, check commitCheck) error {
	view, err := s.borrowView(ctx, merged)
	if err != nil {
		return err
	}
	defer func() {
		view.run.stopHiding(false)
		if err := view.run.lease.Drop(context.WithoutCancel(ctx)); err != nil {
			log.Print(err)
		}
	}()
	if check.commit != "" {
		if err := s.resetTo(ctx, merged, check.commit); err != nil {
			return err
		}
	}
	if err := s.hide(ctx, view.run, check.hide, check.hideUntracked); err != nil {
		return err
	}
	if check.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, check.timeout)
		defer cancel()
	}
	output, spec := &tail{limit: maxCheckOutput}, check.spec
	spec.Argv, spec.Stdout, spec.Stderr = []string{"/bin/sh", "-c", check.command}, output, output
	result, err := view.execute(ctx, spec)
	verdict := fmt.Sprintf("exited with status %d", result.ExitCode)
	if errors.Is(err, context.DeadlineExceeded) {
		verdict = fmt.Sprintf("timed out after %v", check.timeout)
	} else if err != nil || result.ExitCode == 0 {
		return err
	}
	refusal := control.NewError(control.Rejected, fmt.Sprintf("commit refused: the check %s; nothing was written", verdict),
		fmt.Sprintf("The changes stay staged. Fix them in the session so that %s passes, and commit again.", quoteCheck(check.command)))
	if check.dryRun {
		refusal.Message, refusal.Remedy = "the check "+verdict, ""
	}
	refusal.Output = strings.ReplaceAll(output.String(), string(view.Mount), s.workspace.Root)
	return refusal
}

// quoteCheck keeps the user's command from being taken for a hint.
func quoteCheck(command string) string {
	if strings.ContainsAny(command, "`\"") || strings.HasPrefix(command, "stagefs ") || strings.HasPrefix(command, "git ") {
		return fmt.Sprintf("%.200q", command)
	}
	return fmt.Sprintf("`%.200s`", command)
}

// tail keeps the last bytes written to it.
type tail struct {
	limit   int
	kept    []byte
	dropped int
}

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	if excess := len(t.kept) - t.limit; excess > 0 {
		t.kept = t.kept[excess:]
		t.dropped += excess
	}
	return len(data), nil
}

func (t *tail) String() string {
	if t.dropped == 0 {
		return string(t.kept)
	}
	return fmt.Sprintf("[the first %d bytes are left out]\n%s", t.dropped, t.kept)
}
