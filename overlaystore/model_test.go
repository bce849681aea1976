package overlaystore_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stagefs/gitctl"
	"stagefs/overlaystore"
	"stagefs/overlaystore/internal/relpath"
)

// A model runs random edits and operations on a store, and knows what each must leave.
type model struct {
	*project
	// diverged says that the owner has edited while changes were staged, so conflicts can happen.
	diverged bool
	// saved is the view at the last checkpoint. exact says that a restore must show just that.
	saved snapshot
	exact bool
	// undoable has the real tree before each commit that undo can take back exactly.
	undoable []snapshot
	written  int
}

// ignoringI ignores the name "i", and spares the model a git process at each step.
type ignoringI struct{ overlaystore.Git }

func (ignoringI) Ignored(_ context.Context, _ overlaystore.Tree, paths []string) (ignored []bool, _ error) {
	for _, asked := range paths {
		ignored = append(ignored, strings.Contains("/"+asked+"/", "/i/"))
	}
	return ignored, nil
}

// TestModel is quick and seeded. `make soak` runs it for long, with fresh seeds.
func TestModel(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		m := &model{project: newProject(r, "write a/a/a 1\n2\n3\n4\n; mkdir a/b; write a/c 1; write b/b \x00; write c 2; symlink b/a x; write b/i 3; ln c a/a/c")}
		m.wrapGit = func(git *gitctl.Workspace) overlaystore.Git { return ignoringI{git} }
		m.unmovableDirs = rapid.IntRange(0, 3).Draw(r, "filesystem") == 3
		m.reopen()
		actions := map[string]func(*rapid.T){
			"owner": m.ownerEdits, "owner again": m.ownerEdits,
			"commit": m.commitAll, "commit path": m.commitPath, "undo": m.undoLast, "discard": m.discardAll, "discard path": m.discardPath,
			"checkpoint": m.takeCheckpoint, "restore": m.restoreAll, "restore path": m.restorePath,
			"sync": m.takeSync, "restart": m.restart, "remove": m.forkAndRemove,
		}
		for i := range 4 {
			actions[fmt.Sprint("program ", i)] = m.programEdits
		}
		r.Repeat(actions)
		m.commitAll(r)
	})
}

func drawPath(r *rapid.T, tree snapshot) string {
	dirs := []string{relpath.Top}
	for _, dir := range tree.paths() {
		if tree[dir].mode.IsDir() && strings.Count(dir, "/") < 3 {
			dirs = append(dirs, dir)
		}
	}
	return path.Join(rapid.SampledFrom(dirs).Draw(r, "dir"), rapid.SampledFrom([]string{"a", "b", "c", "i"}).Draw(r, "name"))
}

// drawEdit returns a script for runEdits. It may fail. OLD and ALSO are paths that exist, and ANY one that may.
func (m *model) drawEdit(r *rapid.T, tree snapshot) string {
	m.written++
	existing := rapid.SampledFrom(append(tree.paths(), "a"))
	edit := strings.NewReplacer(
		"OLD", existing.Draw(r, "edit"), "ALSO", existing.Draw(r, "edit"), "ANY", drawPath(r, tree), "#", fmt.Sprint(m.written),
	).Replace(rapid.SampledFrom([]string{
		"mv OLD ANY", "rm OLD", "write ANY #\n", "append OLD #\n", "rm OLD; write OLD #\n", "rm OLD; write OLD/a #\n",
		"mv OLD ANY; mkdir OLD", "exchange OLD ALSO", "ln OLD ANY", "mkdir ANY", "symlink ANY #", "chmod OLD 700", "touch OLD",
	}).Draw(r, "edit"))
	r.Logf("%q", edit)
	return edit
}

func (m *model) wantSame(what string, got, want snapshot) {
	m.t.Helper()
	wantEqual(m.t, what, got.String(), want.String())
}

// programEdits edits the view, which must then be as a plain directory with the same edits.
func (m *model) programEdits(r *rapid.T) {
	before, real := m.view(), m.real()
	plain := openDisk(r, tempDir(r))
	m.copyView(plain, before)
	for range rapid.IntRange(1, 3).Draw(r, "edit") {
		edit := m.drawEdit(r, plain.snapshot(r))
		got, want := runEdits(viewFiles{m.session.View()}, edit), runEdits(plain, edit)
		if m.diverged {
			return // removing a staged file may uncover one that the owner has added
		}
		if (got == nil) != (want == nil) {
			r.Fatalf("the view answers %v, and a plain directory %v", got, want)
		}
	}
	m.wantSame("the view", m.view(), plain.snapshot(r))
	m.wantSame("the real tree", m.real(), real)
}

func (m *model) copyView(to disk, view snapshot) {
	firstNames := m.linksInView(view)
	for _, name := range view.paths() {
		switch f := view[name]; {
		case firstNames[name] != "":
			m.must(to.link(firstNames[name], name))
		case f.mode.Type() == fs.ModeSymlink:
			m.must(to.symlink(name, f.content))
		case f.mode.IsDir():
			m.must(errors.Join(to.mkdir(name), to.chmod(name, uint32(f.mode.Perm()))))
		default:
			m.must(errors.Join(to.write(name, f.content, os.O_TRUNC), to.chmod(name, uint32(f.mode.Perm()))))
		}
	}
}

// links maps each later name of a hard link to the first.
func links(tree snapshot, inode func(path string) uint64) map[string]string {
	firstNames, byInode := map[string]string{}, map[uint64]string{}
	for _, name := range tree.paths() {
		if first := byInode[inode(name)]; first != "" {
			firstNames[name] = first
		} else {
			byInode[inode(name)] = name
		}
	}
	return firstNames
}

func (m *model) linksInView(view snapshot) map[string]string {
	return links(view, func(name string) (id uint64) {
		m.must(viewFiles{m.session.View()}.with(name, func(attr overlaystore.Attr) error { id = attr.ID; return nil }))
		return id
	})
}

func (m *model) wantRealLinksInView() {
	inReal := links(m.real(), func(name string) uint64 {
		stat, _ := m.disk.Lstat(name)
		return stat.Ino
	})
	wantEqual(m.t, "the hard links", fmt.Sprint(m.linksInView(m.view())), fmt.Sprint(inReal))
}

func (m *model) ownerEdits(r *rapid.T) {
	clean := !m.diverged && m.changes() == ""
	if clean {
		m.commit() // drops what is staged with no net effect
	}
	_ = runEdits(m.disk, m.drawEdit(r, m.real()))
	m.diverged, m.exact, m.undoable = !clean, false, nil
	if m.status(); clean {
		m.wantSame("the view of an empty session", m.view(), m.real())
	}
}

// logs runs an operation, and reports whether it left something to undo.
func (m *model) logs(operation func()) bool {
	before := len(m.session.Log())
	operation()
	return len(m.session.Log()) > before
}

// tryCommit may meet a conflict only if the owner has edited. Then nothing must be written.
func (m *model) tryCommit(options overlaystore.CommitOptions) (landed bool) {
	real, view := m.real(), m.view()
	var err error
	logged := m.logs(func() { _, err = m.session.Commit(m.ctx, options) })
	if m.diverged && errors.Is(err, overlaystore.ErrConflict) {
		m.wantSame("the real tree after a refusal", m.real(), real)
		return false
	}
	if m.must(err); m.diverged {
		m.undoable = nil
		return true
	}
	if m.wantSame("the view after commit", m.view(), view); logged {
		m.undoable = append(m.undoable, real)
	}
	return true
}

func (m *model) commitAll(*rapid.T) {
	all := overlaystore.Selection{Ignored: true}
	if !m.tryCommit(overlaystore.CommitOptions{Selection: all}) && !m.tryCommit(overlaystore.CommitOptions{Selection: all, Force: true}) {
		m.discard() // content that was only borrowed has gone
	}
	m.wantSame("the real tree after commit", m.real(), m.view())
	m.wantChanges("")
	m.diverged = false
}

// drawKnown picks a path that the view, the changes or another tree has.
func (m *model) drawKnown(r *rapid.T, other snapshot) string {
	known := m.view()
	maps.Copy(known, other)
	for _, change := range m.status().Changes {
		known[change.Path] = file{}
	}
	if len(known) == 0 {
		r.Skip("nothing to name")
	}
	return rapid.SampledFrom(known.paths()).Draw(r, "path")
}

func (m *model) commitPath(r *rapid.T) {
	name := m.drawKnown(r, nil)
	m.tryCommit(overlaystore.CommitOptions{Selection: overlaystore.Selection{Paths: []string{name}, Ignored: true}})
	if !m.diverged {
		m.wantSame("the committed path", m.real().below(name), m.view().below(name))
	}
}

// undoLast takes back whatever came last. Only a commit may refuse, and only after later edits.
func (m *model) undoLast(r *rapid.T) {
	log := slices.DeleteFunc(m.session.Log(), func(entry overlaystore.HistoryEntry) bool { return entry.Kind == "checkpoint" })
	if len(log) == 0 {
		r.Skip("nothing to undo")
	}
	real, view := m.real(), m.view()
	_, err := m.session.Undo(m.ctx)
	switch last := len(m.undoable) - 1; {
	case log[0].Kind != "commit":
		m.must(err)
		m.wantSame("the real tree after undo", m.real(), real)
		m.diverged, m.exact = true, false
	case last >= 0:
		m.must(err)
		m.wantSame("the real tree after undo", m.real(), m.undoable[last])
		m.wantSame("the view after undo", m.view(), view)
		m.undoable = m.undoable[:last]
	case errors.Is(err, overlaystore.ErrConflict):
		m.wantSame("the real tree after a refusal", m.real(), real)
	default:
		m.must(err)
		m.diverged, m.exact = true, false
	}
}

// rewrite runs an operation that changes only the view and checks its result, and may undo it.
func (m *model) rewrite(r *rapid.T, operation func()) (kept bool) {
	real, view := m.real(), m.view()
	losesContent := slices.ContainsFunc(m.status().Changes, func(change overlaystore.Change) bool {
		return change.Ignored && m.diverged || strings.Contains(change.Conflict, "held its content")
	})
	logged := m.logs(operation)
	m.wantSame("the real tree", m.real(), real)
	if m.wantSound(); !logged {
		return true
	}
	if !rapid.Bool().Draw(r, "undo") {
		m.undoable = nil
		return true
	}
	if m.undo(); !losesContent {
		m.wantSame("the view after undo", m.view(), view)
	}
	return false
}

func (m *model) discardAll(r *rapid.T) {
	if m.rewrite(r, func() {
		m.discard()
		m.wantSame("the view after discard", m.view(), m.real())
		m.wantRealLinksInView()
	}) {
		m.diverged = false
	}
}

func (m *model) discardPath(r *rapid.T) {
	name, moves := m.drawKnown(r, nil), strings.Contains(m.changes(), "renamed")
	m.rewrite(r, func() {
		if m.discard(name); !moves && !m.diverged {
			m.wantSame("the discarded path", m.view().below(name), m.real().below(name))
		}
	})
}

func (m *model) takeCheckpoint(*rapid.T) {
	m.checkpoint("saved")
	m.saved, m.exact = m.view(), !m.diverged
}

// restored notes a restore that was kept. What it brought back may conflict unless it was exact.
func (m *model) restored(kept bool) { m.diverged = m.diverged || kept && !m.exact }

func (m *model) restoreAll(r *rapid.T) {
	if m.saved == nil {
		r.Skip("no checkpoint")
	}
	m.restored(m.rewrite(r, func() {
		if m.restore("saved"); m.exact {
			m.wantSame("the view after restore", m.view(), m.saved)
		}
	}))
}

func (m *model) restorePath(r *rapid.T) {
	if m.saved == nil {
		r.Skip("no checkpoint")
	}
	var inCheckpoint snapshot
	if m.exact {
		inCheckpoint = m.saved
	}
	name := m.drawKnown(r, inCheckpoint)
	m.restored(m.rewrite(r, func() {
		if m.restore("saved", name); m.exact {
			m.wantSame("the restored path", m.view().below(name), m.saved.below(name))
		}
	}))
}

func (m *model) takeSync(r *rapid.T) {
	view := m.view()
	m.rewrite(r, func() {
		if m.sync(); !m.diverged {
			m.wantSame("the view after sync", m.view(), view)
		}
	})
}

func (m *model) restart(*rapid.T) {
	view := m.view()
	m.reopen()
	m.wantSame("the view after a restart", m.view(), view)
}

func (m *model) forkAndRemove(*rapid.T) {
	m.must(m.store.Fork(m.ctx, "default", "copy"))
	if !m.diverged {
		m.wantSame("the fork", m.in("copy").view(), m.view())
	}
	if err := m.store.Remove(m.ctx, "copy", false); err != nil {
		m.wantRefusal(err, overlaystore.ErrRefused, "pending changes")
		m.must(m.store.Remove(m.ctx, "copy", true))
	}
}
