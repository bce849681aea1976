package textmerge

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// Edit replaces a run of lines. Its fields count lines from 0; the ends are exclusive.
type Edit struct{ OldStart, OldEnd, NewStart, NewEnd int }

// Edits returns the runs of changed lines between two texts.
func Edits(ctx context.Context, workspace repo.Workspace, before, after []byte) ([]Edit, error) {
	dir, remove, err := workspace.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	write := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o600) }
	if err := errors.Join(write("before", before), write("after", after)); err != nil {
		return nil, err
	}
	// With no context git takes a short cut, and may pair other lines than a patch does. With context
	// as long as the file there is one hunk, whose lines need only be counted.
	git := gitcmd.Git{Dir: dir, Isolated: true}.WithEnv("GIT_DIR=" + os.DevNull)
	diff, err := git.Output(ctx, "", "diff", "--no-index", "--text", "--unified=100000000", "before", "after")
	if err != nil && gitcmd.ExitCode(err) != 1 {
		return nil, err
	}
	_, hunk, _ := strings.Cut(diff, " @@\n")
	var edits []Edit
	oldLine, newLine, inEdit := 0, 0, false
	for line := range strings.Lines(hunk) {
		switch sign := line[0]; sign {
		case ' ':
			oldLine, newLine, inEdit = oldLine+1, newLine+1, false
		case '-', '+':
			if !inEdit {
				edits, inEdit = append(edits, Edit{OldStart: oldLine, NewStart: newLine}), true
			}
			if sign == '-' {
				oldLine++
			} else {
				newLine++
			}
			edits[len(edits)-1].OldEnd, edits[len(edits)-1].NewEnd = oldLine, newLine
		}
	}
	return edits, nil
}
