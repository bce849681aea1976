package comments

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stagefs/gitctl"
)

func newService(t *testing.T) *Service {
	git := gitctl.New(t.TempDir(), t.TempDir())
	t.Cleanup(func() { git.Close() })
	return New(git)
}

// words makes a file with a line for each word.
func words(text string) outline { return outlineOf([]byte(strings.ReplaceAll(text, " ", "\n"))) }

func TestACommentFollowsItsLines(t *testing.T) {
	s, before := newService(t), words("a b } c d } e f g h")
	for _, c := range []struct {
		name, after string
		lines       span
		want        string
	}{
		{"lines came above", "x y a b } c d } e f g h", span{3, 5}, "{5 7} true"},
		{"lines went above", "c d } e f g h", span{3, 4}, "{0 1} true"},
		{"one of two equal lines", "x a b } c y d } e f g h", span{5, 6}, "{7 8} true"},
		{"indented, with a BOM and CRLF", "\ufeffa\r \tb\r }\r \tc\r d } e f g h", span{0, 4}, "{0 4} true"},
		{"moved to the end", "a b } } e f g h c d", span{3, 5}, "{8 10} true"},
		{"rewritten line for line", "x a b } C D } e f g h", span{4, 5}, "{5 6} false"},
		{"rewritten as three", "a b } x y z d } e f g h", span{3, 4}, "{3 6} false"},
		{"a line came between", "a b } c x d } e f g h", span{3, 5}, "{3 6} false"},
		{"deleted", "a b } } e f g h", span{3, 5}, "{3 4} false"},
		{"deleted, with a twin elsewhere", "a b } c d e f g h", span{5, 6}, "{5 6} false"},
		{"deleted at the end", "a b", span{9, 10}, "{1 2} false"},
	} {
		edits, err := s.edits(t.Context(), before, words(c.after))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(follow(c.lines, before, words(c.after), edits)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestACommentStaysInsideAnyFile(t *testing.T) {
	s, file := newService(t), rapid.SliceOfN(rapid.Uint32Range(0, 4), 1, 12)
	rapid.Check(t, func(r *rapid.T) {
		before, after := outline(file.Draw(r, "before")), outline(file.Draw(r, "after"))
		edits, err := s.edits(t.Context(), before, after)
		if err != nil {
			r.Fatal(err)
		}
		for start := range before {
			for end := start + 1; end <= len(before); end++ {
				now, intact := follow(span{start, end}, before, after, edits)
				if now.Start < 0 || now.End <= now.Start || now.End > len(after) || intact && !slices.Equal(before[start:end], after[now.Start:now.End]) {
					r.Fatalf("lines %d to %d went to %v, intact %t", start, end, now, intact)
				}
			}
		}
	})
}

func TestResolvedCommentsMakeRoom(t *testing.T) {
	var l ledger
	for l.add(&record{}) == nil {
	}
	l.Records[7].Resolved = true
	var next record
	if err := l.add(&next); err != nil || next.ID != 501 || len(l.Records) != 500 || l.Records[7].ID != 9 {
		t.Errorf("got %v, comment %d of %d", err, next.ID, len(l.Records))
	}
}
