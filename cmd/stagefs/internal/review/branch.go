package review

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// confirmInBranch is confirmApply for a branch session, whose git commits land with any commit.
func (m *model) confirmInBranch() {
	branch := m.status.Branch
	listed := func(heading string, verdict verdict) []string {
		lines := []string{heading}
		for _, choice := range m.marks.choices(verdict) {
			lines = append(lines, "  "+choice.Path.Display())
		}
		return lines
	}
	d := &dialog{aboutMarks: true, aboutGit: true}
	switch isWork := func(change control.Change) bool { return !needsName(change) }; {
	// The commits would bring what is to be discarded, so that goes first.
	case m.marks.count(discarded) > 0:
		d.title, d.lines = fmt.Sprintf("Discard %d? Then c commits what is accepted.", m.marks.count(discarded)), listed("Discard:", discarded)
		d.confirm = func() tea.Cmd { return m.apply(applying{onlyDiscards: true}) }
	case m.marks.count(accepted) == 0 && (!m.status.GitPending || slices.ContainsFunc(m.status.Changes, isWork)):
		m.notice = "Nothing is marked: a accepts, d discards"
		return
	default:
		d.title = fmt.Sprintf("Commit %d to the branch %s?", m.marks.count(accepted), control.Path(branch.Name).Display())
		d.lines = append(m.gitLines(m.status.GitPending), listed("Accepted:", accepted)...)
		how := applying{gitDigest: m.status.Digest}
		d.confirm = func() tea.Cmd { return m.apply(how) }
		if m.needsMessage() {
			d.confirm = func() tea.Cmd {
				m.askForMessage(how)
				return nil
			}
		}
	}
	m.dialog = d
}

// needsMessage reports whether uncommitted work would land: what is accepted, and what takes a committed
// change back, which status does not list.
func (m *model) needsMessage() bool {
	return slices.ContainsFunc(m.status.Branch.UncommittedPaths, func(path control.Path) bool {
		isListed := slices.ContainsFunc(m.status.Changes, func(change control.Change) bool { return change.Path == path })
		return !isListed || m.marks[path].all()&accepted != 0
	})
}

func (m *model) askForMessage(how applying) {
	m.dialog = &dialog{title: "The message for the work that is not in a git commit yet:", lines: []string{caret}, aboutMarks: true, aboutGit: true}
	m.dialog.submit = func(message string) tea.Cmd {
		how.message = message
		return m.apply(how)
	}
}

// caret ends the line of a dialog that is typed in.
const caret = "▏"

func (d *dialog) typeText(text string) {
	d.text += text
	d.lines = []string{display.Harmless(d.text) + caret}
}

func (m *model) pressInText(key tea.KeyPressMsg) tea.Cmd {
	d := m.dialog
	switch key.String() {
	case "esc":
		m.dialog = nil
	case "enter":
		if strings.TrimSpace(d.text) != "" {
			m.dialog = nil
			return d.submit(d.text)
		}
	default:
		d.text = typed(d.text, key)
		d.typeText("")
	}
	return nil
}
