package dashboard

import (
	"fmt"

	tea "charm.land/bubbletea/v2"

	"stagefs/control"
)

// action is a key that acts on the selected session.
type action struct {
	key, name, help string
	do              func(*model, control.WatchedSession) tea.Cmd
}

var actions = []action{
	{"enter", "review", "accept or discard its changes, by file and hunk", (*model).review},
	{"t", "steps", "see what each command changed, and take one back", (*model).steps},
	{"v", "compare", "show the patch from it to another session", (*model).chooseToCompare},
	{"u", "sync", "bring in what is new in the real tree, or rebase its branch", (*model).confirmSync},
	{"c", "commit", "land all of its changes", (*model).prepareCommit},
	{"s", "shell", "open a shell in it, within the limits that start gave it", (*model).shell},
	{"x", "stop", "end what is running in it; its changes stay", (*model).confirmStop},
	{"D", "remove", "remove it and its history, for good", (*model).confirmRemove},
	{"i", "details", "show all that is known of it, with nothing cut short", (*model).showDetails},
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	m.notice = ""
	switch {
	case m.call != nil:
		if name == "esc" || name == "ctrl+c" {
			m.call.cancel()
		}
		return nil
	case name == "ctrl+c":
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.dialog != nil:
		return m.pressInDialog(key)
	}
	switch name {
	case "q":
		return tea.Quit
	case "?":
		m.dialog = helpDialog()
	}
	m.cursor = moved(m.cursor, name, m.listHeight(), len(m.sessions)-1)
	for _, each := range actions {
		if selected := m.selected(); each.key == name && selected != nil {
			return each.do(m, *selected)
		}
	}
	return nil
}

// moved returns where a key takes a position between 0 and last.
func moved(at int, key string, page, last int) int {
	switch key {
	case "j", "down":
		at++
	case "k", "up":
		at--
	case "space", "pgdown":
		at += page
	case "b", "pgup":
		at -= page
	case "g", "home":
		at = 0
	case "G", "end":
		at = last
	}
	return max(0, min(at, last))
}

func helpDialog() *dialog {
	d := &dialog{title: "Keys for the selected session"}
	for _, each := range actions {
		d.addText(fmt.Sprintf("%-6s %-8s %s", each.key, each.name, each.help))
	}
	d.addText(`
j k    move; space and b by a page, g and G to the ends
q      quit; the sessions and what runs in them go on

●         something is running in the session
conflict  the real tree, or its starting branch, has changed the same lines
overlap   another session has changed some of the same files
refused   its network has refused a host`)
	return d
}
