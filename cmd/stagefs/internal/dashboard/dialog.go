package dashboard

import (
	"errors"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
	"stagefs/control/hint"
)

// dialog covers the screen with a text to read, a question to confirm, or lines to pick one of.
type dialog struct {
	title string
	lines []line
	// confirm is given the text that has been typed, if the dialog asks for one.
	confirm     func(text string) tea.Cmd
	asksForText bool
	text        string
	pick        func(line int) tea.Cmd
	// at is the picked line, or else the first row shown.
	at int

	// wrapped has the lines as rows, for wrappedTo cells.
	wrapped   []line
	wrappedTo int
}

// line is untrusted text. Its style is one of display's plain colours.
type line struct {
	text  string
	style display.Style
	// isCode has it broken at any character, and not between words.
	isCode bool
}

func (d *dialog) addText(text string) {
	for each := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		d.lines = append(d.lines, line{text: each})
	}
}

func textDialog(title, text string) *dialog {
	d := &dialog{title: title}
	d.addText(text)
	return d
}

func question(title, text string, yes func() tea.Cmd) *dialog {
	d := textDialog(title, text)
	d.confirm = func(string) tea.Cmd { return yes() }
	return d
}

func errorDialog(err error, reader hint.Reader) *dialog {
	d := textDialog("That did not work", err.Error())
	if failure, ok := errors.AsType[*control.Error](err); ok {
		for _, failed := range failure.FailedPaths {
			d.addText(fmt.Sprintf("  %s: %s", failed.Path.Display(), failed.Reason))
		}
		d.addText("\n" + reader.Complete(failure.Remedy) + "\n\n" + failure.Output)
	}
	return d
}

func (d *dialog) hints() []string {
	switch {
	case d.asksForText:
		return []string{"enter commit", "esc cancel", "↑↓ scroll"}
	case d.confirm != nil:
		return []string{"y yes", "n no", "j/k scroll"}
	case d.pick != nil:
		return []string{"enter choose", "esc cancel", "j/k move"}
	}
	return []string{"esc close", "j/k scroll", "space page"}
}

func (m *model) pressInDialog(key tea.KeyPressMsg) tea.Cmd {
	d, name := m.dialog, key.String()
	switch runes := []rune(d.text); {
	case d.asksForText && key.Text != "":
		d.text += key.Text
	case d.asksForText && name == "backspace":
		d.text = string(runes[:max(0, len(runes)-1)])
	case name == "esc", name == "q", name == "n":
		m.dialog = nil
	// Enter is no yes: it may have been meant for the screen before.
	case name == "y" && d.confirm != nil, name == "enter" && strings.TrimSpace(d.text) != "":
		m.dialog = nil
		return d.confirm(d.text)
	case name == "enter" && d.pick != nil:
		m.dialog = nil
		return d.pick(d.at)
	case name == "enter" && d.confirm == nil:
		m.dialog = nil
	default:
		room := d.room(m.bodyHeight())
		last := len(d.rows(m.width)) - room
		if d.pick != nil {
			last = len(d.lines) - 1
		}
		d.at = moved(d.at, name, room, last)
	}
	return nil
}

// room is the number of rows for the lines, below the title and the text that is being typed.
func (d *dialog) room(height int) int {
	if d.asksForText {
		return max(1, height-4)
	}
	return max(1, height-2)
}

func (d *dialog) rows(width int) []line {
	if d.wrappedTo == width {
		return d.wrapped
	}
	d.wrapped, d.wrappedTo = nil, width
	for _, each := range d.lines {
		var rows []string
		switch plain := strings.ReplaceAll(display.Harmless(each.text), "\t", "    "); {
		case d.pick != nil:
			rows = []string{plain}
		case each.isCode:
			rows = strings.Split(ansi.Hardwrap(plain, width-2, true), "\n")
		default:
			rows = screen.Wrap(each.text, width-2)
		}
		for _, row := range rows {
			d.wrapped = append(d.wrapped, line{text: row, style: each.style})
		}
	}
	return d.wrapped
}

func (m *model) drawDialog() []string {
	d, room := m.dialog, m.dialog.room(m.bodyHeight())
	rows := d.rows(m.width)
	first := max(0, min(d.at, len(rows)-room))
	if d.pick != nil {
		first = max(0, d.at-room+1)
	}
	end, position := min(len(rows), first+room), ""
	if len(rows) > room {
		position = m.palette.Dim.Apply(fmt.Sprintf(" %d-%d of %d ", first+1, end, len(rows)))
	}
	drawn := []string{screen.Spread(" "+display.Bold.Apply(display.Harmless(d.title)), position, m.width), ""}
	if d.asksForText {
		const label = " Message: "
		typed := strings.NewReplacer("\n", "⏎", "\t", " ").Replace(display.Harmless(d.text))
		if excess := ansi.StringWidth(label+typed) + 2 - m.width; excess > 0 {
			typed = ansi.TruncateLeft(typed, excess+1, "…")
		}
		drawn = append(drawn, m.palette.Accent.Apply(label)+typed+screen.Reverse.Apply(" "), "")
	}
	for i, row := range rows[first:end] {
		style := m.colour(row.style)
		if d.pick != nil && first+i == d.at {
			style = m.palette.Cursor
		}
		drawn = append(drawn, style.Apply(screen.Fit(" "+row.text, m.width)))
	}
	return drawn
}
