package overlaystore_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"stagefs/gitctl"
	"stagefs/overlaystore"
	"stagefs/overlaystore/internal/realtree"
)

// These tests use the store as the daemon does, with real files and the real git, but with no mount:
//
//	p := newProject(t, "write f old")   // the real tree; runEdits lists the verbs
//	p.stage("write f new; mkdir d")     // through the view
//	p.wantChanges("added d/, modified f")
//	p.commit()
//	p.wantReal("d/ f=new")

func TestMain(m *testing.M) {
	syscall.Umask(0o022)
	if len(os.Args) > 1 && os.Args[1] == victimCommand {
		runVictim(os.Args[2:])
		return
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"HOME": os.DevNull, "XDG_CONFIG_HOME": os.DevNull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C",
		"GIT_AUTHOR_NAME": "Owner", "GIT_AUTHOR_EMAIL": "owner@example.com",
		"GIT_COMMITTER_NAME": "Owner", "GIT_COMMITTER_EMAIL": "owner@example.com",
	} {
		_ = os.Setenv(name, value)
	}
	_ = flag.Set("rapid.nofailfile", "true") // the checkout may be read-only; a failure prints its seed
	if os.Getenv("STAGEFS_SOAK") == "" {
		_ = flag.Set("rapid.seed", "1")
		_ = flag.Set("rapid.checks", "40")
		_ = flag.Set("rapid.shrinktime", "5s")
	}
	os.Exit(m.Run())
}

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Cleanup(func())
	Context() context.Context
	Fatalf(format string, args ...any)
}

// A project is a real tree with an open store and one session.
type project struct {
	t       tester
	ctx     context.Context
	top     string
	root    string
	disk    disk
	git     *gitctl.Workspace
	store   *overlaystore.Store
	session *overlaystore.Session
	// failPoint, if set, is asked at each failure point.
	failPoint func(name string) error
	// unmovableDirs has the real tree refuse to rename a directory.
	unmovableDirs bool
	// wrapGit, if set, stands between git and the store from the next reopen on.
	wrapGit func(*gitctl.Workspace) overlaystore.Git
}

// newProject starts from the real tree that a script makes. At the end the store must pass its check.
func newProject(t tester, script string) *project {
	t.Helper()
	p := &project{t: t, ctx: t.Context(), top: tempDir(t)}
	p.root = filepath.Join(p.top, "real")
	p.must(os.Mkdir(p.root, 0o755))
	p.disk = openDisk(t, p.root)
	p.own(script)
	p.open()
	t.Cleanup(func() {
		if p.store != nil {
			defer p.close()
			p.wantSound()
		}
	})
	return p
}

// newRepository is newProject with all that git does not ignore committed.
func newRepository(t tester, script string) *project {
	t.Helper()
	p := newProject(t, script)
	p.sh("git init -q -b main --template=; git add .; git commit -q --allow-empty -m start")
	return p
}

func tempDir(t tester) string {
	dir, err := os.MkdirTemp("", "store")
	noError(t, err)
	t.Cleanup(func() {
		if os.RemoveAll(dir) != nil {
			noError(t, exec.Command("chmod", "-R", "u+rwX", dir).Run())
			noError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

func openDisk(t tester, root string) disk {
	tree, err := realtree.Open(root)
	noError(t, err)
	t.Cleanup(func() { _ = tree.Close() })
	return disk{tree}
}

func (p *project) options() overlaystore.Options {
	p.git = gitctl.New(p.root, p.top)
	options := overlaystore.Options{Root: p.root, Dir: filepath.Join(p.top, "store"), Git: p.git}
	if p.wrapGit != nil {
		options.Git = p.wrapGit(p.git)
	}
	options.FailPoint = func(name string) error {
		if name == "rename-directory" && p.unmovableDirs {
			return syscall.EXDEV
		}
		if p.failPoint == nil {
			return nil
		}
		return p.failPoint(name)
	}
	return options
}

func (p *project) open() {
	p.t.Helper()
	var err error
	p.store, err = overlaystore.Open(p.ctx, p.options())
	p.must(err)
	p.session, err = p.store.Ensure("default")
	p.must(err)
}

func (p *project) close() {
	p.t.Helper()
	store := p.store
	p.store, p.session = nil, nil
	p.must(errors.Join(store.Close(), p.git.Close()))
}

// reopen does what a restart of the daemon does.
func (p *project) reopen() {
	p.t.Helper()
	p.close()
	p.open()
}

// in returns the project as another session has it.
func (p *project) in(name string) *project {
	p.t.Helper()
	other := *p
	var err error
	other.session, err = p.store.Ensure(name)
	p.must(err)
	return &other
}

func noError(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s", explained(err))
	}
}

func (p *project) must(err error) {
	p.t.Helper()
	noError(p.t, err)
}

// explained is all that the user would be told of an error.
func explained(err error) string {
	text := fmt.Sprint(err)
	if refusal, ok := errors.AsType[*overlaystore.Error](err); ok {
		for _, failure := range refusal.Failures {
			text += "\n" + failure.Path + ": " + failure.Reason
		}
		text += "\n" + refusal.Remedy
	}
	return text
}

// sh runs a shell script in the real tree, and returns what it printed.
func (p *project) sh(script string) string {
	p.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = p.root
	output, err := command.CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// own edits the real tree, as its owner.
func (p *project) own(script string) {
	p.t.Helper()
	p.must(runEdits(p.disk, script))
}

// stage edits the view.
func (p *project) stage(script string) {
	p.t.Helper()
	p.session.Settle()
	p.must(runEdits(viewFiles{p.session.View()}, script))
}

func (p *project) status() overlaystore.Status {
	p.t.Helper()
	status, err := p.session.Status(p.ctx, true)
	p.must(err)
	return status
}

// changes lists the status, as in "added d/, renamed a -> b, modified f (conflict)".
func (p *project) changes() string {
	p.t.Helper()
	var lines []string
	for _, change := range p.status().Changes {
		line := change.Path
		if change.OldPath != "" {
			line = change.OldPath + " -> " + line
		}
		for _, mark := range []struct {
			applies bool
			text    string
		}{{change.Dir, "/"}, {change.Ignored, " (ignored)"}, {change.Guarded, " (guarded)"}, {change.Conflict != "", " (conflict)"}} {
			if mark.applies {
				line += mark.text
			}
		}
		lines = append(lines, string(change.Kind)+" "+line)
	}
	return strings.Join(lines, ", ")
}

func (p *project) tryCommit(paths ...string) error {
	_, err := p.session.Commit(p.ctx, overlaystore.CommitOptions{Selection: overlaystore.Selection{Paths: paths}})
	return err
}

func (p *project) commit(paths ...string) overlaystore.CommitResult {
	p.t.Helper()
	return p.commitWith(overlaystore.CommitOptions{Selection: overlaystore.Selection{Paths: paths}})
}

func (p *project) commitWith(options overlaystore.CommitOptions) overlaystore.CommitResult {
	p.t.Helper()
	result, err := p.session.Commit(p.ctx, options)
	p.must(err)
	return result
}

func (p *project) discard(paths ...string) []string {
	p.t.Helper()
	dropped, err := p.session.Discard(p.ctx, overlaystore.Selection{Paths: paths})
	p.must(err)
	return dropped
}

func (p *project) undo() overlaystore.UndoResult {
	p.t.Helper()
	result, err := p.session.Undo(p.ctx)
	p.must(err)
	return result
}

func (p *project) sync() overlaystore.SyncResult {
	p.t.Helper()
	result, err := p.session.Sync(p.ctx)
	p.must(err)
	return result
}

func (p *project) checkpoint(name string) {
	p.t.Helper()
	_, err := p.session.Checkpoint(p.ctx, overlaystore.CheckpointOptions{Name: name})
	p.must(err)
}

func (p *project) restore(name string, paths ...string) []string {
	p.t.Helper()
	changed, err := p.session.Restore(p.ctx, name, paths)
	p.must(err)
	return changed
}

func wantEqual[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func (p *project) wantReal(want string) {
	p.t.Helper()
	wantEqual(p.t, "the real tree", p.real().String(), want)
}

func (p *project) wantView(want string) {
	p.t.Helper()
	wantEqual(p.t, "the view", p.view().String(), want)
}

func (p *project) wantChanges(want string) {
	p.t.Helper()
	wantEqual(p.t, "the changes", p.changes(), want)
}

// wantRefusal checks the kind of an error, and that the user is told each of the phrases.
func (p *project) wantRefusal(err, kind error, phrases ...string) {
	p.t.Helper()
	if !errors.Is(err, kind) {
		p.t.Fatalf("got %s, want an error of the kind %q", explained(err), kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(explained(err), phrase) {
			p.t.Fatalf("%q does not say %q", explained(err), phrase)
		}
	}
}

func (p *project) wantSound() {
	p.t.Helper()
	report, err := p.store.Check(context.WithoutCancel(p.ctx))
	p.must(err)
	if len(report.Problems) > 0 {
		p.t.Fatalf("the store is damaged: %+v", report.Problems)
	}
}

// eachCase runs the rows of a table side by side.
func eachCase[Case any](t *testing.T, cases map[string]Case, run func(*testing.T, Case)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, c)
		})
	}
}
