package gitctl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

const gitConfig = `[user]
name = Owner
email = owner@example.com
[init]
defaultBranch = main
defaultRefFormat = files
[protocol "file"]
allow = always
[advice]
sparseIndexExpanded = false
`

func TestMain(m *testing.M) {
	if verb := os.Getenv("VICTIM"); verb != "" {
		if err := victim(verb); err != nil {
			panic(explained(err))
		}
		return
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			_ = os.Unsetenv(name)
		}
	}
	home, err := os.MkdirTemp("", "gitctl-home")
	if err == nil {
		err = os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitConfig), 0o600)
	}
	if err != nil {
		panic(err)
	}
	for name, value := range map[string]string{"HOME": home, "XDG_CONFIG_HOME": home, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"} {
		_ = os.Setenv(name, value)
	}
	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

// fixture stands in for the store: the view is a copy of the real tree, and so is the base.
type fixture struct {
	*Workspace
	t                testing.TB
	real, view, base string
	position         string
}

const oneCommit = "git init -q; echo one > a; echo two > b; git add .; git commit -qm first\n"

func newFixture(t testing.TB, setup string) *fixture {
	t.Helper()
	dir := t.TempDir()
	f := &fixture{t: t, real: filepath.Join(dir, "real: tree"), view: filepath.Join(dir, "view"), base: filepath.Join(dir, "base")}
	check(t, os.Mkdir(f.real, 0o755))
	f.inReal(setup)
	f.Workspace = New(f.real, filepath.Join(dir, "scratch"))
	t.Cleanup(func() { check(t, f.Close()) })
	f.newSession()
	return f
}

func (f *fixture) newSession() {
	f.inReal("rm -rf ../view ../base; cp -a . ../view; cp -a . ../base")
	f.position = f.Position(".")
}

func (f *fixture) inReal(script string) string { f.t.Helper(); return shell(f.t, f.real, script) }

// inView puts the view at the project's own path while the script runs, as `stagefs run` does.
func (f *fixture) inView(script string) string {
	f.t.Helper()
	swap := func() { check(f.t, unix.Renameat2(unix.AT_FDCWD, f.real, unix.AT_FDCWD, f.view, unix.RENAME_EXCHANGE)) }
	swap()
	defer swap()
	return shell(f.t, f.real, script)
}

func (f *fixture) wantReal(script, want string) {
	f.t.Helper()
	if got := f.inReal(script); got != want {
		f.t.Errorf("%s\n got: %q\nwant: %q", script, got, want)
	}
}

// shellFunctions gives scripts `save FILE [LINE]`, which appends to a file and commits it.
const shellFunctions = `save() { echo "${2:-$1}" >> "$1"; git add -- "$1"; git commit -qm "${2:-$1}"; }
`

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", shellFunctions+script)
	cmd.Dir = dir
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s\n%v: %s%s", script, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// snapshot maps each file and link below dir to its mode and content.
func snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		rel, _ := filepath.Rel(dir, path)
		v := version(dir, rel)
		content, err := v.Open()
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		sum := sha256.New()
		_, err = io.Copy(sum, content)
		files[rel] = fmt.Sprintf("%v %x", v.Mode&(fs.ModeSymlink|0o100), sum.Sum(nil))
		return err
	}))
	return files
}

func differing(a, b map[string]string) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return a[path] == b[path] })
}

func version(dir, path string) *overlaystore.Version {
	abs := filepath.Join(dir, path)
	if parent, _ := filepath.EvalSymlinks(filepath.Dir(abs)); parent != filepath.Dir(abs) {
		return nil
	}
	info, err := os.Lstat(abs)
	if err != nil || info.IsDir() {
		return nil
	}
	return &overlaystore.Version{Mode: info.Mode(), Size: info.Size(), Open: func() (io.ReadCloser, error) {
		if target, err := os.Readlink(abs); err == nil {
			return io.NopCloser(strings.NewReader(target)), nil
		}
		return os.Open(abs)
	}}
}

func (f *fixture) state() overlaystore.GitState {
	state := overlaystore.GitState{
		Session: "work", View: repo.DiskTree(f.view), Base: repo.DiskTree(f.base), Positions: map[string]string{".": f.position},
	}
	for _, path := range differing(snapshot(f.t, f.base), snapshot(f.t, f.view)) {
		if f.Role(path) == overlaystore.RoleState {
			state.Staged = append(state.Staged, path)
		} else {
			state.Changed = append(state.Changed, path)
		}
	}
	return state
}

func (f *fixture) diffs() []overlaystore.FileDiff {
	var diffs []overlaystore.FileDiff
	for _, path := range f.state().Changed {
		diffs = append(diffs, overlaystore.FileDiff{Path: path, Old: version(f.base, path), New: version(f.view, path)})
	}
	return diffs
}

// untouched fails the test if action changes anything in the real tree, even a time.
func (f *fixture) untouched(action func()) {
	f.t.Helper()
	const listing = `find . -printf '%p %s %T@ %C@\n' | sort`
	f.inReal(listing + " > ../listing")
	action()
	f.wantReal(listing+" | comm -3 - ../listing", "")
}

// explained adds an error's failures to its message.
func explained(err error) error {
	if failed, ok := errors.AsType[*overlaystore.Error](err); ok {
		return fmt.Errorf("%w: %v", err, failed.Failures)
	}
	return err
}

// wantError expects an error of a kind, which names exactly these paths.
func wantError(t *testing.T, err, kind error, paths ...string) {
	t.Helper()
	failed, ok := errors.AsType[*overlaystore.Error](err)
	if !ok || !errors.Is(err, kind) || !slices.Equal(failurePaths(failed.Failures), paths) {
		t.Errorf("got %v, want %q for %q", explained(err), kind, paths)
	}
}

func failurePaths(failures []overlaystore.Failure) []string {
	var paths []string
	for _, failure := range failures {
		paths = append(paths, failure.Path)
	}
	return paths
}
