package server

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/policy"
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
	check, err := checkUnder(loaded, session, command, env)
	options.Check = func(ctx context.Context, merged *overlaystore.Session) error { return s.check(ctx, merged, check) }
	return err
}

// checkUnder confines a check as start has confined the session, or else as the settings do a run.
func checkUnder(loaded settings.Settings, session *overlaystore.Session, command string, env []string) (commitCheck, error) {
	check := commitCheck{session: session.Name(), command: command, request: policy.Request{Env: env}, defaults: loaded.ForRun()}
	started, err := policyOfSession(session, check.defaults)
	if started != nil {
		check.request.PolicyParams = *started
	}
	return check, err
}

// commitCheck is a shell command that must pass before a commit.
type commitCheck struct {
	command string
	// session is the one that is being committed.
	session string
	// request and defaults give its policy.
	request  policy.Request
	defaults policy.Defaults
	// commit, if set, is checked out first.
	commit string
	// dryRun says that no commit waits for it.
	dryRun bool
	// timeout is zero for none.
	timeout time.Duration
}

// check runs a check in a throwaway session.
func (s *Server) check(ctx context.Context, merged *overlaystore.Session, check commitCheck) error {
	// An agent's profile is not for the check, which runs what the agent wrote.
	request := check.request
	request.Root, request.Argv, request.Profile, request.Unpublished = s.workspace.Root, []string{"/bin/sh", "-c", check.command}, "", true
	bounds, err := policy.Resolve(request, check.defaults)
	if err != nil {
		return err
	}
	running := s.activity.Begin(check.session, fmt.Sprintf("check: %.80s", check.command), true)
	defer running.End()
	view, err := s.borrowView(ctx, merged)
	if err != nil {
		return err
	}
	defer view.drop(ctx)
	if check.commit != "" {
		if err := s.resetTo(ctx, merged, check.commit); err != nil {
			return err
		}
	}
	view.Policy = &bounds
	if err := s.enforce(ctx, view.run, check.session, "the check", view.Policy); err != nil {
		return err
	}
	if check.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, check.timeout)
		defer cancel()
	}
	output := &tail{limit: maxCheckOutput}
	result, err := view.execute(running.UntilStopped(ctx), sandbox.Spec{Argv: request.Argv, Stdout: output, Stderr: output})
	verdict := fmt.Sprintf("exited with status %d", result.ExitCode)
	if running.Stopped() {
		verdict = "was stopped"
	} else if errors.Is(err, context.DeadlineExceeded) {
		verdict = fmt.Sprintf("timed out after %v", check.timeout)
	} else if err != nil || result.ExitCode == 0 {
		return err
	}
	refusal := control.NewError(control.Rejected, fmt.Sprintf("commit refused: the check %s; nothing was written", verdict),
		fmt.Sprintf("The changes stay staged. Fix them in the session so that %s passes, and commit again.", quoteCheck(check.command)))
	if check.dryRun {
		refusal.Message, refusal.Remedy = "the check "+verdict, ""
	}
	if network := view.run.traffic(); network != nil {
		for _, note := range network.Notes {
			fmt.Fprintln(output, "stagefs: "+note)
		}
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
