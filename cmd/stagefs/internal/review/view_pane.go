package review

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

func (m *model) drawPane(width int) []string {
	t, r := m.theme, m.tree.selected()
	if r.change == nil {
		return m.drawSummary(r)
	}
	var title, amount screen.Strip
	m.addAmount(&amount, r)
	m.addPosition(&amount)
	_, style := m.letter(r.change)
	title.Add(style, " "+string(m.kindOf(r.change))+" ")
	title.Add(display.Bold, keepEnd(display.Name(*r.change), width-ansi.StringWidth(title.Text+amount.Text)))
	drawn := []string{title.Against(amount, width)}
	if err := m.files[r.change.Path].err; err != nil {
		for _, text := range screen.Wrap(err.Error(), width-2) {
			drawn = append(drawn, " "+t.Red.Apply(text))
		}
	}
	return append(drawn, m.drawRows(width)...)
}

// addPosition says how far down a long diff the pane is.
func (m *model) addPosition(s *screen.Strip) {
	if p := &m.pane; len(p.rows) > p.height {
		s.Add(m.theme.Dim, fmt.Sprintf("  %d%%", 100*(p.top+len(p.visible()))/len(p.rows)))
	}
	s.Add("", " ")
}

func (m *model) drawRows(width int) (drawn []string) {
	t, p := m.theme, &m.pane
	for i, row := range p.visible() {
		bar := " "
		if m.inPane && row.piece == p.current && row.kind >= headingRow {
			bar = t.Accent.Apply("▌")
		}
		switch row.kind {
		case warningRow:
			drawn = append(drawn, bar+t.Red.With(display.Bold).Apply(row.text))
		case factRow:
			drawn = append(drawn, bar+t.Yellow.Apply(row.text))
		case textRow:
			drawn = append(drawn, bar+row.text)
		case headingRow:
			drawn = append(drawn, bar+m.drawHeading(row.piece, width-1))
		case noNewlineRow:
			drawn = append(drawn, bar+strings.Repeat(" ", p.digits+1)+t.Dim.Apply(display.NoNewline))
		case balloonLabelRow, balloonTextRow:
			drawn = append(drawn, bar+m.drawBalloon(row))
		case codeRow:
			drawn = append(drawn, bar+m.drawCode(row, p.matchesAt(p.top+i), width-1))
		}
	}
	return drawn
}

func (m *model) drawSummary(r row) []string {
	name := "All changes"
	if r.path != "" {
		name = control.Path(r.path).Display() + "/"
	}
	kinds, onlyByName := map[control.ChangeKind]int{}, 0
	for i := range r.covers {
		if kinds[r.covers[i].Kind]++; !r.takes(&r.covers[i]) {
			onlyByName++
		}
	}
	drawn := []string{" " + display.Bold.Apply(name), ""}
	for _, kind := range []control.ChangeKind{control.Modified, control.Added, control.Deleted, control.Renamed, control.TypeChange} {
		if kinds[kind] > 0 {
			drawn = append(drawn, fmt.Sprintf(" %6d %s", kinds[kind], kind))
		}
	}
	if m.checkpoint == "" {
		drawn = append(drawn, "", m.theme.Dim.Apply(" a, d and s here mark everything below."))
	}
	if onlyByName > 0 {
		drawn = append(drawn, m.theme.Dim.Apply(fmt.Sprintf(" a leaves out %d ignored or guarded.", onlyByName)))
	}
	return drawn
}

func (m *model) drawHeading(index, width int) string {
	t, p := m.theme, &m.pane
	style := t.Dim
	if m.inPane && index == p.current {
		style = t.Accent
	}
	if p.patch != nil {
		return m.drawSectionHeading(index, width, style)
	}
	label := fmt.Sprintf("── %d of %d ", index+1, len(p.pieces))
	if p.pieces[index].IsMode() {
		label += "── " + pieces.ModeChange(p.file) + " "
	}
	text := style.Apply(label)
	if set := m.marks.current(p.file).ofPiece(p.pieces[index]); set != undecided {
		symbol, colour := t.symbol(set)
		text += colour.With(display.Bold).Apply(symbol + " " + cmp.Or(verdictNames[set], "in part") + " ")
	}
	text += style.Apply(ansi.Truncate(madeBy(p.file, p.pieces[index]), max(0, width-ansi.StringWidth(text)), "…"))
	return text + style.Apply(strings.Repeat("─", max(0, width-ansi.StringWidth(text))))
}

func (m *model) drawCode(row paneRow, found bool, width int) string {
	t, line := m.theme, row.line
	look, signStyle := lineStyle{}, t.Dim
	switch line.Sign {
	case '+':
		look, signStyle = t.added, t.Green
	case '-':
		look, signStyle = t.removed, t.Red
	}
	number, sign, numberStyle := "", "↪", t.Dim
	if row.start == 0 {
		number, sign = strconv.Itoa(line.Number), string(line.Sign)
	}
	if found {
		numberStyle = t.Yellow.With(screen.Reverse)
	}
	if m.pane.isDraftOn(line) {
		numberStyle = t.Accent.With(screen.Reverse)
	}
	s := screen.Strip{Background: look.line}
	s.Add(numberStyle, fmt.Sprintf("%*s", m.pane.digits, number))
	s.Add(signStyle, " "+sign+" ")
	run, runStyle := "", display.Style("")
	for at, column := row.start, 0; at < row.end; {
		g, style := glyphAt(line.Text[at:], column), display.Style("")
		if !look.plain {
			style = t.syntax[line.classes[at]]
		}
		if line.changed != nil && line.changed[at] {
			style = style.With(look.word)
		}
		if g.escaped {
			style = t.Yellow.With(screen.Reverse)
		}
		if style != runStyle {
			s.Add(runStyle, run)
			run, runStyle = "", style
		}
		run, at, column = run+g.shown, at+g.size, column+g.width
	}
	s.Add(runStyle, run)
	return s.Against(screen.Strip{}, width)
}
