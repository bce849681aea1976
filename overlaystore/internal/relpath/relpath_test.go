package relpath

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func FuzzPaths(f *testing.F) {
	for _, seed := range [][2]string{{"a/b", "a"}, {"a-b", "a/b"}, {".", "a"}, {"a/../b", "/a"}, {"a\x00", ""}, {"ab", "a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if want := filepath.IsLocal(a) && path.Clean(a) == a && !strings.Contains(a, "\x00"); Valid(a) != want {
			t.Fatalf("Valid(%q) is not %v", a, want)
		}
		if !Valid(a) || !Valid(b) {
			return
		}
		if got, want := Compare(a, b), slices.Compare(slices.Collect(Names(a)), slices.Collect(Names(b))); min(max(got, -1), 1) != want {
			t.Fatalf("Compare(%q, %q) = %d, want %d", a, b, got, want)
		}
		rest, inside := Below(b, a)
		if inside != (Set{b: true}).Covers(a) || inside && Join(b, rest) != a {
			t.Fatalf("Below(%q, %q) = %q, %v", b, a, rest, inside)
		}
	})
}
