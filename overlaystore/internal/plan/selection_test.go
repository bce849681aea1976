package plan_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
)

// byName classifies "out" and "*.o" as ignored, "hooks" as a directory of hooks, and .git/config as guarded.
type byName struct{}

func answer(paths []string, holds func(path string) bool) (answers []bool, _ error) {
	for _, path := range paths {
		answers = append(answers, holds(path))
	}
	return answers, nil
}

func (byName) Ignored(_ context.Context, paths []string) ([]bool, error) {
	return answer(paths, func(path string) bool { return strings.HasSuffix(path, ".o") || strings.HasPrefix(path, "out/") })
}

func (byName) UntrackedHooks(_ context.Context, paths []string) ([]bool, error) {
	return answer(paths, func(path string) bool { return strings.HasPrefix(path+"/", "hooks/") })
}

func (byName) ClassInGit(path string) plan.Class {
	if path == ".git/config" {
		return plan.Guarded
	}
	return plan.GitState
}

// surveyOf takes "+PATH" for a new file, "-REAL" for a base and "REAL>PATH" for a move. A directory ends in a slash.
func surveyOf(t *testing.T, changes string) *plan.Survey {
	staged := layer.New()
	for word := range strings.FieldsSeq(changes) {
		word, isDir := strings.CutSuffix(word, "/")
		meta := layer.Meta{Mode: unix.S_IFREG | 0o644}
		if isDir {
			meta.Mode = unix.S_IFDIR | 0o755
		}
		switch from, to, moved := strings.Cut(word, ">"); {
		case moved:
			staged.Bases[from], staged.Nodes[to] = &layer.Base{Meta: meta}, &layer.Record{Meta: meta, Origin: from}
		case word[0] == '+':
			staged.Nodes[word[1:]] = &layer.Record{Meta: meta}
		default:
			staged.Bases[word[1:]] = &layer.Base{Meta: meta}
		}
	}
	if misfit := staged.Normalize(); misfit != "" {
		t.Fatalf("%s is no tree at %s", changes, misfit)
	}
	sv := plan.NewSurvey(staged)
	must(0, sv.Classify(t.Context(), byName{}))
	return sv
}

func pathsOf(items map[*plan.Item]bool) string {
	var paths []string
	for it := range items {
		paths = append(paths, it.Path)
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func TestWhatACommitTakes(t *testing.T) {
	for name, c := range map[string]struct{ changes, named, want string }{
		"no ignored file":               {"+a +a.o +out/ +out/x", "", "a"},
		"a named ignored file":          {"+a +a.o +b.o", "a.o", "a.o"},
		"a named ignored tree":          {"+out/ +out/x +out/y", "out", "out out/x out/y"},
		"no directory of ignored files": {"+d/ +d/a.o", "", ""},
		"a rename to an ignored name":   {"a>a.o", "", "a a.o"},
		"ignored files of a deleted":    {"-d/ -d/a -d/a.o", "", "d d/a d/a.o"},
		"nothing guarded":               {"+.git/config +.stagefs.toml +hooks/ +hooks/h +.git/HEAD", "", ""},
		"nothing guarded by directory":  {"+.git/config +hooks/h", ".git hooks", ""},
		"what is guarded by name":       {"+hooks/ +hooks/h +hooks/i", "hooks/h", "hooks hooks/h"},
		"no move into the hooks":        {"d/e>hooks/ -d/ -d/x +a", "", "a"},
		"no chain of moves to there":    {"d>hooks/ e>d/ +d/x +a", "", "a"},
		"the directories above":         {"+d/ +d/e/ +d/e/a +d/b", "d/e/a", "d d/e d/e/a"},
		"both ends of a swap":           {"a>b/ b>a/ +c", "a", "a b"},
		"the move above a path":         {"d>e/ +e/a +c", "e/unchanged", "d e e/a"},
		"a move out of a deleted":       {"d/e>e/ -d/ +c", "d", "d d/e e"},
	} {
		sv := surveyOf(t, c.changes)
		if got := pathsOf(sv.ToCommit(plan.Selection{Paths: strings.Fields(c.named)})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatADiscardTakes(t *testing.T) {
	for name, c := range map[string]struct{ changes, named, want string }{
		"a new directory with its last file": {"+d/ +d/e/ +d/e/a +b", "d/e/a", "d d/e d/e/a"},
		"not one with other files":           {"+d/ +d/a +d/b", "d/a", "d/a"},
		"both names of a rename":             {"a>b +c", "a", "a b"},
		"the deletions above":                {"-d/ -d/e/ -d/e/a -d/b", "d/e/a", "d d/e d/e/a"},
		"all in a moved directory":           {"d>e/ +e/a -d/b +c", "d", "d e e/a e/b"},
		"not the move above":                 {"d>e/ +e/a -d/b", "e/b", "e/b"},
		"what took a moved one's place":      {"d>e/ +d/ +d/a", "e", "d d/a e"},
	} {
		sv := surveyOf(t, c.changes)
		if got := pathsOf(sv.ToDiscard([]*plan.Item{sv.ByPath[c.named]}, func(*plan.Item) bool { return false })); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
