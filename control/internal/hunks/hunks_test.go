package hunks

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func version(content string) *overlaystore.Version {
	open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(content)), nil }
	return &overlaystore.Version{Mode: 0o644, Size: int64(len(content)), Open: open}
}

// checkParts patches the old side with what a client is shown, and wants the same as the parts.
func checkParts(t rapid.TB, git *gitctl.Workspace, before, after string, mask uint64) {
	file, err := Divide(context.Background(), git, overlaystore.Comparison{Old: version(before), New: version(after), Divisible: true})
	if err != nil {
		t.Fatal(err)
	}
	var shown control.FileHunks
	if wire, err := json.Marshal(file.Describe()); err != nil || json.Unmarshal(wire, &shown) != nil {
		t.Fatalf("the hunks do not travel: %v", err)
	}
	if shown.Binary {
		if !strings.Contains(before+after, "\x00") || shown.Divisible {
			t.Fatalf("wrongly described: %+v", shown)
		}
		return
	}
	patched := func(applies func(int) bool) string {
		lines := append(strings.SplitAfter(before, "\n"), "")
		for i := len(shown.Hunks) - 1; i >= 0; i-- {
			hunk := shown.Hunks[i]
			head, rest := strings.Join(lines[:hunk.OldLine-1], ""), strings.Join(lines[hunk.OldLine-1:], "")
			if !strings.HasSuffix(head, string(hunk.Before)) || !strings.HasPrefix(rest, string(hunk.Removed+hunk.After)) {
				t.Fatalf("hunk %d is not where it says: %+v", i, hunk)
			}
			if applies(i) {
				lines = strings.SplitAfter(head+string(hunk.Added)+rest[len(hunk.Removed):], "\n")
			}
		}
		return strings.Join(lines, "")
	}
	if whole := patched(func(int) bool { return true }); whole != after {
		t.Fatalf("all hunks give %q, want %q", whole, after)
	}
	chosen := func(i int) bool { return mask>>(i%64)&1 == 1 }
	var choice control.Choice
	for i := range shown.Hunks {
		if chosen(i) {
			choice.Hunks = append(choice.Hunks, i)
		}
	}
	with, err := file.With(choice)
	if want := patched(chosen); err != nil || !bytes.Equal(with.Content, []byte(want)) {
		t.Fatalf("With gives %+v, %v; want %q", with, err, want)
	}
	without, err := file.Without(choice)
	if want := patched(func(i int) bool { return !chosen(i) }); err != nil || !bytes.Equal(without.Content, []byte(want)) {
		t.Fatalf("Without gives %+v, %v; want %q", without, err, want)
	}
}

func TestPartsOfRandomEdits(t *testing.T) {
	git := gitctl.New(t.TempDir(), t.TempDir())
	line := rapid.SampledFrom([]string{
		"a\n", "b\n", "c\r\n", "\n", "\r", "\r\n", "\xef\xbb\xbf", "caf\xe9\n", "end", "\"quoted\"\n", "\\ No newline at end of file\n",
		"@@ -1 +1 @@\n", "--- a\n", "+\n", " \n", "\x1a", "\u2028",
	})
	rapid.Check(t, func(t *rapid.T) {
		var before, after string
		for range rapid.IntRange(0, 40).Draw(t, "length") {
			switch text := line.Draw(t, "line"); rapid.IntRange(0, 5).Draw(t, "side") {
			case 4:
				before += text
			case 5:
				after += text
			default:
				before, after = before+text, after+text
			}
		}
		checkParts(t, git, before, after, rapid.Uint64().Draw(t, "mask"))
	})
}

func FuzzParts(f *testing.F) {
	git := gitctl.New(f.TempDir(), f.TempDir())
	f.Add("\xef\xbb\xbfa\r\nb\r\n\xe9\r\nd", "\xef\xbb\xbfA\r\nb\r\n\xe9\r\nd\r\n", uint64(2))
	f.Add("a\nb\nc\n", "b\nc", uint64(1))
	f.Add("", "new", uint64(1))
	f.Add("a\x00", "b\x00", uint64(1))
	f.Fuzz(func(t *testing.T, before, after string, mask uint64) { checkParts(t, git, before, after, mask) })
}
