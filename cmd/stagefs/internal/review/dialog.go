package review

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
	"stagefs/control/hint"
)

// dialog covers the screen with a text to read, a question to confirm, or lines to pick one of.
type dialog struct {
	title   string
	lines   []string
	confirm func() tea.Cmd
	pick    func(line int) tea.Cmd
	// verb says what picking does, unless that is to choose.
	verb string
	// submit, if set, is given the text that has been typed.
	submit func(text string) tea.Cmd
	text   string
	// aboutMarks closes it when a mark is taken back, and aboutGit when anything that would land changes.
	aboutMarks, aboutGit bool
	// at is the picked line, or else the first row shown.
	at int
}

func errorDialog(err error, reader hint.Reader) *dialog {
	d := &dialog{title: "That did not work", lines: []string{err.Error()}}
	if failure, ok := errors.AsType[*control.Error](err); ok {
		for _, failed := range failure.FailedPaths {
			d.lines = append(d.lines, fmt.Sprintf("  %s: %s", failed.Path.Display(), failed.Reason))
		}
		d.lines = append(d.lines, "", reader.Complete(failure.Remedy), "", strings.TrimSpace(failure.Output))
	}
	return d
}

func (d *dialog) hints() []string {
	switch {
	case d.submit != nil:
		return []string{"enter commit", "esc cancel"}
	case d.confirm != nil:
		return []string{"y yes", "n no", "j/k scroll"}
	case d.pick != nil:
		return []string{"enter " + cmp.Or(d.verb, "choose"), "esc cancel", "j/k move"}
	default:
		return []string{"esc close", "j/k scroll"}
	}
}

func (m *model) pressInDialog(name string) tea.Cmd {
	d := m.dialog
	switch name {
	case "j", "down":
		d.at++
	case "k", "up":
		d.at--
	case "space", "pgdown":
		d.at += m.bodyHeight() - 2
	case "b", "pgup":
		d.at -= m.bodyHeight() - 2
	case "n", "q", "esc", "?":
		m.dialog = nil
	case "y", "enter":
		if m.dialog = nil; d.confirm != nil {
			return d.confirm()
		} else if d.pick != nil {
			return d.pick(d.at)
		}
	}
	last := len(d.lines) - 1
	if d.pick == nil {
		last = len(d.rows(m.width, d.at+m.height)) - (m.bodyHeight() - 2)
	}
	d.at = max(0, min(d.at, last))
	return nil
}

// rows wraps lines until it has enough.
func (d *dialog) rows(width, enough int) (rows []string) {
	for _, line := range d.lines {
		if rows = append(rows, screen.Wrap(line, width-2)...); len(rows) >= enough {
			break
		}
	}
	return rows
}

func (d *dialog) draw(t theme, width, height int) []string {
	drawn, room := []string{screen.Fit(" "+display.Bold.Apply(display.Harmless(d.title)), width), ""}, height-2
	if d.pick == nil {
		rows := d.rows(width, d.at+room+1)
		for _, row := range rows[min(d.at, len(rows)):] {
			drawn = append(drawn, " "+row)
		}
		if len(drawn) > height {
			drawn[height-1] = t.Dim.Apply(" …")
		}
		return drawn
	}
	for i := max(0, d.at-room+1); i < len(d.lines) && len(drawn) < height; i++ {
		row := screen.Fit(" "+display.Harmless(d.lines[i]), width)
		if i == d.at {
			row = t.Cursor.Apply(row)
		}
		drawn = append(drawn, row)
	}
	return drawn
}
