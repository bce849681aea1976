package main_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// A model runs each operation through a real mount and on a plain directory, and compares them.
type model struct {
	p            *project
	mount, plain string
	// real is what the real tree should hold.
	real fingerprint
	// diverged says that the owner has edited while changes were staged, so conflicts can happen.
	diverged bool
	// covers says that the owner has since added a file that did not show, so a staged one may cover it.
	covers bool
	// saved is the view at the last checkpoint, while only the session has changed the real tree since.
	saved fingerprint
	// undoable has the real tree before each commit that undo can take back exactly.
	undoable []fingerprint
	written  int
}

// useRapidSettings sets flags, so it comes before t.Parallel.
func useRapidSettings(t *testing.T) {
	noError(t, flag.Set("rapid.nofailfile", "true")) // the checkout may be read-only; a failure prints its seed
	if os.Getenv("STAGEFS_SOAK") == "" {
		for name, value := range map[string]string{"seed": "1", "checks": "4", "steps": "60", "shrinktime": "1s"} {
			noError(t, flag.Set("rapid."+name, value))
		}
	}
}

// TestModel is quick and seeded; the store has a longer one of its own. `make soak` runs it for long, with fresh seeds.
func TestModel(t *testing.T) {
	useRapidSettings(t)
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		p := newProject(t)
		defer p.finish()
		p.sh(`git init -q; echo i > .git/info/exclude; mkdir -p a/a a/b b; seq 9 > a/a/a; echo 1 > a/c; printf '\0' > b/b
			echo 2 > c; ln -s c b/a; echo 3 > b/i`)
		m := &model{p: p, mount: p.mount(), plain: p.top + "/plain", real: treeOf(t, p.real)}
		m.adoptView()
		actions := map[string]func(*rapid.T){
			"": m.compare, "owner": m.ownerEdits, "commit": m.commit, "commit path": m.commitPath, "undo commit": m.undoCommit,
			"discard": m.discard, "discard path": m.discardPath, "checkpoint": m.checkpoint, "restore": m.restore,
			"restart": m.restart, "diff": m.diff, "sync": m.sync, "gc": m.collect,
		}
		for i := range 6 {
			actions[fmt.Sprint("program ", i)] = m.programEdits
		}
		r.Repeat(actions)
		m.commit(r)
	})
}

func treeOf(t *testing.T, top string) fingerprint {
	t.Helper()
	found := fingerprint{}
	entries, err := os.ReadDir(top)
	noError(t, err)
	for _, entry := range entries {
		if name := entry.Name(); name != ".git" {
			maps.Copy(found, fingerprintBelow(t, top, name))
		}
	}
	return found
}

func (m *model) view() fingerprint { return treeOf(m.p.t, m.mount) }

func mustMatch(r *rapid.T, what string, got, want fingerprint) {
	if differences := treeDifferences(got, want); len(differences) > 0 {
		r.Fatalf("%s:\n%s", what, strings.Join(differences, "\n"))
	}
}

func (m *model) compare(r *rapid.T) {
	mustMatch(r, "the view", m.view(), treeOf(m.p.t, m.plain))
	mustMatch(r, "the real tree", treeOf(m.p.t, m.p.real), m.real)
}

// adoptView starts the plain directory afresh, once an operation's result has been checked.
func (m *model) adoptView() {
	noError(m.p.t, os.RemoveAll(m.plain))
	noError(m.p.t, os.Mkdir(m.plain, 0o755))
	output, err := exec.Command("sh", "-c", `find "$1" -mindepth 1 -maxdepth 1 ! -name .git -exec cp -a -t "$2" {} +`, "sh", m.mount, m.plain).CombinedOutput()
	if err != nil {
		m.p.t.Fatalf("copying the view: %v: %s", err, output)
	}
}

// stagefs runs a command that must end with one of the given statuses, and returns which.
func (m *model) stagefs(r *rapid.T, allowed []int, args ...string) int {
	result, err := m.p.try(append([]string{"stagefs"}, args...)...)
	r.Logf("stagefs %s: %d\n%s%s", strings.Join(args, " "), result.exit, result.stdout, result.stderr)
	if err != nil || !slices.Contains(allowed, result.exit) {
		r.Fatalf("stagefs %v: exit status %d, %v", args, result.exit, err)
	}
	return result.exit
}

var mustSucceed, mayConflict = []int{0}, []int{0, 3}

// drawPath picks a name in one of the tree's directories. git ignores the name "i".
func drawPath(r *rapid.T, tree fingerprint) string {
	dirs := []string{"."}
	for _, path := range slices.Sorted(maps.Keys(tree)) {
		if tree[path][0] == 'd' && strings.Count(path, "/") < 3 {
			dirs = append(dirs, path)
		}
	}
	return filepath.Join(rapid.SampledFrom(dirs).Draw(r, "dir"), rapid.SampledFrom([]string{"a", "b", "c", "i"}).Draw(r, "name"))
}

// drawEdit picks a system call to make below a directory. None follows a symbolic link.
func (m *model) drawEdit(r *rapid.T, tree fingerprint) func(top string) error {
	path, other := drawPath(r, tree), drawPath(r, tree)
	m.written++
	text, size := fmt.Sprintf("line %d\n", m.written), int64(m.written%5*3)
	write := func(name string, flags int) error {
		file, err := os.OpenFile(name, flags|os.O_WRONLY|unix.O_NOFOLLOW, 0o644)
		if err != nil {
			return err
		}
		_, err = file.WriteString(text)
		return errors.Join(err, file.Close())
	}
	edits := map[string]func(a, b string) error{
		"write":     func(a, _ string) error { return write(a, os.O_CREATE|os.O_TRUNC) },
		"append":    func(a, _ string) error { return write(a, os.O_CREATE|os.O_APPEND) },
		"overwrite": func(a, _ string) error { return write(a, 0) },
		"mkdir":     func(a, _ string) error { return os.Mkdir(a, 0o755) },
		"symlink":   func(a, _ string) error { return os.Symlink(fmt.Sprint("nowhere", size), a) },
		"remove":    func(a, _ string) error { return os.Remove(a) },
		"rm -r":     func(a, _ string) error { return os.RemoveAll(a) },
		"rename":    unix.Rename,
		"move": func(a, b string) error {
			return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_NOREPLACE)
		},
		"exchange": func(a, b string) error {
			return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
		},
		"link":     unix.Link,
		"truncate": func(a, _ string) error { return os.Truncate(a, size) },
		"chmod":    func(a, _ string) error { return os.Chmod(a, 0o700|os.FileMode(size*4)) },
		"touch":    func(a, _ string) error { return unix.Lutimes(a, nil) },
	}
	name := rapid.SampledFrom(slices.Sorted(maps.Keys(edits))).Draw(r, "edit")
	r.Logf("%s %s %s", name, path, other)
	return func(top string) error { return edits[name](top+"/"+path, top+"/"+other) }
}

func errnoOf(err error) syscall.Errno {
	errno, _ := errors.AsType[syscall.Errno](err)
	return errno
}

func (m *model) programEdits(r *rapid.T) {
	for range 3 {
		edit := m.drawEdit(r, treeOf(m.p.t, m.plain))
		got, want := edit(m.mount), edit(m.plain)
		if m.diverged && m.covers && m.uncovered() {
			m.adoptView()
		} else if errnoOf(got) != errnoOf(want) {
			r.Fatalf("the view answers %v, and a plain directory %v", got, want)
		}
	}
}

// uncovered reports whether the view differs from the plain directory, and only by having real files.
func (m *model) uncovered() bool {
	view, plain := m.view(), treeOf(m.p.t, m.plain)
	extra, owners := view.notIn(plain), slices.Collect(maps.Values(m.real))
	for _, description := range extra {
		if description[0] != 'd' && !slices.Contains(owners, description) {
			return false
		}
	}
	return len(extra) > 0 && maps.Equal(view.notIn(extra), plain)
}

func (f fingerprint) notIn(paths fingerprint) fingerprint {
	return f.except(func(path, _ string) bool { return paths[path] != "" })
}

func (m *model) ownerEdits(r *rapid.T) {
	clean := len(m.p.status("--all").Changes) == 0 && !m.diverged
	if clean {
		m.stagefs(r, mustSucceed, "commit")
	}
	view := m.view()
	_ = m.drawEdit(r, m.real)(m.p.real)
	m.stagefs(r, mustSucceed, "status")
	newReal, newView := treeOf(m.p.t, m.p.real), m.view()
	added, shown := newReal.notIn(m.real), newView.notIn(view)
	m.covers = m.diverged && m.covers || len(added) > len(shown)
	m.real, m.saved, m.undoable, m.diverged = newReal, nil, nil, !clean
	if clean {
		mustMatch(r, "the view of an empty session", newView, m.real)
	}
	m.adoptView()
}

// landed notes a commit that succeeded.
func (m *model) landed(logged bool) {
	if logged && !m.diverged {
		m.undoable = append(m.undoable, m.real)
	} else if logged {
		m.undoable = nil
	}
	m.real = treeOf(m.p.t, m.p.real)
	m.adoptView()
}

// logs runs a command, and reports whether it added to the history.
func (m *model) logs(command func()) bool {
	before := m.p.stagefs("log", "--json")
	command()
	return m.p.stagefs("log", "--json") != before
}

func (m *model) commit(r *rapid.T) {
	view := m.view()
	logged := m.logs(func() {
		if !m.diverged {
			m.stagefs(r, mustSucceed, "commit", "--ignored")
			mustMatch(r, "the view after commit", m.view(), view)
		} else if m.stagefs(r, mayConflict, "commit", "--ignored") != 0 {
			m.compare(r)
			if m.stagefs(r, mayConflict, "commit", "--ignored", "--force") != 0 {
				m.stagefs(r, mustSucceed, "discard") // content that was only borrowed has gone
			}
		}
	})
	mustMatch(r, "the real tree after commit", treeOf(m.p.t, m.p.real), m.view())
	if left := m.p.changes("--all"); left != "" {
		r.Fatalf("still staged: %s", left)
	}
	m.landed(logged)
	m.diverged = false
}

// drawChanged picks a path that the view or the real tree has. It may have no change.
func (m *model) drawChanged(r *rapid.T) string {
	paths := m.view()
	for _, change := range m.p.status("--all").Changes {
		paths[change.Path] = ""
	}
	if len(paths) == 0 {
		r.Skip("nothing to name")
	}
	return rapid.SampledFrom(slices.Sorted(maps.Keys(paths))).Draw(r, "path")
}

func (f fingerprint) below(top string) fingerprint {
	return f.except(func(path, _ string) bool { return !strings.HasPrefix(path+"/", top+"/") })
}

func (m *model) commitPath(r *rapid.T) {
	path, view := m.drawChanged(r), m.view()
	if m.diverged {
		m.landed(m.logs(func() { m.stagefs(r, mayConflict, "commit", path) }))
		return
	}
	args := []string{"commit", path, "--ignored"}
	if rapid.Bool().Draw(r, "all but ignored") {
		args = args[:1]
	}
	logged := m.logs(func() { m.stagefs(r, mustSucceed, args...) })
	mustMatch(r, "the view after commit", m.view(), view)
	if len(args) > 1 {
		mustMatch(r, "the committed path", treeOf(m.p.t, m.p.real).below(path), view.below(path))
	}
	m.landed(logged)
}

func (m *model) undoCommit(r *rapid.T) {
	if len(m.undoable) == 0 {
		r.Skip("no commit to take back")
	}
	view := m.view()
	m.stagefs(r, mustSucceed, "undo")
	mustMatch(r, "the view after undo", m.view(), view)
	m.real, m.undoable, m.saved = m.undoable[len(m.undoable)-1], m.undoable[:len(m.undoable)-1], nil
	m.adoptView()
}

// rewrite runs a command that changes only the view, checks its result, and may undo it.
func (m *model) rewrite(r *rapid.T, check func(), args ...string) (kept bool) {
	before := m.view()
	logged := m.logs(func() { m.stagefs(r, mustSucceed, args...) })
	check()
	undone := logged && rapid.Bool().Draw(r, "undo")
	if undone {
		m.stagefs(r, mustSucceed, "undo")
	} else if logged {
		m.undoable = nil
	}
	if undone || !logged && !m.diverged {
		mustMatch(r, "the view as it was", m.view(), before)
	}
	m.adoptView()
	return !undone
}

func (m *model) discard(r *rapid.T) {
	if m.rewrite(r, func() { mustMatch(r, "the view after discard", m.view(), m.real) }, "discard") {
		m.diverged = false
	}
}

func (m *model) discardPath(r *rapid.T) {
	path := m.drawChanged(r)
	moves := strings.Contains(m.p.changes("--all"), "renamed")
	m.rewrite(r, func() {
		if !moves && !m.diverged {
			mustMatch(r, "the discarded path", m.view().below(path), m.real.below(path))
		}
	}, "discard", path)
}

func (m *model) checkpoint(r *rapid.T) {
	m.stagefs(r, mustSucceed, "checkpoint", "saved")
	if m.saved = nil; !m.diverged {
		m.saved = m.view()
	}
}

func (m *model) restore(r *rapid.T) {
	if m.saved == nil {
		r.Skip("no checkpoint")
	}
	if rapid.Bool().Draw(r, "whole") {
		m.rewrite(r, func() { mustMatch(r, "the view after restore", m.view(), m.saved) }, "restore", "saved")
		return
	}
	path := m.drawChanged(r)
	m.rewrite(r, func() { mustMatch(r, "the restored path", m.view().below(path), m.saved.below(path)) }, "restore", "saved", path)
}

func (m *model) sync(r *rapid.T) {
	if m.logs(func() { m.stagefs(r, mayConflict, "sync") }) {
		m.undoable = nil
	}
	if m.diverged {
		m.adoptView()
	}
}

func (m *model) restart(r *rapid.T) {
	if rapid.Bool().Draw(r, "kill") {
		m.p.killDaemon()
	} else {
		m.stagefs(r, mustSucceed, "daemon", "stop")
	}
	m.mount = m.p.mount()
	m.compare(r)
	m.adoptView()
}

func (m *model) collect(r *rapid.T) { m.stagefs(r, mustSucceed, "gc") }

// diff checks that the patch turns a copy of the real tree into the view, as far as git can say.
func (m *model) diff(r *rapid.T) {
	if m.diverged {
		m.stagefs(r, mustSucceed, "diff")
		return
	}
	copied := m.p.top + "/patched"
	result, err := m.p.try(bashArgv(`rm -rf ../patched; cp -r . ../patched; stagefs diff --ignored | tee ../patch
		cd ../patched; find . -mindepth 1 -type d -empty ! -path "./.git/*" -delete
		git apply --allow-empty ../patch`)...)
	if err != nil || result.exit != 0 {
		r.Fatalf("the patch does not apply: %v\n%s%s", err, result.stdout, result.stderr)
	}
	content := func(tree fingerprint) fingerprint {
		maps.DeleteFunc(tree, func(_, description string) bool { return description[0] == 'd' })
		for path, description := range tree {
			tree[path] = description[:1] + description[3:4] + description[10:]
		}
		return tree
	}
	mustMatch(r, "the patched tree", content(treeOf(m.p.t, copied)), content(m.view()))
}
