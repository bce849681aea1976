package gitctl

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"stagefs/gitctl/internal/repo"
)

func TestIgnored(t *testing.T) {
	for name, c := range map[string]struct {
		setup, session string
		ignored, kept  []string
	}{
		"no repository": {setup: "echo '*' > .gitignore", kept: []string{"a", "d/"}},
		"the view's rules": {
			setup:   oneCommit + "echo old > .gitignore",
			session: `printf '\xef\xbb\xbf*.log\r\n!keep.log\r\nout/\r\nlib/*\r\n[a-c]x' > .gitignore; mkdir d; echo '/here' > d/.gitignore`,
			ignored: []string{"x.log", "d/y.log", "out/", "out/keep.log", "lib/x", "bx", "d/here", "d/out/"},
			kept:    []string{"old", "keep.log", "out", "lib/", "dx", "here", "d/e/here", "./", "d/"},
		},
		"rules outside the work tree come from the real repository": {
			setup:   oneCommit + "echo '*.x' > .git/info/exclude; echo '*.y' > .git/mine; git config core.excludesFile .git/mine",
			session: "echo '*.z' > .git/info/exclude; git config core.fsmonitor 'touch ../ran'",
			ignored: []string{"a.x", "a.y"}, kept: []string{"a.z"},
		},
		"tracked in either index": {
			setup:   oneCommit + "printf '*.log\nvendor\n' > .gitignore; mkdir -p vendor/x; touch r.log vendor/x/t; git add -f .; git update-index --split-index",
			session: "git rm -q --cached r.log; touch v.log; git add -f v.log",
			ignored: []string{"n.log", "vendor/new", "vendor/y/"}, kept: []string{"r.log", "v.log", "vendor/", "vendor/x/", "vendor/x/t"},
		},
		"damaged index in the view": {
			setup: oneCommit + "echo '*' > .gitignore", session: "echo junk > .git/index",
			ignored: []string{"c"}, kept: []string{"a"},
		},
		"SHA-256": {
			setup:   "git init -q --object-format=sha256; echo '*.log' > .gitignore; touch t.log; git add -f .",
			ignored: []string{"n.log"}, kept: []string{"t.log"},
		},
		"odd names": {
			setup:   oneCommit + "printf '*x\n\\\\!bang\n' > .gitignore; ln -s /tmp link",
			session: "rm link; mkdir link",
			ignored: []string{":(glob)x", ":!x", "new\nlinex", "\xff\xfex", "-x", "link/x", "!bang", `"x`},
			kept:    []string{":(glob)y", "*", "link/y", ":/", "x\n"},
		},
		"nested repository and submodule": {
			setup: oneCommit + `echo '*.outer' > .gitignore; git clone -q . ../origin; git submodule -q add ../origin sub
				git init -q nested; echo '*.inner' | tee nested/.gitignore > .git/modules/sub/info/exclude`,
			ignored: []string{"a.outer", "nested/a.inner", "sub/a.inner"},
			kept:    []string{"a.inner", "nested/a.outer", "sub/a.outer", "sub/", "nested/", "sub/.git"},
		},
		"repositories made in the session": {
			setup: oneCommit + "printf 'cache\nlogs\n' > .gitignore",
			session: `git init -q new; git init -q cache/clone; git init -q cache/clone/deep; cd new
				printf '*.o\nlogs\n' > .gitignore; echo '*.p' > .git/info/exclude; touch t.o; git add -f t.o`,
			ignored: []string{"new/a.o", "new/a.p", "cache/clone/f", "cache/clone/.git/HEAD", "cache/clone/deep/f", "cache/clone/"},
			kept:    []string{"new/t.o", "new/cache", "new/.git/logs/HEAD", "new/.git/logs/", "new/", ".git/logs/HEAD"},
		},
		"a directory named .gitignore": {
			setup: oneCommit + "echo '*.o' > .git/info/exclude", session: "mkdir -p .gitignore/d; echo x | tee .gitignore/{,d/}.gitignore",
			ignored: []string{"a.o", ".gitignore/d/a.o"}, kept: []string{".gitignore/", ".gitignore/a"},
		},
		"everything but": {
			setup: oneCommit + "echo '*' > .git/info/exclude", session: `printf '!d/\n' > .gitignore; mkdir -p d/d; printf '*\n!d/' > d/.gitignore`,
			ignored: []string{"e/", "d", "d/e/", "d/d/f", "e/d/"}, kept: []string{"d/", "d/d/"},
		},
		"a deleted directory keeps its rules": {
			setup: oneCommit + "mkdir venv; echo '*' > venv/.gitignore", session: "rm -r venv",
			ignored: []string{"venv/bin/python"}, kept: []string{"venv/"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.setup)
			f.inView(c.session)
			paths := slices.Concat(c.ignored, c.kept)
			f.untouched(func() {
				got, err := f.Ignored(t.Context(), repo.DiskTree(f.view), paths)
				check(t, err)
				for i, path := range paths {
					if want := i < len(c.ignored); got[i] != want {
						t.Errorf("%q: ignored = %v, want %v", path, got[i], want)
					}
				}
			})
			f.inReal("test ! -e ../ran")
		})
	}
}

func TestInheritedVariablesDoNotRedirectGit(t *testing.T) {
	f := newFixture(t, oneCommit+"echo '*' > .gitignore")
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"} {
		t.Setenv(name, "/nowhere")
	}
	t.Setenv("GIT_LITERAL_PATHSPECS", "1")
	got, err := f.Ignored(t.Context(), repo.DiskTree(f.view), []string{"a", "c"})
	if err != nil || !slices.Equal(got, []bool{false, true}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestIgnoredInRealTree(t *testing.T) {
	f := newFixture(t, oneCommit+`echo '*.o' > .gitignore; touch t.o; git add -f t.o; git update-index --split-index
		mkdir d; ln -s d link; git init -q nested`)
	f.untouched(func() {
		for _, c := range []struct {
			path string
			want bool
		}{{"n.o", true}, {"t.o", false}, {"a", false}, {"link/x.o", false}, {":(glob)\n.o", true}, {"nested/n.o", false}, {".git/x.o", false}} {
			if got := f.IgnoredInRealTree(c.path); got != c.want {
				t.Errorf("%q: got %v", c.path, got)
			}
		}
	})
	f.inReal(": > .gitignore")
	eventually(t, "no git process is left", func() bool { return len(children(t)) == 0 })
	if f.IgnoredInRealTree("n.o") {
		t.Error("a removed rule still counts")
	}
}

func children(t *testing.T) []string {
	lists, err := filepath.Glob("/proc/self/task/*/children")
	if err != nil || len(lists) == 0 {
		t.Fatalf("cannot list child processes: %v", err)
	}
	var pids []string
	for _, list := range lists {
		content, _ := os.ReadFile(list)
		pids = append(pids, strings.Fields(string(content))...)
	}
	return pids
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(30 * time.Second)
	for tick := time.Tick(10 * time.Millisecond); !holds(); {
		select {
		case <-tick:
		case <-deadline:
			t.Fatalf("never true: %s", what)
		}
	}
}

func BenchmarkIgnored100000(b *testing.B) {
	f := newFixture(b, oneCommit+"printf 'node_modules/\n*.o\n' > .gitignore")
	paths := make([]string, 100_000)
	for i := range paths {
		paths[i] = fmt.Sprintf("%s/p%d/f%d.js", []string{"node_modules", "src"}[i/50_000], i/10, i)
		if i%10 == 0 {
			paths[i] = filepath.Dir(paths[i]) + "/"
		}
	}
	for b.Loop() {
		_, err := f.Ignored(b.Context(), repo.DiskTree(f.view), paths)
		check(b, err)
	}
}

func BenchmarkIgnoredInRealTree(b *testing.B) {
	f := newFixture(b, oneCommit+"echo '*.o' > .gitignore")
	for b.Loop() {
		f.IgnoredInRealTree("out/a.o")
	}
}
