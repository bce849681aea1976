package review

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
)

// oneLine makes a title harmless, and keeps it to its row.
func oneLine(text string) string { return strings.Join(strings.Fields(display.Harmless(text)), " ") }

func (m *model) drawSeries(width int) (drawn []string) {
	t, s := m.theme, m.series
	for i := s.top; i < min(len(s.entries), s.top+m.bodyHeight()); i++ {
		e, background := &s.entries[i], m.rowBackground(i == s.cursor)
		left, right := screen.Strip{Background: background}, screen.Strip{Background: background}
		symbol, style := t.symbol(s.kind.verdictOf(m, e))
		left.Add(style, symbol+" ")
		titleStyle := display.Bold
		if e.tag != "" {
			titleStyle = ""
			left.Add(t.Yellow, oneLine(e.tag)+" ")
		}
		if e.warns {
			right.Add(t.Yellow.With(display.Bold), " *")
		}
		right.Add("", " ")
		left.Add(titleStyle, ansi.Truncate(oneLine(e.title), max(0, width-ansi.StringWidth(left.Text+right.Text)), "…"))
		drawn = append(drawn, left.Against(right, width))
	}
	return drawn
}

func (m *model) drawEntry(width int) []string {
	var title, amount screen.Strip
	m.addPosition(&amount)
	title.Add(display.Bold, " "+oneLine(m.series.selected().title))
	return append([]string{title.Against(amount, width)}, m.drawRows(width)...)
}

// drawSectionHeading names the file of a hunk in an entry's patch.
func (m *model) drawSectionHeading(index, width int, style display.Style) string {
	t, s := m.theme, m.pane.patch.sections[index]
	text := style.Apply("── ") + display.Bold.Apply(keepEnd(s.path.Display(), width-4)) + " "
	if remark := m.pane.entry.remarks[s.path]; remark != "" {
		text += style.Apply("── ") + t.Yellow.With(display.Bold).Apply("* "+remark) + " "
	}
	if len(s.facts) > 0 {
		text += style.Apply("── ") + t.Dim.Apply(oneLine(strings.Join(s.facts, ", "))) + " "
	}
	return text + style.Apply(strings.Repeat("─", max(0, width-ansi.StringWidth(text))))
}
