package gitctl

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stagefs/overlaystore"
)

const everyKindOfFile = `seq 100 > text; seq 200 300 > moved; printf '\0\1' > binary; : > empty; echo x > mode; ln -s text link
	echo f > to-link; ln -s nowhere to-file; echo d > to-dir; mkdir from-dir; echo in > from-dir/f
	printf 'a\r\nb' > crlf; echo gone > gone; seq 400 500 > sinks; mkdir rises; seq 600 700 > rises/f; seq 800 900 > replaced
	printf '* text=auto\ncrlf -text\n' > .gitattributes
`

const everyKindOfChange = `sed -i 50d text; mv moved 'moved here'; printf '\0\2' > binary; rm empty; : > new-empty; chmod +x mode
	ln -sfn binary link; rm to-link; ln -s text to-link; rm to-file; echo now > to-file
	rm to-dir; mkdir to-dir; echo below > to-dir/f; rm -r from-dir; echo flat > from-dir
	printf 'a\r\nc' > crlf; rm gone
	mv sinks s; mkdir sinks; mv s sinks/f; mv rises/f r; rmdir rises; mv r rises; mv replaced elsewhere; ln -s elsewhere replaced
	for name in $'new\nline' $'\xff\xfe' '"quoted"' ' space ' $'tab\t' '-dash' ':(glob)*' 'back\slash'; do echo "$name" > "./$name"; done
	head -c 3000000 /dev/urandom > big
`

func TestPatchApplies(t *testing.T) {
	for name, setup := range map[string]string{
		"no repository": "",
		"SHA-256":       "git init -q --object-format=sha256",
		"diff settings": "git init -q; git config diff.noprefix true; git config diff.external false; git config color.ui always",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, everyKindOfFile+setup)
			f.inView(everyKindOfChange)
			f.untouched(func() {
				patch, err := f.Patch(t.Context(), f.diffs(), PatchOptions{})
				check(t, err)
				check(t, os.WriteFile(filepath.Join(f.real, "../patch"), patch.Text, 0o600))
			})
			f.inReal("git apply ../patch")
			if left := differing(snapshot(t, f.real), snapshot(t, f.view)); len(left) > 0 {
				t.Errorf("still different: %q", left)
			}
		})
	}
}

// Few names and few contents make renames cross with files that become directories and links.
func TestPatchAppliesBetweenRandomTrees(t *testing.T) {
	entry := rapid.Custom(func(t *rapid.T) string {
		name := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 1, 3).Draw(t, "path"), "/")
		create := rapid.SampledFrom([]string{"seq 50 >", "seq 51 >", "seq 100 150 >", ": >", "head -c 99 /dev/zero >", "ln -s nowhere"}).Draw(t, "kind")
		return fmt.Sprintf("[ -e %[1]s -o -L %[1]s ] || ! mkdir -p %[2]s || %[3]s %[1]s;", name, filepath.Dir(name), create)
	})
	f := newFixture(t, "")
	rapid.Check(t, func(rt *rapid.T) {
		f.inReal("rm -rf a b;" + strings.Join(rapid.SliceOfN(entry, 0, 5).Draw(rt, "before"), ""))
		f.newSession()
		f.inView("rm -rf a b;" + strings.Join(rapid.SliceOfN(entry, 0, 5).Draw(rt, "after"), ""))
		patch, err := f.Patch(t.Context(), f.diffs(), PatchOptions{})
		check(t, err)
		check(t, os.WriteFile(filepath.Join(f.real, "../patch"), patch.Text, 0o600))
		out := f.inReal("git apply ../patch 2>&1 || true")
		if left := differing(snapshot(t, f.real), snapshot(t, f.view)); len(left) > 0 {
			rt.Fatalf("still different: %q\n%s\n%+v", left, out, patch.Files)
		}
	})
}

func TestPatchMovesALinkOutOfTheWayOfADirectory(t *testing.T) {
	f := newFixture(t, "ln -s nowhere a")
	f.inView("mv a b; mkdir a; echo new > a/f")
	patch, err := f.Patch(t.Context(), f.diffs(), PatchOptions{})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(f.real, "../patch"), patch.Text, 0o600))
	f.wantReal("git apply ../patch; cat a/f; readlink b", "new\nnowhere")
}

func TestPatchStatistics(t *testing.T) {
	f := newFixture(t, "seq 100 > old; seq 3 > text")
	f.inView(`mv old new; echo 101 >> new; seq 3 5 > text; printf '\0' > $'bin\tary'`)
	want := []FileStat{{Path: "bin\tary", Binary: true}, {Path: "new", OldPath: "old", Added: 1}, {Path: "text", Added: 2, Removed: 2}}
	for _, statOnly := range []bool{false, true} {
		patch, err := f.Patch(t.Context(), f.diffs(), PatchOptions{StatOnly: statOnly})
		check(t, err)
		if !slices.Equal(patch.Files, want) || (len(patch.Text) == 0) != statOnly {
			t.Errorf("StatOnly %v: got %+v and %q", statOnly, patch.Files, patch.Text)
		}
	}
}

func TestPatchShowsGitDirectoriesAsComments(t *testing.T) {
	f := newFixture(t, oneCommit)
	f.inView("echo 'echo hooked' > .git/hooks/pre-commit; git init -q new; echo n > new/f; ln -s a .gitmodules")
	patch, err := f.Patch(t.Context(), f.diffs(), PatchOptions{})
	check(t, err)
	for _, want := range []string{"# +++ b/.git/hooks/pre-commit\n", "# +echo hooked\n", "# +++ b/.gitmodules\n", `directory: "new/.git"`} {
		if strings.Count(string(patch.Text), want) != 1 {
			t.Errorf("want %q once in\n%s", want, patch.Text)
		}
	}
	check(t, os.WriteFile(filepath.Join(f.real, "../patch"), patch.Text, 0o600))
	f.wantReal("git apply ../patch; test ! -e .git/hooks/pre-commit; ls -A new", "f")
}

func textVersion(content string) *overlaystore.Version {
	return &overlaystore.Version{Mode: 0o644, Size: int64(len(content)), Open: func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(content)), nil
	}}
}

func TestPatchRefusals(t *testing.T) {
	f := newFixture(t, "")
	file := textVersion("short")
	diffs := []overlaystore.FileDiff{{Path: "f", New: file}}
	file.Size = 100
	if _, err := f.Patch(t.Context(), diffs, PatchOptions{}); err == nil || !strings.Contains(err.Error(), `"f": it shrank`) {
		t.Errorf("a file that shrank: %v", err)
	}
	file.Size = 2 << 30
	if _, err := f.Patch(t.Context(), diffs, PatchOptions{}); !errors.Is(err, overlaystore.ErrInvalid) {
		t.Errorf("a huge file: %v", err)
	}
}

func TestOutsideGitDirs(t *testing.T) {
	if got := newFixture(t, oneCommit).OutsideGitDirs(); got != nil {
		t.Errorf("an ordinary repository: %q", got)
	}
	f := newFixture(t, `here=$PWD; mkdir ../main; cd ../main; `+oneCommit+`git worktree add -q -b side "$here"`)
	if got, want := f.OutsideGitDirs(), []string{filepath.Join(f.real, "../main/.git")}; !slices.Equal(got, want) {
		t.Errorf("a linked worktree: got %q, want %q", got, want)
	}
}

func BenchmarkPatch(b *testing.B) {
	for _, count := range []int{10, 10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := newFixture(b, oneCommit)
			diffs := make([]overlaystore.FileDiff, count)
			for i := range diffs {
				diffs[i] = overlaystore.FileDiff{Path: fmt.Sprint("f", i), Old: textVersion(fmt.Sprintln(i)), New: textVersion(fmt.Sprintln(-i - 1))}
			}
			for b.Loop() {
				_, err := f.Patch(b.Context(), diffs, PatchOptions{})
				check(b, err)
			}
		})
	}
}
