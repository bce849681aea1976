package review

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

const (
	// Below roomyWidth the diff takes the whole screen while it has the keys; below splitWidth, so
	// does the tree.
	roomyWidth, splitWidth = 110, 70
	leastWidth             = 20
	leastHeight            = 5
)

// widths returns those of the tree and the pane. One may be 0.
func (m *model) widths() (left, right int) {
	switch {
	case m.inPane && m.width < roomyWidth:
		return 0, m.width
	case m.width < splitWidth:
		return m.width, 0
	}
	left = min(max(30, m.width*3/10), 52)
	return left, m.width - left - 1
}

func (m *model) bodyHeight() int { return max(2, m.height-2) }

// layOut makes the tree and the pane agree with the cursor and the screen.
func (m *model) layOut() {
	if m.series != nil {
		m.layOutSeries()
		return
	}
	m.tree.scroll(m.bodyHeight())
	change := m.tree.selected().change
	m.inPane = m.inPane && change != nil
	if change == nil || m.files[change.Path].file == nil {
		m.pane = pane{query: m.pane.query}
		return
	}
	m.pane.show(*change, m.files[change.Path].file, m.balloonsOf(change.Path), m.paneWidth(), m.bodyHeight()-1)
	if m.draft != nil {
		m.pane.revealDraft()
	}
}

// paneWidth is what the pane has, or would have if it were shown.
func (m *model) paneWidth() int {
	_, width := m.widths()
	return max(leastWidth, cmp.Or(width, m.width))
}

// View implements tea.Model.
func (m *model) View() tea.View {
	view := tea.NewView("")
	view.AltScreen = true
	if m.width < leastWidth || m.height < leastHeight {
		view.Content = screen.Fit("Too small", m.width)
		return view
	}
	rows := append([]string{m.header()}, m.body()...)
	view.Content = strings.Join(append(rows, m.footer()), "\n")
	return view
}

func (m *model) body() []string {
	rows := make([]string, m.bodyHeight())
	count, drawList, drawDiff := len(m.tree.rows), m.drawTree, m.drawPane
	if m.series != nil {
		count, drawList, drawDiff = len(m.series.entries), m.drawSeries, m.drawEntry
	}
	switch {
	case m.dialog != nil:
		copy(rows, m.dialog.draw(m.theme, m.width, len(rows)))
	case count == 0:
		message := m.emptiness()
		rows[(len(rows)-1)/2] = screen.Fit(strings.Repeat(" ", max(0, m.width-ansi.StringWidth(message))/2)+m.theme.Dim.Apply(message), m.width)
	default:
		left, right := m.widths()
		list, diff, border := make([]string, len(rows)), make([]string, len(rows)), ""
		if left > 0 {
			copy(list, drawList(left))
		}
		if right > 0 {
			copy(diff, drawDiff(right))
		}
		if left > 0 && right > 0 {
			border = m.theme.Dim.Apply("│")
		}
		for i := range rows {
			rows[i] = screen.Fit(list[i], left) + border + screen.Fit(diff[i], right)
		}
	}
	return rows
}

func (m *model) emptiness() string {
	switch {
	case m.series != nil:
		return m.series.whyNone
	case !m.listed:
		return "Loading…"
	case len(m.tree.all) > 0:
		return "No changed path matches. Esc shows them all."
	case m.checkpoint != "":
		return "Nothing has changed since that checkpoint."
	case m.status.Mode == control.Immediate:
		return "This session is in immediate mode, and stages nothing."
	case m.status.GitPending:
		return "No changed files. L shows the git state, and c lands it."
	default:
		return "No changes. New ones show here as they are made."
	}
}

func (m *model) header() string {
	t := m.theme
	left, right := screen.Strip{Background: t.Bar}, screen.Strip{Background: t.Bar}
	left.Add(t.Accent.With(display.Bold), " "+m.session)
	left.Add("", "  "+display.Count(len(m.tree.all), "change"))
	if m.checkpoint != "" {
		left.Add(t.Yellow, " since checkpoint "+m.checkpoint)
	}
	conflicts, autoruns := 0, 0
	for _, change := range m.tree.all {
		if change.Conflict {
			conflicts++
		}
		if change.Autorun != "" {
			autoruns++
		}
	}
	if conflicts > 0 {
		left.Add(t.Red.With(display.Bold), "  "+display.Count(conflicts, "conflict"))
	}
	m.addGitState(&left)
	if autoruns == 1 {
		left.Add(t.Yellow.With(display.Bold), "  1 runs by itself")
	} else if autoruns > 1 {
		left.Add(t.Yellow.With(display.Bold), fmt.Sprintf("  %d run by themselves", autoruns))
	}
	if len(m.comments) > 0 {
		left.Add("", "  "+display.Count(len(m.comments), "comment"))
	}
	if m.series != nil {
		left.Add(t.Accent, "  ▸ "+m.series.kind.name())
	}
	if m.tree.filter != "" {
		left.Add(t.Yellow, "  /"+display.Harmless(m.tree.filter))
	}
	for _, v := range []verdict{outdated, accepted, discarded} {
		if n := m.marks.count(v); n > 0 {
			symbol, style := t.symbol(v)
			right.Add(style, fmt.Sprintf(" %s %d %s ", symbol, n, verdictNames[v]))
		}
	}
	return left.Against(right, m.width)
}

var verdictNames = map[verdict]string{accepted: "accepted", discarded: "to discard", outdated: "changed"}

func (m *model) footer() string {
	t := m.theme
	left, right := screen.Strip{Background: t.Bar}, screen.Strip{Background: t.Bar}
	hints := func(s *screen.Strip, pairs ...string) {
		s.AddHints(t.Palette, m.width-ansi.StringWidth(right.Text), pairs...)
	}
	switch {
	case m.applying:
		left.Add(t.Yellow, " Applying…")
	case m.dialog != nil:
		hints(&left, m.dialog.hints()...)
	case m.draft != nil:
		hints(&left, "enter save the comment", "↑↓ choose a line", "ctrl+j new line", "esc cancel")
	case m.searching:
		left.Add("", " /"+display.Harmless(m.query()))
		left.Add(screen.Reverse, " ")
	case m.notice != "":
		left.Add(t.Yellow, " "+strings.ReplaceAll(display.Harmless(m.notice), "\n", " "))
	default:
		switch hints(&right, "? keys"); {
		case m.series != nil:
			hints(&left, append(m.series.kind.hints(), "tab list/patch", "/ search", "q quit")...)
		case m.checkpoint != "":
			hints(&left, "C back to the changes", "tab tree/diff", "/ search", "q quit")
		case m.inPane:
			hints(&left, "a accept hunk", "d discard", "s skip", "x split", "m comment", "c apply", "tab files", "e edit", "/ search", "q quit")
		default:
			hints(&left, "a accept", "d discard", "s skip", "enter hunks", "c apply")
			if m.status.GitPending {
				hints(&left, "L commits")
			}
			hints(&left, "m comment", "q quit", "e edit", "/ search")
		}
	}
	return left.Against(right, m.width)
}
