// Package textmerge merges text three ways with git merge-file, which works on bytes: line ends,
// encodings and a missing last newline pass through.
package textmerge

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// writeSides returns a git whose directory has the files "base", "session" and "real".
func writeSides(workspace repo.Workspace, base, session, realTree []byte) (_ gitcmd.Git, remove func(), _ error) {
	dir, remove, err := workspace.TempDir()
	if err != nil {
		return gitcmd.Git{}, nil, err
	}
	write := func(name string, content []byte) error { return os.WriteFile(filepath.Join(dir, name), content, 0o600) }
	if err := errors.Join(write("base", base), write("session", session), write("real", realTree)); err != nil {
		remove()
		return gitcmd.Git{}, nil, err
	}
	return gitcmd.Git{Dir: dir, Isolated: true}.WithEnv("GIT_DIR=" + os.DevNull), remove, nil
}

// Merge applies both the session's and the real tree's changes to base.
func Merge(ctx context.Context, workspace repo.Workspace, base, session, realTree []byte) (overlaystore.Merged, error) {
	git, remove, err := writeSides(workspace, base, session, realTree)
	if err != nil {
		return overlaystore.Merged{}, err
	}
	defer remove()

	// The tag tells git's markers from lines that look like them.
	tag := rand.Text()
	marked, err := git.Output(ctx, "", "merge-file", "--stdout", "--diff3",
		"-L", tag+"session", "-L", tag+"base", "-L", tag+"real tree", "session", "base", "real")
	if err == nil {
		return overlaystore.Merged{Content: []byte(marked)}, nil
	}
	// A status up to 127 counts conflicts.
	if code := gitcmd.ExitCode(err); code < 1 || code > 127 {
		return overlaystore.Merged{}, err
	}

	// The real tree's clean edits have shifted the lines; a diff tells by how much.
	ours, conflicts := takeSessionSide(marked, tag)
	if err := os.WriteFile(filepath.Join(git.Dir, "ours"), []byte(ours), 0o600); err != nil {
		return overlaystore.Merged{}, err
	}
	diff, err := git.Output(ctx, "", "diff", "--no-index", "--text", "--unified=0", "session", "ours")
	if err != nil && gitcmd.ExitCode(err) != 1 {
		return overlaystore.Merged{}, err
	}
	shiftBack(conflicts, diff)
	return overlaystore.Merged{Content: []byte(strings.ReplaceAll(marked, tag, "")), Conflicts: conflicts}, nil
}

// takeSessionSide resolves every conflict for the session, and says where they lie in the result.
// Where the session deleted the lines, that is the line before.
func takeSessionSide(marked, tag string) (string, []overlaystore.Lines) {
	var text strings.Builder
	var conflicts []overlaystore.Lines
	count, first, keep := 0, 0, true
	for line := range strings.Lines(marked) {
		switch {
		case strings.HasPrefix(line, "<<<<<<< "+tag):
			first = count + 1
		case strings.HasPrefix(line, "||||||| "+tag):
			conflicts = append(conflicts, overlaystore.Lines{First: min(first, count), Last: count})
			keep = false
		case strings.HasPrefix(line, ">>>>>>> "+tag):
			keep = true
		case keep:
			text.WriteString(line)
			count++
		}
	}
	return text.String(), conflicts
}

var hunkHeader = regexp.MustCompile(`(?m)^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

// shiftBack turns line numbers of a diff's new side into those of its old side.
func shiftBack(conflicts []overlaystore.Lines, diff string) {
	number := func(digits string) int {
		if n, err := strconv.Atoi(digits); err == nil {
			return n
		}
		return 1 // a header leaves out a count of one
	}
	hunks := hunkHeader.FindAllStringSubmatch(diff, -1)
	shift := 0
	for i, lines := range conflicts {
		for ; len(hunks) > 0 && number(hunks[0][2]) < lines.First; hunks = hunks[1:] {
			shift += number(hunks[0][1]) - number(hunks[0][3])
		}
		conflicts[i] = overlaystore.Lines{First: max(lines.First+shift, 1), Last: max(lines.Last+shift, 1)}
	}
}
