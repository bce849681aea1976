package gitctl

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"stagefs/gitctl/internal/landing"
	"stagefs/gitctl/internal/task"
	"stagefs/overlaystore"
)

var _ overlaystore.Previewer = (*Workspace)(nil)

// Preview implements overlaystore.Previewer.
func (w *Workspace) Preview(ctx context.Context, state overlaystore.GitState) ([]overlaystore.Arrivals, error) {
	return landing.Preview(ctx, w.indexes.With(state.Roots), state)
}

// CommitsOptions picks among the commits that a session brings, and says how much of them to give.
type CommitsOptions = landing.PatchRequest

// Commits prints the commits that a session brings as `git log --patch` does. Files has each path
// once, with the lines that all of the commits change in it.
func (w *Workspace) Commits(ctx context.Context, state overlaystore.GitState, options CommitsOptions) (Patch, error) {
	var text bytes.Buffer
	var files []FileStat
	position := map[string]int{}
	capped := &cappedWriter{to: &text, room: maxPatchBytes}
	emit := func(commit landing.CommitPatch) error {
		for _, stat := range commit.Files {
			at, listed := position[stat.Path]
			if !listed {
				position[stat.Path], files = len(files), append(files, FileStat(stat))
				continue
			}
			files[at].Added += stat.Added
			files[at].Removed += stat.Removed
		}
		if options.StatOnly {
			return nil
		}
		if text.Len() > 0 {
			text.WriteString("\n")
		}
		_, err := io.WriteString(capped, commitHeader(commit)+commit.Patch)
		return err
	}
	var err error
	if branch, isBranch := state.Branch.(*task.Task); isBranch {
		err = branch.Patches(ctx, state.BranchState, options, emit)
	} else {
		err = landing.Patches(ctx, w.indexes.With(state.Roots), state, options, emit)
	}
	return Patch{Text: text.Bytes(), Files: files}, err
}

func commitHeader(commit landing.CommitPatch) string {
	title := commit.ID
	if commit.Branch != "" {
		title += " (" + commit.Branch + ")"
	}
	header := fmt.Sprintf("commit %s\nAuthor: %s\nDate:   %s\n\n    %s\n", title, commit.Author, commit.Date, strings.ReplaceAll(commit.Message, "\n", "\n    "))
	if commit.Patch != "" {
		header += "\n"
	}
	return header
}
