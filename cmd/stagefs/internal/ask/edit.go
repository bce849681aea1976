package ask

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

const editGuide = `# What you save here is committed; the session keeps its own version.
# To keep a line that starts with -, put a space in place of the -.
# To leave out a line that starts with +, delete it. You can also change these, and add more.
# Lines that start with # do not count. Delete all the others to leave the hunk as it was.
`

// edit lets the user rewrite the current hunk, and takes that for a yes.
func (f *fileQuestions) edit() {
	for text := f.text(f.at) + editGuide; ; {
		var err error
		if text, err = f.throughEditor(text); err != nil {
			f.say(display.Red, "%v", err)
			return
		}
		edit, err := parseEdit(text, f.questions[f.at].Piece, f.file)
		if err == nil && f.overlapsAnother(edit) {
			err = errors.New("it changes lines that you have edited in another hunk")
		}
		switch {
		case errors.Is(err, errEmptied):
			return
		case err == nil && edit.OldCount == 0 && edit.Added == "":
			f.questions[f.at].edit = nil
			f.answer(no, false)
			return
		case err == nil:
			f.questions[f.at].edit = &edit
			f.answer(yes, false)
			return
		}
		f.say(display.Red, "The edited hunk does not apply: %v.", err)
		if again, _ := f.read("Edit it again (no drops your edit) [y,n]"); !strings.HasPrefix(strings.ToLower(again), "y") {
			return
		}
	}
}

func (f *fileQuestions) overlapsAnother(edit control.HunkEdit) bool {
	for i, q := range f.questions {
		if other := q.edit; other != nil && i != f.at && edit.OldLine < other.OldLine+other.OldCount && other.OldLine < edit.OldLine+edit.OldCount {
			return true
		}
	}
	return false
}

func (d *Dialogue) throughEditor(text string) (string, error) {
	dir, err := os.MkdirTemp("", "stagefs-edit-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "hunk.diff")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return "", err
	}
	if err := d.Edit(file); err != nil {
		return "", err
	}
	saved, err := os.ReadFile(file)
	return string(saved), err
}

var errEmptied = errors.New("the hunk is empty")

// parseEdit returns what an edited hunk does to the old file. Editors change line ends, so those of the
// saved text are not trusted: a line gets the end that it had, and a new one that of its neighbours.
func parseEdit(text string, piece pieces.Piece, file *control.FileHunks) (control.HunkEdit, error) {
	var before, shown []string
	added := map[string]string{}
	for _, line := range piece.Lines(file) {
		if shown = append(shown, line.Text); line.Sign == '+' {
			added[withoutEnd(line.Text)] = line.Text
		} else {
			before = append(before, line.Text)
		}
	}
	lineEnd := "\n"
	if strings.HasSuffix(shown[0], lineEnd) && display.UniformCRLF(shown) {
		lineEnd = "\r\n"
	}
	lines, err := editedLines(text)
	if err != nil {
		return control.HunkEdit{}, err
	}
	var after []string
	old := before
	for _, line := range lines {
		if line.sign == '+' {
			known := added[line.text]
			if line.unended {
				known = line.text
			} else if !strings.HasSuffix(known, "\n") {
				known = line.text + lineEnd
			}
			after = append(after, known)
			continue
		}
		if len(old) == 0 || withoutEnd(old[0]) != line.text {
			return control.HunkEdit{}, fmt.Errorf("the file does not have %.60q there; only lines that start with + can be changed", line.text)
		}
		if line.sign == ' ' {
			after = append(after, old[0])
		}
		old = old[1:]
	}
	for _, line := range old {
		if after = append(after, line); withoutEnd(line) != "" { // editedLines drops empty lines at the end
			return control.HunkEdit{}, fmt.Errorf("the line %.60q is missing; to remove it, start it with -", withoutEnd(line))
		}
	}
	// Only the last line of the file can do without an end.
	first := file.Hunks[piece.First]
	allEnded := !slices.ContainsFunc(shown, func(line string) bool { return !strings.HasSuffix(line, "\n") })
	for i, line := range after {
		if !strings.HasSuffix(line, "\n") && (i < len(after)-1 || allEnded) {
			after[i] += lineEnd
		}
	}
	return smallestEdit(first.OldLine-pieces.CountLines(first.Before), before, after), nil
}

// editedLine is a line of a hunk as it was saved, without its end. unended says that it is to have none.
type editedLine struct {
	sign    byte
	text    string
	unended bool
}

func editedLines(text string) (lines []editedLine, err error) {
	blanks := 0
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		switch line = withoutEnd(line); {
		case line == "": // an editor has trimmed the space off an empty line, unless the hunk has ended
			blanks++
		case line[0] == '\\' && len(lines) > 0:
			lines[len(lines)-1].unended = true
		case line[0] == '#' || strings.HasPrefix(line, "@@"):
		case strings.Contains(" +-", line[:1]):
			lines = append(append(lines, slices.Repeat([]editedLine{{sign: ' '}}, blanks)...), editedLine{sign: line[0], text: line[1:]})
			blanks = 0
		default:
			return nil, fmt.Errorf("the line %.60q starts with none of +, - and a space", line)
		}
	}
	if lines == nil {
		return nil, errEmptied
	}
	return lines, nil
}

func withoutEnd(line string) string { return strings.TrimRight(line, "\r\n") }

// smallestEdit leaves out the context, which neighbouring hunks may share.
func smallestEdit(firstLine int, before, after []string) control.HunkEdit {
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		firstLine, before, after = firstLine+1, before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	return control.HunkEdit{OldLine: firstLine, OldCount: len(before), Added: control.Text(strings.Join(after, ""))}
}
