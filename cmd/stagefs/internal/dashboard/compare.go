package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// Past these, a comparison only lists its files. A pager is the place for more.
const mostComparedLines, mostComparedFiles, longestComparedLine = 20_000, 1000, 2000

func (m *model) chooseToCompare(session control.WatchedSession) tea.Cmd {
	shared := map[string]int{}
	for _, overlap := range session.Overlaps {
		shared[overlap.Session] = overlap.Count
	}
	others := slices.DeleteFunc(slices.Clone(m.sessions), func(other control.WatchedSession) bool { return other.Name == session.Name })
	if len(others) == 0 {
		m.notice = "There is no other session to compare with"
		return nil
	}
	slices.SortStableFunc(others, func(a, b control.WatchedSession) int { return shared[b.Name] - shared[a.Name] })
	d := &dialog{title: "Compare " + session.Name + " with", pick: func(i int) tea.Cmd { return m.compare(session.Name, others[i].Name) }}
	for _, other := range others {
		if n := shared[other.Name]; n > 0 {
			d.addText(fmt.Sprintf("%s  (both changed %s)", other.Name, display.Count(n, "path")))
		} else {
			d.addText(other.Name)
		}
	}
	m.dialog = d
	return nil
}

func (m *model) compare(from, to string) tea.Cmd {
	command := m.Reader(from).Complete(fmt.Sprintf("`stagefs compare %q %q`", from, to))
	return perform(m, from, "Comparing", func(ctx context.Context) (*dialog, error) {
		d := &dialog{title: fmt.Sprintf("From %s (-) to %s (+)", from, to)}
		params := control.CompareParams{From: from, To: to, Stat: true}
		stat, err := m.Client.Compare(ctx, params)
		if err != nil {
			return nil, err
		}
		lines := 0
		for _, file := range stat.Files {
			if file.Binary {
				d.addText(file.Path.Display() + "  binary")
				continue
			}
			d.addText(fmt.Sprintf("%s  +%d -%d", file.Path.Display(), file.LinesAdded, file.LinesRemoved))
			if params.Paths, lines = append(params.Paths, file.Path), lines+file.LinesAdded+file.LinesRemoved; file.OldPath != "" {
				params.Paths = append(params.Paths, file.OldPath)
			}
		}
		switch {
		case len(stat.Files) == 0:
			d.addText("The two have the same files.")
		case lines > mostComparedLines || len(params.Paths) > mostComparedFiles:
			d.lines = slices.Insert(d.lines, 0, line{text: "The patch is too long for this screen; " + command + " shows it."}, line{})
		case len(params.Paths) > 0:
			params.Stat = false
			diff, err := m.Client.Compare(ctx, params)
			if err != nil {
				return nil, err
			}
			patch, err := diff.Bytes()
			d.addPatch(string(patch))
			return d, err
		}
		return d, nil
	}, func(d *dialog) { m.dialog = d })
}

func (d *dialog) addPatch(patch string) {
	inHunk := false
	for text := range strings.Lines(patch) {
		row := line{text: strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r"), isCode: true}
		if len(row.text) > longestComparedLine {
			row.text = fmt.Sprintf("%.*s…", longestComparedLine, row.text)
		}
		switch {
		case strings.HasPrefix(text, "diff "):
			d.lines, row.style, inHunk = append(d.lines, line{}), display.Bold, false
		case text[0] == '@':
			row.style, inHunk = display.Cyan, true
		case !inHunk && slices.ContainsFunc([]string{"index ", "--- ", "+++ "}, func(start string) bool { return strings.HasPrefix(text, start) }):
			continue // the line above has the names
		case text[0] == '+':
			row.style = display.Green
		case text[0] == '-':
			row.style = display.Red
		}
		d.lines = append(d.lines, row)
	}
}
