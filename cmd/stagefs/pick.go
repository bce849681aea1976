package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/cmd/stagefs/internal/ask"
	"stagefs/control"
)

// pick asks, for -p, about the changes that the paths cover and that offered lets through. named says
// that a change is itself one of the paths.
func (a *app) pick(
	ctx context.Context, t *target, verb string, paths []control.Path, offered func(change control.Change, named bool) bool,
) ([]control.Choice, error) {
	// The git commits of a branch session land whole, so there is nothing to ask about them.
	uncommitted := verb == "commit"
	status, err := t.Status(ctx, control.StatusParams{Session: t.session, Uncommitted: uncommitted})
	if err != nil {
		return nil, err
	}
	if status.Home != nil {
		paths = t.offerNamedInHome(&status, paths)
	}
	for _, path := range paths {
		if slices.ContainsFunc(status.Changes, func(change control.Change) bool { return covers(path, change) }) {
			continue
		}
		// Only the daemon can tell a mistyped path from an unchanged one.
		if _, err := t.Diff(ctx, control.DiffParams{Session: t.session, Paths: []control.Path{path}, Stat: true}); err != nil {
			return nil, err
		}
	}
	changes := slices.DeleteFunc(status.Changes, func(change control.Change) bool {
		covered := paths == nil || slices.ContainsFunc(paths, func(path control.Path) bool { return covers(path, change) })
		return !covered || !offered(change, slices.Contains(paths, change.Path))
	})
	dialogue := ask.Dialogue{Client: t.Client, Session: t.session, Verb: verb, Uncommitted: uncommitted, In: bufio.NewReader(os.Stdin), Out: a.stdout}
	if verb == "commit" {
		dialogue.Edit = func(file string) error { return t.editAsGit(file, dialogue.Out, a.stderr) }
	}
	if a.json {
		dialogue.Out = a.stderr
	}
	dialogue.Colour = colourAuto.appliesTo(dialogue.Out)
	return dialogue.Choose(ctx, changes)
}

// editAsGit opens a file in the editor that git would use in the workspace.
func (t *target) editAsGit(file string, stdout, stderr io.Writer) error {
	// Not the current directory: in a mount, git would take the editor from a session's configuration.
	query := exec.Command("git", "var", "GIT_EDITOR")
	query.Dir = t.place.Root
	answer, err := query.Output()
	if err != nil {
		return errors.New("there is no editor; set EDITOR")
	}
	name := strings.TrimSpace(string(answer))
	editor := exec.Command("/bin/sh", "-c", name+` "$@"`, name, file)
	editor.Stdin, editor.Stdout, editor.Stderr = os.Stdin, stdout, stderr
	if err := editor.Run(); err != nil {
		return fmt.Errorf("the editor %q failed: %w", name, err)
	}
	return nil
}

// offerNamedInHome adds to a status the changes of the home that paths name. It returns those as the status has them.
func (t *target) offerNamedInHome(status *control.Status, paths []control.Path) []control.Path {
	paths = slices.Clone(paths)
	for _, change := range status.Home.Changes {
		absolute := string(change.Path)
		if below, short := strings.CutPrefix(absolute, "~/"); short {
			absolute = filepath.Join(string(status.Home.Dir), below)
		}
		at := slices.IndexFunc(paths, func(path control.Path) bool {
			return path == change.Path || filepath.Join(t.place.Root, string(path)) == absolute
		})
		if at >= 0 {
			paths[at], status.Changes = change.Path, append(status.Changes, change)
		}
	}
	return paths
}

func covers(path control.Path, change control.Change) bool {
	return path == "." && !strings.HasPrefix(string(change.Path), "../") || path == change.OldPath || strings.HasPrefix(string(change.Path)+"/", string(path)+"/")
}
