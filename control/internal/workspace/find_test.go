package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"stagefs/control"
)

// newTree makes directories below a fresh one, which it returns, and keeps state beside them.
func newTree(t *testing.T, dirs ...string) string {
	t.Helper()
	top := Resolve(t.TempDir())
	for _, dir := range append(dirs, "run") {
		must(t, os.MkdirAll(filepath.Join(top, dir), 0o700))
	}
	t.Setenv("XDG_STATE_HOME", top+"/home/state")
	t.Setenv("XDG_RUNTIME_DIR", top+"/run")
	t.Setenv("STAGEFS_SOCKET", "")
	t.Setenv("STAGEFS_SESSION", "")
	return top
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRefusal(t *testing.T, err error, kind control.Kind, text string) {
	t.Helper()
	failure, ok := errors.AsType[*control.Error](err)
	if !ok || failure.Kind != kind || !strings.Contains(failure.Message, text) {
		t.Errorf("got %#v, want %s with %q", err, kind, text)
	}
}

func TestFindChoosesTheWorkspace(t *testing.T) {
	top := newTree(t, "repo/.git", "repo/a/b", "repo/a/.git", "repo/module/x", "known/a/b", "known/repo/.git", "plain/a")
	for _, file := range []string{"repo/.git/HEAD", "repo/module/.git", "known/repo/.git/HEAD"} {
		must(t, os.WriteFile(filepath.Join(top, file), nil, 0o600))
	}
	must(t, os.Symlink("repo/a/b", top+"/link"))
	known, err := At(top + "/known")
	must(t, err)
	must(t, os.MkdirAll(known.StateDir, 0o700))
	must(t, known.WriteRecord(Record{}))
	t.Chdir(top)

	for dir, want := range map[string]string{
		"repo/a/b":      "repo", // past an empty .git
		"repo/.git":     "repo",
		"repo/module/x": "repo/module",
		"link":          "repo",
		"link/..":       "repo",
		"known/a/b":     "known",
		"known/repo":    "known/repo",
		"plain/a":       "plain/a",
	} {
		if place, err := Find(dir); err != nil || place.Root != filepath.Join(top, want) {
			t.Errorf("Find(%q) = %q, %v; want %q", dir, place.Root, err, want)
		}
	}
	_, err = Find("missing")
	wantRefusal(t, err, control.NotFound, "no such file")
	_, err = Find("repo/.git/HEAD")
	wantRefusal(t, err, control.NotFound, "not a directory")
}

func TestFindRefusesToStageItsOwnFiles(t *testing.T) {
	top := newTree(t, "home/state/stagefs/x", "project")
	for dir, text := range map[string]string{
		"home": "contains the state directory", "run": "contains the runtime directory", "home/state/stagefs/x": "lies in the state directory",
	} {
		_, err := Find(filepath.Join(top, dir))
		wantRefusal(t, err, control.Failed, text)
	}
	must(t, os.Symlink("project", top+"/link"))
	t.Setenv("XDG_STATE_HOME", top+"/link/not/yet")
	_, err := Find(top + "/project")
	wantRefusal(t, err, control.Failed, "contains the state directory")
}

func TestARunReachesNoOtherProject(t *testing.T) {
	top := newTree(t, "project/a", "mount/a", "other/.git/HEAD", "elsewhere")
	t.Setenv("STAGEFS_SOCKET", top+"/socket")
	t.Setenv("STAGEFS_WORKSPACE", top+"/project")
	t.Setenv("STAGEFS_MOUNT", top+"/mount")
	for dir, want := range map[string]string{"project/a": "project", "mount/a": "mount", "elsewhere": "project"} {
		if place, err := Find(filepath.Join(top, dir)); err != nil || place.Top != filepath.Join(top, want) || place.RunSocket == "" {
			t.Errorf("Find(%q) = %+v, %v; want the top %q", dir, place, err, want)
		}
	}
	_, err := Find(top + "/other")
	wantRefusal(t, err, control.Rejected, "cannot reach")
}

func TestRelative(t *testing.T) {
	top := newTree(t, "project/src", "project2")
	must(t, os.Symlink("project", top+"/link"))
	must(t, os.Symlink("project/src", top+"/deep"))
	must(t, os.Symlink("/etc", top+"/project/out"))
	place := Place{Workspace: Workspace{Root: top + "/project"}, Top: top + "/project", Dir: top + "/project/src"}
	for argument, want := range map[string]string{
		".": "src", "..": ".", "new/file/": "src/new/file", "../out": "out", "../out/passwd": "out/passwd", "../../project/a": "a",
		top + "/project": ".", top + "/link/out": "out", top + "/deep/a": "src/a",
	} {
		if got, err := place.Relative(argument); err != nil || got != want {
			t.Errorf("Relative(%q) = %q, %v; want %q", argument, got, err, want)
		}
	}
	for _, argument := range []string{"../..", "/etc", top + "/project2"} {
		_, err := place.Relative(argument)
		wantRefusal(t, err, control.Invalid, "outside the workspace")
	}
}

func TestTheRuntimeDirectoryMustBePrivate(t *testing.T) {
	top := newTree(t, "tmp", "own")
	t.Setenv("XDG_RUNTIME_DIR", "relative")
	t.Setenv("TMPDIR", top+"/tmp")
	w, err := At(top + "/project")
	must(t, err)
	must(t, w.MakeRuntimeDir())
	parent := filepath.Dir(w.RuntimeDir())
	if filepath.Dir(parent) != top+"/tmp" {
		t.Errorf("the runtime directory is %s", w.RuntimeDir())
	}
	must(t, os.Chmod(parent, 0o755))
	wantRefusal(t, w.MakeRuntimeDir(), control.Failed, "only you")
	must(t, os.RemoveAll(parent))
	must(t, os.Symlink(top+"/own", parent))
	wantRefusal(t, w.MakeRuntimeDir(), control.Failed, "only you")
}
