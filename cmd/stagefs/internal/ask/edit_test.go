package ask

import (
	"fmt"
	"strings"
	"testing"

	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

func TestEditedHunks(t *testing.T) {
	unix := control.Hunk{OldLine: 6, NewLine: 6, Before: "a\n\n", Removed: "b\n", Added: "B\nC\n", After: "z\n\n"}
	dos := control.Hunk{OldLine: 2, NewLine: 2, Before: "a\r\n", Removed: "b\r\n", Added: "B\r\n"}
	unended := control.Hunk{OldLine: 1, NewLine: 1, Removed: "b", Added: "B"}
	for name, c := range map[string]struct {
		hunk    control.Hunk
		replace []string
		want    string
	}{
		"untouched":            {unix, nil, `6,1 "B\nC\n"`},
		"changed":              {unix, []string{"+C", "+\xff#\n+-"}, `6,1 "B\n\xff#\n-\n"`},
		"kept a removed line":  {unix, []string{"-b", " b", "+B\n", ""}, `7,0 "C\n"`},
		"removed context":      {unix, []string{" z", "-z"}, `6,2 "B\nC\n"`},
		"trimmed spaces":       {unix, []string{"\n \n", "\n\n"}, `6,1 "B\nC\n"`},
		"saved as on Windows":  {unix, []string{"@@ -", "\ufeff@@ -", "\n", "\r\n"}, `6,1 "B\nC\n"`},
		"a stray marker":       {unix, []string{"+C\n", "+C\n\\ No newline\n"}, `6,1 "B\nC\n"`},
		"CRLF saved as LF":     {dos, []string{"+B\r", "+B\n+new", "\r", ""}, `2,1 "B\r\nnew\r\n"`},
		"no last newline":      {unended, []string{"+B", "+X"}, `1,1 "X"`},
		"after an unended one": {unended, []string{"-b", " b"}, `1,1 "b\nB"`},
		"changed context":      {unix, []string{" z", " y"}, `the file does not have "y" there`},
		"deleted context":      {unix, []string{" z\n \n", ""}, `the line "z" is missing`},
		"no sign":              {unix, []string{"+C", "C"}, `the line "C" starts with none`},
		"emptied":              {unended, []string{"-b", "#", "+B", "#", `\`, "#"}, "the hunk is empty"},
	} {
		file, piece := &control.FileHunks{Hunks: []control.Hunk{c.hunk}}, pieces.Piece{End: 1}
		edit, err := parseEdit(strings.NewReplacer(c.replace...).Replace(piece.Patch(file)+editGuide), piece, file)
		got := fmt.Sprintf("%d,%d %q", edit.OldLine, edit.OldCount, edit.Added)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
