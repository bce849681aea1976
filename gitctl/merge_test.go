package gitctl

import (
	"slices"
	"testing"

	"stagefs/overlaystore"
)

func TestMerge(t *testing.T) {
	f := newFixture(t, "")
	for name, c := range map[string]struct {
		base, session, real, want string
		conflicts                 []overlaystore.Lines
	}{
		"CRLF, BOM, Latin-1 and no last newline": {
			base: "\xef\xbb\xbfa\r\nb\r\n\xe9\r\nd\r\ne", session: "\xef\xbb\xbfA\r\nb\r\n\xe9\r\nd\r\ne",
			real: "\xef\xbb\xbfa\r\nb\r\n\xe9\r\nd\r\n\xfc", want: "\xef\xbb\xbfA\r\nb\r\n\xe9\r\nd\r\n\xfc",
		},
		"the same edit": {base: "a\n", session: "b\n", real: "b\n", want: "b\n"},
		"lines are those of the session": {
			base: "a\nb\nc\nd\n", session: "a\nb\nc\nS\nS\n", real: "1\n2\n3\na\nb\nc\nR\n",
			want:      "1\n2\n3\na\nb\nc\n<<<<<<< session\nS\nS\n||||||| base\nd\n=======\nR\n>>>>>>> real tree\n",
			conflicts: []overlaystore.Lines{{First: 4, Last: 5}},
		},
		"markers follow CRLF": {
			base: "a\r\nb\r\n", session: "a\r\nS\r\n", real: "a\r\nR\r\n",
			want:      "a\r\n<<<<<<< session\r\nS\r\n||||||| base\r\nb\r\n=======\r\nR\r\n>>>>>>> real tree\r\n",
			conflicts: []overlaystore.Lines{{First: 2, Last: 2}},
		},
		"text that looks like markers, and a deletion": {
			base: "<<<<<<< session\nb\nc\n", session: "<<<<<<< session\nb\n", real: "<<<<<<< session\nb\nR\n",
			want:      "<<<<<<< session\nb\n<<<<<<< session\n||||||| base\nc\n=======\nR\n>>>>>>> real tree\n",
			conflicts: []overlaystore.Lines{{First: 2, Last: 2}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := f.Merge(t.Context(), []byte(c.base), []byte(c.session), []byte(c.real))
			check(t, err)
			if string(got.Content) != c.want || !slices.Equal(got.Conflicts, c.conflicts) {
				t.Errorf("got %q %v\nwant %q %v", got.Content, got.Conflicts, c.want, c.conflicts)
			}
		})
	}
	if _, err := f.Merge(t.Context(), []byte("\x00a"), []byte("\x00b"), []byte("\x00c")); err == nil {
		t.Error("binary files were merged")
	}
}
