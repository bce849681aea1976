package review

import (
	"math"

	tea "charm.land/bubbletea/v2"
)

const keysHelp = `j k ↓ ↑      move; in the diff, scroll through a hunk and on to the next
enter l →    open a directory, or go to the file's hunks
h ← esc      close a directory, or go back to the files; tab goes both ways
] [          next and previous file
space b      page the diff down and up; g and G go to the first and last

a            accept the file, directory or hunk, and go on
d            mark it to discard, and go on
s            skip it: take back its mark, and go on
A D          accept or discard the whole file, from among its hunks
x            split the hunk into smaller ones
c            apply the marks, after asking; what has none stays staged
m  M         comment on the hunk or a line; list the comments, to resolve them
L  T         the git commits, which land if every file is accepted; the steps
/            filter the files by name; in the diff, find text, then n and N
e            open the staged file in $VISUAL or $EDITOR
S  C  r  q   switch session; compare with a checkpoint; refresh; quit

A M D R T    added, modified, deleted, renamed, another type
!  *  ¶  ↻   conflict; read its note; has comments; changed since marked`

const farthest = math.MaxInt32

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	m.notice = ""
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.applying:
		return nil
	case m.dialog != nil && m.dialog.submit != nil:
		return m.pressInText(key)
	case m.dialog != nil:
		return m.pressInDialog(name)
	case m.draft != nil:
		return m.pressInDraft(key)
	case m.searching:
		m.pressInSearch(key)
		return nil
	}
	switch name {
	case "q":
		return tea.Quit
	case "?":
		m.dialog = &dialog{title: "Keys", lines: []string{keysHelp}}
	case "S":
		return m.chooseSession()
	case "C":
		return m.chooseCheckpoint()
	case "M":
		m.listComments()
	case "r":
		m.outdated = true
	case "T":
		m.toggleSeries(stepSeries{})
	case "L":
		m.toggleSeries(commitSeries{})
	case "c":
		m.confirmApply()
	case "tab":
		m.inPane = !m.inPane
	case "space", "ctrl+d":
		m.pane.scroll(m.pane.height - 2)
	case "b", "ctrl+u":
		m.pane.scroll(2 - m.pane.height)
	default:
		if m.series != nil {
			return m.pressInSeries(name)
		}
		return m.pressInFiles(name)
	}
	return nil
}

func (m *model) pressInFiles(name string) tea.Cmd {
	switch name {
	case "e":
		return m.edit()
	case "m":
		m.startDraft()
	case "/":
		m.searching = true
		m.setQuery("")
	case "a", "A":
		m.decide(accepted, name == "A")
	case "d", "D":
		m.decide(discarded, name == "D")
	case "s":
		m.decide(undecided, false)
	case "]":
		m.tree.toChange(1, 0)
	case "[":
		m.tree.toChange(-1, 0)
	default:
		if m.inPane {
			m.pressInPane(name)
		} else {
			m.pressInTree(name)
		}
	}
	return nil
}

// listSteps returns how far a key moves the cursor of a list; 0 for any other key.
func listSteps(name string, height int) int {
	return map[string]int{
		"j": 1, "down": 1, "k": -1, "up": -1, "pgdown": height, "pgup": -height,
		"g": -farthest, "home": -farthest, "G": farthest, "end": farthest,
	}[name]
}

func (m *model) pressInTree(name string) {
	t := &m.tree
	t.move(listSteps(name, m.bodyHeight()))
	switch name {
	case "enter", "l", "right":
		r := t.selected()
		m.inPane = !t.closed[r.path]
		t.setClosed(r.change == nil && name == "enter" && !t.closed[r.path])
	case "h", "left":
		t.closeOrAscend()
	case "esc":
		t.filter = ""
		t.rebuild()
	}
}

func (m *model) pressInPane(name string) (known bool) {
	switch p := &m.pane; name {
	case "j", "down":
		p.down()
	case "k", "up":
		p.up()
	case "pgdown":
		p.scroll(p.height - 2)
	case "pgup":
		p.scroll(2 - p.height)
	case "g", "home":
		p.reveal(0)
	case "G", "end":
		p.reveal(len(p.lines) - 1)
		p.scroll(farthest)
	case "x":
		if !p.split() {
			m.notice = "This hunk cannot be split"
		}
	case "n":
		m.findText(1)
	case "N":
		m.findText(-1)
	case "esc", "h", "left":
		m.inPane = false
	default:
		return false
	}
	return true
}

// decide marks what has the cursor, and moves on.
func (m *model) decide(v verdict, wholeFile bool) {
	r, p := m.tree.selected(), &m.pane
	switch {
	case m.checkpoint != "":
		m.notice = "A comparison is only for reading; C goes back to the changes"
		return
	case len(r.covers) == 0 || m.inPane && p.file == nil:
		return
	case m.inPane && !wholeFile && p.file.Divisible && len(p.pieces) > 0:
		if m.marks.setPiece(r.change, p.file, p.pieces[p.current], v); p.reveal(p.current + 1) {
			return
		}
	default:
		m.markRow(r, v)
	}
	if !m.tree.pastSelected() && m.marks.count(accepted|discarded) > 0 {
		m.notice = "That was the last one; c applies the marks"
	}
}

func (m *model) markRow(r row, v verdict) {
	for i := range r.covers {
		change, version := &r.covers[i], r.covers[i].Version
		// The diff on the screen may be older or newer than the list.
		if change == r.change && m.pane.file != nil {
			version = m.pane.file.Version
		}
		if v != accepted || r.takes(change) {
			m.marks.setWhole(change, version, v)
		}
	}
}

func (m *model) query() string {
	if m.inPane {
		return m.pane.query
	}
	return m.tree.filter
}

func (m *model) setQuery(query string) {
	if m.inPane {
		m.pane.query = query
	} else {
		m.tree.setFilter(query)
	}
}

func (m *model) pressInSearch(key tea.KeyPressMsg) {
	switch query := m.query(); key.String() {
	case "enter":
		if m.searching = false; m.inPane {
			m.findText(0)
		}
	case "esc":
		m.searching = false
		m.setQuery("")
	default:
		m.setQuery(typed(query, key))
	}
}

func (m *model) findText(step int) {
	if !m.pane.toMatch(step) && m.pane.query != "" {
		m.notice = "Not in this diff: " + m.pane.query
	}
}
