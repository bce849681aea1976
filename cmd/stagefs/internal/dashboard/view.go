package dashboard

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

const (
	leastWidth, leastHeight = 20, 5
	// panelHeight is for the selected session: a rule, and a line for each kind of fact.
	panelHeight = 8
	labelWidth  = 10
)

func (m *model) bodyHeight() int { return max(2, m.height-2) }

// panelRows is 0 on a screen that has room only for the list.
func (m *model) panelRows() int {
	if m.bodyHeight() < panelHeight+4 {
		return 0
	}
	return panelHeight
}

// listHeight is the number of sessions that fit, below the headings.
func (m *model) listHeight() int { return m.bodyHeight() - m.panelRows() - 1 }

// scroll keeps the cursor on a session, and on the screen.
func (m *model) scroll() {
	m.cursor = max(0, min(m.cursor, len(m.sessions)-1))
	m.top = max(0, m.cursor-m.listHeight()+1, min(m.top, m.cursor, len(m.sessions)-m.listHeight()))
}

// colour gives the palette's form of one of display's plain colours.
func (m *model) colour(style display.Style) display.Style {
	switch style {
	case display.Red:
		return m.palette.Red
	case display.Green:
		return m.palette.Green
	case display.Yellow:
		return m.palette.Yellow
	case display.Cyan:
		return m.palette.Accent
	case dim:
		return m.palette.Dim
	}
	return style
}

// View implements tea.Model.
func (m *model) View() tea.View {
	view := tea.NewView(screen.Fit("Too small", m.width))
	if view.AltScreen = true; m.width >= leastWidth && m.height >= leastHeight {
		view.Content = strings.Join(slices.Concat([]string{m.header()}, m.body(), []string{m.footer()}), "\n")
	}
	return view
}

func (m *model) body() []string {
	rows := make([]string, m.bodyHeight())
	switch {
	case m.dialog != nil:
		copy(rows, m.drawDialog())
	case len(m.sessions) > 0:
		table := m.drawTable()
		if copy(rows, table); m.panelRows() > 0 {
			below := min(len(table)+1, len(rows)-m.panelRows())
			copy(rows[below:], m.drawPanel(*m.selected(), len(rows)-below))
		}
	case m.listed:
		example := m.Reader("").Command("stagefs start my-task -- claude")
		for i, text := range []string{"No sessions yet. Start one in another terminal:", m.palette.Accent.Apply(display.Harmless(example))} {
			rows[len(rows)/2-1+i] = screen.Fit(strings.Repeat(" ", max(0, m.width-ansi.StringWidth(text))/2)+text, m.width)
		}
	}
	return rows
}

// facts begins with what the session is.
func (m *model) facts(session control.WatchedSession) []display.Fact {
	kind := display.Fact{Label: "live", Text: "shows your checkout, and commits to it"}
	if session.Mode == control.Immediate {
		kind = display.Fact{Label: "immediate", Text: "writes go straight to the real tree", Style: display.Yellow}
	} else if session.Branch != "" {
		standing := ", up to date with "
		if session.Behind > 0 {
			standing = ", " + display.Count(session.Behind, "commit") + " behind "
		}
		kind = display.Fact{Label: "branch", Text: control.Path(session.Branch).Display() + standing + control.Path(session.From).Display()}
	}
	return append([]display.Fact{kind}, display.Facts(session.SessionFacts, session.From)...)
}

// drawPanel gives each fact a row, and more as far as the height allows.
func (m *model) drawPanel(session control.WatchedSession, height int) []string {
	p, position := m.palette, ""
	if len(m.sessions) > m.listHeight() {
		position = fmt.Sprintf(" %d of %d ─", m.cursor+1, len(m.sessions))
	}
	title := " " + ansi.Truncate(session.Name, m.width-ansi.StringWidth(position)-4, "…") + " "
	rule := strings.Repeat("─", max(0, m.width-1-ansi.StringWidth(title+position)))
	rows := []string{p.Dim.Apply("─") + p.Accent.With(display.Bold).Apply(title) + p.Dim.Apply(rule+position)}
	facts, width := m.facts(session), m.width-labelWidth-3
	for i, fact := range facts {
		wrapped, spare := screen.Wrap(fact.Text, width), height-len(rows)-(len(facts)-i)
		if kept := max(1, 1+min(spare, 2)); len(wrapped) > kept {
			wrapped = append(wrapped[:kept-1], strings.Join(wrapped[kept-1:], " "))
		}
		label := fact.Label
		for _, text := range wrapped {
			rows = append(rows, " "+p.Dim.Apply(screen.Fit(label, labelWidth))+" "+m.colour(fact.Style).Apply(screen.Fit(text, width)))
			label = ""
		}
	}
	return rows
}

func (m *model) header() string {
	p := m.palette
	left, right := screen.Strip{Background: p.Bar}, screen.Strip{Background: p.Bar}
	left.Add(p.Accent.With(display.Bold), " "+ansi.Truncate(control.Path(filepath.Base(m.Workspace)).Display(), m.width/4, "…"))
	if m.listed {
		left.Add("", "  "+display.Count(len(m.sessions), "session"))
	}
	running, conflicting := 0, 0
	for _, session := range m.sessions {
		running, conflicting = running+min(1, len(session.Running)), conflicting+min(1, session.Conflicts)
	}
	if running > 0 {
		left.Add(p.Green, fmt.Sprintf("  %d running", running))
	}
	if conflicting > 0 {
		left.Add(p.Red, fmt.Sprintf("  %d with conflicts", conflicting))
	}
	if m.dialog == nil {
		right.AddHints(p, m.width/2, "? keys", "q quit")
	}
	return left.Against(right, m.width)
}

func (m *model) footer() string {
	p := m.palette
	bar := screen.Strip{Background: p.Bar}
	switch {
	case m.call != nil:
		bar.Add(p.Yellow, " "+m.call.doing+"… ")
		bar.AddHints(p, m.width, "esc cancel")
	case m.dialog != nil:
		bar.AddHints(p, m.width, m.dialog.hints()...)
	case m.notice != "":
		bar.Add(p.Yellow, " "+m.notice)
	case len(m.sessions) > 0:
		for _, each := range actions {
			bar.AddHints(p, m.width, each.key+" "+each.name)
		}
	}
	return bar.Against(screen.Strip{}, m.width)
}
