package overlaystore_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"stagefs/gitctl"
	"stagefs/overlaystore"
)

// step makes the edits of a script as one writer.
func (p *project) step(script string) {
	p.t.Helper()
	p.session.Settle()
	p.must(runEdits(viewFiles{p.session.View().By(overlaystore.CallWriter(script))}, script))
}

func (p *project) steps() []overlaystore.Step {
	p.t.Helper()
	steps, err := p.session.Steps(p.ctx, overlaystore.StepQuery{}, 0)
	p.must(err)
	return steps
}

// A stepsModel knows the view before and after each step, whatever has been done to the session since.
type stepsModel struct {
	*model
	before, after map[uint64]snapshot
	// undone is the view before the last operation, if that can be undone.
	undone snapshot
}

// TestModelOfSteps is quick and seeded. `make soak` runs it for long, with fresh seeds.
func TestModelOfSteps(t *testing.T) {
	t.Parallel()
	// rapid's count of checks is one flag for all tests, and these take longer than the others.
	const quickChecks = 20
	begun, passed := 0, 0
	rapid.Check(t, func(r *rapid.T) {
		if passed == quickChecks && begun == passed && os.Getenv("STAGEFS_SOAK") == "" {
			return
		}
		begun++
		m := &stepsModel{before: map[uint64]snapshot{}, after: map[uint64]snapshot{}, model: &model{
			project: newProject(r, "write a/a/a 1\n2\n3\n4\n; mkdir a/b; write a/c 1; write b/b \x00; write c 2; symlink b/a x; ln c a/a/c"),
		}}
		m.wrapGit = func(git *gitctl.Workspace) overlaystore.Git { return ignoringI{git} }
		m.reopen()
		m.step("write first 1")
		m.before[1], m.after[1] = m.real(), m.view()
		r.Repeat(map[string]func(*rapid.T){
			"command": m.command, "another": m.command, "a third": m.command,
			"restore": m.restoreStep, "rewind": m.rewindStep, "revert": m.revertLast, "undo": m.undoGoingBack,
			"discard": func(*rapid.T) { m.discard(); m.undone = nil },
			"commit":  func(*rapid.T) { m.commit(); m.undone = nil },
			"restart": func(*rapid.T) { m.reopen() },
		})
		view := m.view()
		m.commit()
		m.wantSame("the real tree after a commit", m.real(), view)
		passed++
	})
}

func (m *stepsModel) command(r *rapid.T) {
	before, last := m.view(), m.steps()[0].Number
	writer := viewFiles{m.session.View().By(overlaystore.CallWriter("command"))}
	for range rapid.IntRange(1, 3).Draw(r, "edit") {
		if edit := m.drawEdit(r, m.view()); !strings.Contains(strings.ReplaceAll(edit, "/", " ")+" ", " i ") && !strings.Contains(edit, "i;") {
			_ = runEdits(writer, edit) // one that fails may have done a part
		}
	}
	after, newest := m.view(), m.steps()[0].Number
	if changed := before.String() != after.String(); changed != (newest != last) {
		r.Fatalf("the view went from %s to %s, and the newest step from %d to %d", before, after, last, newest)
	} else if changed {
		m.before[newest], m.after[newest] = before, after
	}
	m.undone = nil
}

func (m *stepsModel) drawStep(r *rapid.T) (number uint64, name string) {
	number = rapid.SampledFrom(slices.Sorted(maps.Keys(m.after))).Draw(r, "step")
	return number, fmt.Sprint("@", number)
}

func (m *stepsModel) goBack(what string, want snapshot, operation func() (overlaystore.StepsResult, error)) {
	m.t.Helper()
	view, entries := m.view(), len(m.session.Log())
	result, err := operation()
	m.must(err)
	wantEqual(m.t, "paths left alone", fmt.Sprint(result.Kept), "[]")
	m.wantSame(what, m.view(), want)
	if m.undone = nil; len(m.session.Log()) > entries {
		m.undone = view
	}
	if m.real().String() == want.String() {
		wantEqual(m.t, "changes where the view is the real tree", strings.Count(m.changes(), "/ -> "), 0)
	}
}

func (m *stepsModel) restoreStep(r *rapid.T) {
	number, name := m.drawStep(r)
	m.goBack("just after "+name, m.after[number], func() (overlaystore.StepsResult, error) { return m.session.RestoreTo(m.ctx, name, nil) })
}

func (m *stepsModel) rewindStep(r *rapid.T) {
	number, name := m.drawStep(r)
	m.goBack("just before "+name, m.before[number], func() (overlaystore.StepsResult, error) { return m.session.Rewind(m.ctx, name, false) })
}

// revertLast reverts a step whose result the view still is.
func (m *stepsModel) revertLast(r *rapid.T) {
	number := m.steps()[0].Number
	if m.view().String() != m.after[number].String() {
		r.Skip()
	}
	m.goBack("without the last step", m.before[number], func() (overlaystore.StepsResult, error) { return m.session.Revert(m.ctx, fmt.Sprint("@", number)) })
}

func (m *stepsModel) undoGoingBack(r *rapid.T) {
	if m.undone == nil {
		r.Skip()
	}
	m.undo()
	m.wantSame("after undo", m.view(), m.undone)
	m.undone = nil
}
