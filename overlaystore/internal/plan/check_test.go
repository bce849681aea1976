package plan_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stagefs/gitctl"
	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
)

type memoryBodies map[bodies.Hash][]byte

func (m memoryBodies) Read(hash bodies.Hash) ([]byte, error) { return m[hash], nil }

func (m memoryBodies) Put(content []byte) (bodies.Hash, error) {
	m[bodies.HashOf(content)] = bytes.Clone(content)
	return bodies.HashOf(content), nil
}

func (m memoryBodies) PutStream(reader io.Reader) (bodies.Hash, error) {
	content, err := io.ReadAll(reader)
	hash, _ := m.Put(content)
	return hash, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A version is a file in few letters: one a line, and a final "*" if it is executable. "-" is no file.
type version string

const none version = "-"

func (v version) content() []byte {
	return []byte(strings.Join(strings.Split(strings.TrimSuffix(string(v), "*"), ""), "\n") + "\n")
}

func (v version) permissions() fs.FileMode {
	if strings.HasSuffix(string(v), "*") {
		return 0o755
	}
	return 0o644
}

func (v version) record(store memoryBodies) *layer.Record {
	meta := layer.Meta{Mode: unix.S_IFREG | uint32(v.permissions()), UID: uint32(os.Getuid()), GID: uint32(os.Getgid())}
	return must(plan.WithContent(store, &layer.Record{Meta: meta}, v.content()))
}

// sides is one file. pinned, if set, is its version in a commit that newer real ones have changed.
type sides struct{ pinned, base, session, real version }

// outcome returns what the real file would be after a commit, or the conflict.
func (s sides) outcome(t *testing.T, adjust func(*plan.Checker)) string {
	root, store, staged := t.TempDir(), memoryBodies{}, layer.New()
	if name := filepath.Join(root, "f"); s.real != none {
		must(0, errors.Join(os.WriteFile(name, s.real.content(), 0o600), os.Chmod(name, s.real.permissions())))
	}
	must(store.Put(s.real.content())) // as a commit keeps what it replaces
	if s.base != none {
		staged.Bases["f"] = layer.BaseFrom(s.base.record(store), 1)
	}
	if s.session != none {
		staged.Nodes["f"] = s.session.record(store)
	}
	real := must(realtree.Open(root))
	defer real.Close()
	checker := plan.Checker{Real: real, Bodies: store, Merger: gitctl.New(root, t.TempDir())}
	if s.pinned == none {
		checker.Ancestors = map[string]*plan.Version{"f": nil}
	} else if content := s.pinned.content(); s.pinned != "" {
		checker.Ancestors = map[string]*plan.Version{"f": {Mode: s.pinned.permissions(), Size: int64(len(content)), Open: func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(content)), nil
		}}}
	}
	if adjust != nil {
		adjust(&checker)
	}
	sv := plan.NewSurvey(staged)
	switch o := must(checker.Check(t.Context(), sv, sv.ToCommit(plan.Selection{})))[0]; {
	case o.Conflict != "":
		return o.Conflict
	case !o.Write:
		return string(s.real)
	case o.Result == nil:
		return string(none)
	default:
		return strings.ReplaceAll(string(store[o.Result.Body]), "\n", "") + strings.Repeat("*", int(o.Result.Mode&1))
	}
}

func TestWhatLandsInAFile(t *testing.T) {
	for name, c := range map[string]struct {
		sides
		want string
	}{
		"only the session":       {sides{"", "abcde", "Abcde", "abcde"}, "Abcde"},
		"only the owner":         {sides{"", "abcde", "abcde", "abcdE"}, "abcdE"},
		"other lines":            {sides{"", "abcde", "Abcde", "abcdE"}, "AbcdE"},
		"the same change":        {sides{"", "abcde", "Abcde", "Abcde"}, "Abcde"},
		"the same lines":         {sides{"", "abcde", "aXXde", "aYYde"}, "changed here and in the real tree, lines 2-3"},
		"lines as the session's": {sides{"", "abcde", "abcdX", "12abcdY"}, "changed here and in the real tree, line 5"},
		"mode against lines":     {sides{"", "abcde", "abcde*", "abcdE"}, "abcdE*"},
		"lines against mode":     {sides{"", "abcde", "Abcde", "abcde*"}, "Abcde*"},
		"deleted":                {sides{"", "abcde", none, "abcde"}, "-"},
		"deleted, but changed":   {sides{"", "abcde", none, "abcdE"}, "deleted here, but changed in the real tree"},
		"changed, but deleted":   {sides{"", "abcde", "Abcde", none}, "changed here, but deleted in the real tree"},
		"added twice":            {sides{"", none, "a", "b"}, "added here and, differently, in the real tree"},

		// git in the session puts pinned versions back, without meaning to revert the owner's commits.
		"put back":                   {sides{"abcde", "abcdE", "abcde", "abcdE"}, "abcdE"},
		"put back and edited":        {sides{"abcde", "abcdE", "Abcde", "abcdE"}, "AbcdE"},
		"put back, edited by both":   {sides{"abcde", "abcdE", "Abcde", "abCdE"}, "AbCdE"},
		"put back, edited by owner":  {sides{"abcde", "abcdE", "abcde", "abCdE"}, "abCdE"},
		"put back, edited there too": {sides{"abcde", "abcdE", "abcdX", "abcdE"}, "changed here and in the real tree, line 5"},
		"mode put back":              {sides{"abcde", "abcde*", "Abcde", "abcde*"}, "Abcde*"},
		"a new file taken away":      {sides{none, "new", none, "new"}, "new"},
		"a deleted file put back":    {sides{"abcde", none, "abcde", none}, "-"},
		"deleted against a commit":   {sides{"abcde", "abcdE", none, "abcdE"}, "deleted here, but changed in the real tree"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := c.outcome(t, nil); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if isConflict := strings.Contains(c.want, " "); isConflict {
				if got := c.outcome(t, func(checker *plan.Checker) { checker.Force = true }); got != string(c.session) {
					t.Errorf("forced: got %q, want the session's %q", got, c.session)
				}
			}
		})
	}
}

type brokenMerger struct{}

func (brokenMerger) Merge(context.Context, []byte, []byte, []byte) (plan.Merged, error) {
	return plan.Merged{}, errors.New("no git")
}

func TestAMergerThatFailsLeavesAConflict(t *testing.T) {
	got := sides{"", "abcde", "Abcde", "abcdE"}.outcome(t, func(checker *plan.Checker) { checker.Merger = brokenMerger{} })
	if want := "changed here and in the real tree, and merging it failed: no git"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
