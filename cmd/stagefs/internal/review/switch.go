package review

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (m *model) chooseSession() tea.Cmd {
	s := m.source
	return func() tea.Msg {
		list, err := m.Client.ListSessions(s.life, control.ListSessionsParams{Brief: true})
		return m.forSource(s, func() tea.Cmd {
			if err != nil {
				return m.fail(err)
			}
			d := &dialog{title: "Switch to a session", pick: func(i int) tea.Cmd {
				if list.Sessions[i].Name != m.session {
					m.open(list.Sessions[i].Name, "")
				}
				return nil
			}}
			for i, session := range list.Sessions {
				if d.lines = append(d.lines, session.Name); session.Runs > 0 {
					d.lines[i] += "  (" + display.Count(session.Runs, "live run") + ")"
				}
				if session.Name == m.session {
					d.at = i
				}
			}
			m.offer(d, "There is no session yet")
			return nil
		})
	}
}

// chooseCheckpoint starts a comparison, or ends the one that is shown.
func (m *model) chooseCheckpoint() tea.Cmd {
	s := m.source
	if s.checkpoint != "" {
		m.open(s.session, "")
		return nil
	}
	return func() tea.Msg {
		history, err := m.Client.Log(s.life, control.SessionParams{Session: s.session})
		return m.forSource(s, func() tea.Cmd {
			if err != nil {
				return m.fail(err)
			}
			var ids []string
			d := &dialog{title: "Show what has changed since a checkpoint", pick: func(i int) tea.Cmd {
				m.open(s.session, ids[i])
				return nil
			}}
			for _, entry := range history.Entries {
				if entry.Kind != "checkpoint" {
					continue
				}
				label := strings.Join(strings.Fields(entry.Label), " ")
				if label != "" {
					label = "before " + label
				} else if entry.After != "" {
					label = "after " + strings.Join(strings.Fields(entry.After), " ")
				}
				// Nothing has changed since the end of the last run, as a rule, so the cursor starts below that.
				if len(ids) == 1 && history.Entries[0].After != "" && history.Entries[0].Label == "" {
					d.at = 1
				}
				ids = append(ids, strconv.FormatUint(entry.ID, 10))
				d.lines = append(d.lines, fmt.Sprintf("%3d  %s  %s", entry.ID, entry.Time.Local().Format(time.DateTime), cmp.Or(entry.Name, label)))
			}
			m.offer(d, "This session has no checkpoints")
			return nil
		})
	}
}

func (m *model) offer(d *dialog, ifEmpty string) {
	if len(d.lines) == 0 {
		m.notice = ifEmpty
	} else if !m.applying {
		m.dialog = d
	}
}
