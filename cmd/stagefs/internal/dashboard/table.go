package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

// markerWidth is before the first column, and gap after each.
const markerWidth, gap = 3, 2

// span is harmless text in one of display's plain colours, or dim.
type span struct {
	text  string
	style display.Style
}

const dim display.Style = "2"

// comma parts the items of a cell that is a list.
var comma = span{", ", dim}

// shorten drops whole items from the end of a list that is too wide.
func shorten(spans []span, width int) []span {
	for at := len(spans) - 1; at > 0 && widthOf(spans) > width; at-- {
		if spans[at] == comma {
			spans = append(spans[:at+1], span{"…", dim})
		}
	}
	return spans
}

type column struct {
	heading string
	// On a narrow screen, the columns of the lowest rank are kept.
	rank int
	// A text is cut to least cells before a column is dropped, and never takes more than most. Numbers,
	// which have neither, are not cut, and stand at the right.
	least, most int
	cell        func(control.WatchedSession) []span
}

var columns = []column{
	{"SESSION", 0, 12, 32, func(s control.WatchedSession) []span { return []span{{s.Name, display.Bold}} }},
	{"BRANCH", 7, 10, 36, branchCell},
	{"CHANGES", 1, 0, 0, func(s control.WatchedSession) []span { return number(s, s.Changes) }},
	{"COMMITS", 5, 0, 0, func(s control.WatchedSession) []span { return number(s, s.Commits) }},
	{"LINES", 3, 0, 0, linesCell},
	{"ATTENTION", 2, 14, 40, attentionCell},
	{"RUNNING", 4, 7, 24, runningCell},
	{"PORTS", 9, 5, 17, portsCell},
	{"ACTIVE", 6, 0, 0, func(s control.WatchedSession) []span {
		if s.LatestStep == nil {
			return nil
		}
		return []span{{display.Age(s.LatestStep.Time), dim}}
	}},
	{"LAST STEP", 8, 16, 80, func(s control.WatchedSession) []span {
		if s.LatestStep == nil {
			return nil
		}
		return []span{{display.OneLine(s.LatestStep.Command), ""}}
	}},
}

func number(s control.WatchedSession, n int) []span {
	switch {
	case s.Counting:
		return []span{{"…", dim}}
	case n == 0:
		return []span{{"·", dim}}
	}
	return []span{{strconv.Itoa(n), ""}}
}

func branchCell(s control.WatchedSession) []span {
	switch {
	case s.Mode == control.Immediate:
		return []span{{"immediate", display.Yellow}}
	case s.Branch == "":
		return []span{{"live", dim}}
	}
	spans := []span{{control.Path(s.Branch).Display(), ""}}
	if s.Behind > 0 {
		spans = append(spans, span{fmt.Sprintf(" ↓%d", s.Behind), dim})
	}
	return spans
}

func linesCell(s control.WatchedSession) []span {
	added, removed, found := strings.Cut(display.LineCounts(s.SessionFacts), " ")
	if !found {
		return nil
	}
	return []span{{added, display.Green}, {" " + removed, display.Red}}
}

func attentionCell(s control.WatchedSession) (spans []span) {
	add := func(applies bool, text string, style display.Style) {
		if applies && spans != nil {
			spans = append(spans, comma)
		}
		if applies {
			spans = append(spans, span{text, style})
		}
	}
	add(s.Problem != "", "problem", display.Red)
	add(s.Conflicts > 0, display.Count(s.Conflicts, "conflict"), display.Red)
	add(len(s.Refusals) > 0, fmt.Sprintf("%d refused", len(s.Refusals)), display.Yellow)
	add(len(s.Overlaps) > 0, "overlap", display.Yellow)
	return spans
}

func runningCell(s control.WatchedSession) []span {
	if len(s.Running) == 0 {
		return nil
	}
	spans := []span{{display.OneLine(s.Running[0].Command), display.Green}}
	if len(s.Running) > 1 {
		spans = slices.Insert(spans, 0, span{fmt.Sprintf("%d: ", len(s.Running)), dim})
	}
	return spans
}

func portsCell(s control.WatchedSession) []span {
	var ports []string
	for _, port := range s.Ports {
		ports = append(ports, port.Address[strings.LastIndexByte(port.Address, ':')+1:])
	}
	return []span{{strings.Join(ports, " "), display.Cyan}}
}

func widthOf(spans []span) (width int) {
	for _, each := range spans {
		width += ansi.StringWidth(each.text)
	}
	return width
}

// layOut gives each column its width; 0 to one that is empty, or that there is no room for.
func layOut(sessions []control.WatchedSession, width int) []int {
	wanted, byRank := make([]int, len(columns)), make([]int, len(columns))
	for i, c := range columns {
		for _, session := range sessions {
			if filled := widthOf(c.cell(session)); filled > 0 {
				wanted[i] = max(wanted[i], len(c.heading), min(filled, cmp.Or(c.most, filled)))
			}
		}
		byRank[c.rank] = i
	}
	widths, room := make([]int, len(columns)), width-markerWidth+gap-1
	for _, i := range byRank {
		if least := min(wanted[i], cmp.Or(columns[i].least, wanted[i])); least > 0 && least+gap <= room {
			widths[i], room = least, room-least-gap
		}
	}
	// What is left goes round, so that one long name does not take it all.
	for before := -1; room != before; {
		before = room
		for _, i := range byRank {
			if room > 0 && widths[i] > 0 && widths[i] < wanted[i] {
				widths[i], room = widths[i]+1, room-1
			}
		}
	}
	return widths
}

// drawRow adds the cells to a row that has its marker.
func (m *model) drawRow(row screen.Strip, widths []int, cell func(column) []span) string {
	last := len(widths) - 1
	for last > 0 && widths[last] == 0 {
		last--
	}
	for i, c := range columns {
		if widths[i] == 0 {
			continue
		}
		spans, text := shorten(cell(c), widths[i]), screen.Strip{Background: row.Background}
		if isNumber := c.most == 0; isNumber {
			text.Add("", strings.Repeat(" ", max(0, widths[i]-widthOf(spans))))
		}
		for _, each := range spans {
			text.Add(m.colour(each.style), each.text)
		}
		// A wide character that is cut leaves a cell over.
		cut := ansi.Truncate(text.Text, widths[i], "…")
		row.Text += cut
		if row.Add("", strings.Repeat(" ", widths[i]-ansi.StringWidth(cut))); i < last {
			row.Add("", strings.Repeat(" ", gap))
		}
	}
	return row.Against(screen.Strip{}, m.width)
}

func (m *model) drawTable() []string {
	widths := layOut(m.sessions, m.width)
	rows := []string{m.drawRow(screen.Strip{Text: strings.Repeat(" ", markerWidth)}, widths, func(c column) []span { return []span{{c.heading, dim}} })}
	for i := m.top; i < min(len(m.sessions), m.top+m.listHeight()); i++ {
		session, row, marker := m.sessions[i], screen.Strip{}, "   "
		if i == m.cursor {
			row.Background = m.palette.Cursor
		}
		if len(session.Running) > 0 {
			marker = " ● "
		}
		row.Add(m.palette.Green, marker)
		rows = append(rows, m.drawRow(row, widths, func(c column) []span { return c.cell(session) }))
	}
	return rows
}
