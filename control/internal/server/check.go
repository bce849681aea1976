package server

import (
	"context"
	"fmt"
	"log"

	"stagefs/control"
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
		} else if len(plan.Committed) == 0 && len(plan.Notes) == 0 {
			options.Expect = plan.Digest // nothing to check, as long as it stays nothing
			return nil
		}
	}
	spec := sandbox.Spec{Env: env, Confine: loaded.Run.Confine, Allow: loaded.Run.Allow, NoNetwork: loaded.Run.NoNetwork}
	options.Check = func(ctx context.Context, merged *overlaystore.Session) error {
		if spec.HidesPaths = len(loaded.Run.Hide) > 0; spec.HidesPaths {
			rule, err := s.git.HidingRule(ctx, merged.Tree(), loaded.Run.Hide, nil)
			if err != nil {
				return err
			}
			defer merged.Hide(rule)()
		}
		return s.check(ctx, merged, command, spec)
	}
	return nil
}

// check runs a shell command in a throwaway session. spec has its environment and confinement.
func (s *Server) check(ctx context.Context, merged *overlaystore.Session, command string, spec sandbox.Spec) error {
	view, err := s.borrowView(ctx, merged)
	if err != nil {
		return err
	}
	defer func() {
		if err := view.run.lease.Drop(context.WithoutCancel(ctx)); err != nil {
			log.Print(err)
		}
	}()
	output := &tail{limit: maxCheckOutput}
	spec.Argv, spec.Stdout, spec.Stderr = []string{"/bin/sh", "-c", command}, output, output
	result, err := view.execute(ctx, spec)
	if err != nil || result.ExitCode == 0 {
		return err
	}
	refusal := control.NewError(control.Rejected,
		fmt.Sprintf("commit refused: the check exited with status %d; nothing was written", result.ExitCode),
		fmt.Sprintf("The changes stay staged. Fix them in the session so that `%.200s` passes, and commit again.", command))
	refusal.Output = output.String()
	return refusal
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
