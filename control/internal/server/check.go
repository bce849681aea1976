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

// check runs a shell command in a throwaway session, at the project's path. It gets no socket.
func (s *Server) check(ctx context.Context, merged *overlaystore.Session, command string, env []string) error {
	lease, err := s.views.Use(ctx, merged.Name(), func() (*overlaystore.Session, error) { return merged, nil })
	if err != nil {
		return err
	}
	defer func() {
		if err := lease.Drop(context.WithoutCancel(ctx)); err != nil {
			log.Print(err)
		}
	}()
	output := &tail{limit: maxCheckOutput}
	process, err := sandbox.Start(ctx, sandbox.Spec{
		Workspace: s.workspace.Root, Mount: lease.Dir, Session: merged.Name(),
		Hidden: s.workspace.PrivateDirs(), ReadOnly: s.git.OutsideGitDirs(),
		Argv: []string{"/bin/sh", "-c", command}, Env: env, Stdout: output, Stderr: output,
	})
	if err != nil {
		return err
	}
	result, err := process.Wait()
	if err != nil || result.ExitCode == 0 {
		return err
	}
	refusal := control.NewError(control.Rejected,
		fmt.Sprintf("commit refused: the check exited with status %d; nothing was written", result.ExitCode),
		"The changes stay staged. Fix them in the session, and commit again.")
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
