package server

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/events"
	"stagefs/control/internal/profile"
	"stagefs/overlaystore"
)

func stepMethods() []method {
	return []method{
		handle("session.steps", (*conn).steps).alsoInRuns().readOnly().bulky().
			asTool("steps", "paths limit", "List the steps, newest first: each command that wrote, with its ID and the paths that it changed."),
		handle("session.show", (*conn).show).alsoInRuns().readOnly().bulky().
			asTool("show", "step! paths stat", `Show the patch of one step, such as "@3".`),
		handle("session.blame", (*conn).blame).alsoInRuns().readOnly().bulky().
			asTool("blame", "path!", "Give each line of a file with the step that wrote it."),
		handle("session.rewind", (*conn).rewind),
		handle("session.revert", (*conn).revert),
		handle("session.input", (*conn).noteInput).alsoInRuns().unaudited().inOrder(),
	}
}

// profiles are the built-in ones alone if the settings cannot be read. A run says why.
func (s *Server) profiles() profile.Set {
	loaded, _ := s.loadSettings(os.Environ())
	return profile.All(loaded.Profiles)
}

func stepID(number uint64) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprint("@", number)
}

func wireStep(step overlaystore.Step) control.Step {
	wired := control.Step{
		ID: stepID(step.Number), Time: step.Time, Command: strings.Join(step.Commands, " & "), Commands: step.Commands,
		Paths: wirePaths(step.Paths), IgnoredFiles: step.Ignored, Git: step.Git, Open: step.Open, Prompt: step.Prompt,
	}
	if step.PromptNumber != 0 {
		wired.PromptID = fmt.Sprint("p", step.PromptNumber)
	}
	return wired
}

func (s *Server) announceStep(session string, step overlaystore.Step) {
	all := len(step.Paths)
	step.Paths = step.Paths[:min(all, events.MaxPaths)]
	wired := wireStep(step)
	s.events.Publish(session, control.SessionStep{
		ID: wired.ID, Command: wired.Command, Paths: wired.Paths, Truncated: len(wired.Paths) < all, Git: wired.Git,
		Prompt: wired.Prompt, PromptID: wired.PromptID,
	})
}

func (c *conn) stepQuery(session string, paths []control.Path) (query overlaystore.StepQuery, err error) {
	query.Paths, err = c.sessionPaths(session, paths)
	query.InRun = c.restricted()
	return query, err
}

func (c *conn) steps(ctx context.Context, params control.StepsParams) (control.Steps, error) {
	if params.Limit < 0 {
		return control.Steps{}, invalidf("limit cannot be negative")
	}
	query, err := c.stepQuery(params.Session, params.Paths)
	if err != nil {
		return control.Steps{}, err
	}
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.Steps{Session: control.DefaultSession}, err
	}
	found, err := session.Steps(ctx, query, params.Limit)
	return control.Steps{Session: session.Name(), Steps: convert(found, wireStep)}, err
}

func (c *conn) show(ctx context.Context, params control.ShowParams) (shown control.Shown, err error) {
	query, err := c.stepQuery(params.Session, params.Paths)
	if err != nil {
		return shown, err
	}
	session, err := c.session(params.Session)
	if err != nil {
		return shown, err
	}
	step, diff, err := session.ShowStep(ctx, params.Step, query)
	if err != nil {
		return shown, err
	}
	shown.Step = wireStep(step)
	shown.Diff, err = c.wireStepDiff(ctx, diff, params.Stat, params.Stream)
	return shown, err
}

func (c *conn) wireStepDiff(ctx context.Context, diff overlaystore.StepDiff, statOnly, stream bool) (control.Diff, error) {
	wired, err := c.wirePatch(ctx, diff.Files, statOnly, stream)
	wired.NotKept = wirePaths(diff.NotKept)
	return wired, err
}

func (c *conn) blame(ctx context.Context, params control.BlameParams) (result control.Blame, err error) {
	session, err := c.session(params.Session)
	if err != nil {
		return result, err
	}
	paths, err := c.sessionPaths(params.Session, []control.Path{params.Path})
	if err != nil {
		return result, err
	}
	blame, err := session.Blame(ctx, paths[0], c.restricted())
	if err != nil {
		return result, err
	}
	result.Path = control.Path(paths[0])
	named := map[uint64]bool{}
	for text := range bytes.Lines(blame.Text) {
		step := blame.Lines[len(result.Lines)].Written
		named[step] = true
		result.Lines = append(result.Lines, control.BlamedLine{
			Line: len(result.Lines) + 1, Step: stepID(step), Text: control.Text(bytes.TrimSuffix(text, []byte("\n"))),
		})
	}
	for _, step := range blame.Steps {
		if step.Paths = nil; named[step.Number] {
			result.Steps = append(result.Steps, wireStep(step))
		}
	}
	return result, nil
}

// nameSteps gives each hunk of a change the last step that had a part in it.
func nameSteps(ctx context.Context, session *overlaystore.Session, file control.FileHunks) {
	if len(file.Hunks) == 0 {
		return
	}
	blame, err := session.Blame(ctx, string(file.Path), false)
	if err != nil || int64(len(blame.Text)) != file.NewBytes {
		// It has no lines in the view: it was deleted, or is a link.
		if last, _ := session.Steps(ctx, overlaystore.StepQuery{Paths: []string{string(file.Path)}}, 1); err != nil && len(last) > 0 {
			file.Hunks[0].Step, file.Hunks[0].Command = stepID(last[0].Number), wireStep(last[0]).Command
		}
		return
	}
	for i, hunk := range file.Hunks {
		first := min(hunk.NewLine-1, len(blame.Lines)-1)
		number := uint64(0)
		if hunk.Added == "" {
			number = blame.Lines[first].Cut
		}
		added := strings.Count(strings.TrimSuffix(string(hunk.Added), "\n"), "\n") + min(1, len(hunk.Added))
		for _, line := range blame.Lines[first:min(first+added, len(blame.Lines))] {
			number = max(number, line.Written)
		}
		for _, step := range blame.Steps {
			if step.Number == number {
				file.Hunks[i].Step, file.Hunks[i].Command = stepID(number), strings.Join(step.Commands, " & ")
			}
		}
	}
}

func (c *conn) rewind(ctx context.Context, params control.RewindParams) (control.RewindResult, error) {
	if params.Step == "" && !params.Prompt {
		return control.RewindResult{}, invalidf("rewind needs the ID of a step or of a prompt, such as @14 or p2")
	}
	return c.takeBack(ctx, params.Session, "rewind", func(session *overlaystore.Session) (overlaystore.StepsResult, error) {
		return session.Rewind(ctx, params.Step, params.Prompt)
	})
}

func (c *conn) revert(ctx context.Context, params control.RevertParams) (control.RewindResult, error) {
	return c.takeBack(ctx, params.Session, "revert", func(session *overlaystore.Session) (overlaystore.StepsResult, error) {
		return session.Revert(ctx, params.Step)
	})
}

func (c *conn) takeBack(
	ctx context.Context, requested, operation string, work func(*overlaystore.Session) (overlaystore.StepsResult, error),
) (control.RewindResult, error) {
	session, release, err := c.keepStaged(ctx, requested, operation)
	if err != nil {
		return control.RewindResult{}, err
	}
	defer release()
	result, err := work(session)
	return control.RewindResult{
		Session: session.Name(), Step: stepID(result.Step), Paths: wirePaths(result.Paths), MergedPaths: wirePaths(result.Merged),
		KeptPaths: pathReasons(result.Kept), Git: result.Git, Notes: leftAlone(result),
	}, err
}

// leftAlone says what going back through steps does not touch.
func leftAlone(result overlaystore.StepsResult) (notes []string) {
	if result.Step == 0 {
		return nil
	}
	ignored := "Ignored paths"
	if result.Ignored > 0 {
		ignored = fmt.Sprintf("Ignored paths (%d written meanwhile)", result.Ignored)
	}
	notes = append(notes, ignored+" and edits made in the real tree were left alone.")
	if result.GitLanded {
		notes = append(notes, "What a commit has taken to the real repository stays there; use git to take that back.")
	}
	return notes
}

func (c *conn) noteInput(_ context.Context, params control.InputParams) (control.None, error) {
	if params.Prompt != "" && params.Typed != "" {
		return control.None{}, invalidf("give a prompt or a typed line, not both")
	}
	session, err := c.session(params.Session)
	switch {
	case err != nil:
	case params.Typed != "":
		session.NoteTyped(params.Typed)
	default:
		c.endpoint.prompted.Store(params.Prompt != "")
		session.NotePrompt(params.Prompt)
	}
	return control.None{}, err
}

// storeSteps is called when a run has ended. Its prompt ends with it, and its steps must outlast the daemon.
func (r *run) storeSteps(ctx context.Context) {
	session := r.lease.Session
	if r.socket != nil && r.socket.prompted.Swap(false) {
		session.NotePrompt("")
	}
	_ = session.StoreSteps(ctx) // else they are stored in the background
}
