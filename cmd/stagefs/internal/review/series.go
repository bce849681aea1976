package review

import (
	"context"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"stagefs/control"
)

// seriesKind is something that a session has a list of, each with a patch to read: its git commits,
// for one. The list takes the place of the tree.
type seriesKind interface {
	// name is for the header.
	name() string
	// list is called outside the loop, after each refresh. With no entries it gives the reason.
	list(ctx context.Context, options Options, status control.Status) (entries []entry, whyNone string, err error)
	// press gets the keys that only this kind can know. selected is nil in an empty list.
	press(m *model, key string, selected *entry) tea.Cmd
	// hints name those keys, for the footer.
	hints() []string
	verdictOf(m *model, e *entry) verdict
}

// entry is one row of a series.
type entry struct {
	// key keeps the cursor in place. An entry whose patch changes needs a new one.
	key        string
	tag, title string
	// warns marks the row, for something in notes that the owner must read.
	warns bool
	notes []note
	// remarks are shown beside the names of files.
	remarks map[control.Path]string
	// diff asks for the patch; nil if there is none.
	diff *control.DiffParams
}

// series is an open list.
type series struct {
	kind                      seriesKind
	entries                   []entry
	whyNone                   string
	cursor, top               int
	listed, outdated, listing bool
	// patch is that of the entry with the key patchKey. One is loaded at a time.
	patch    *patch
	patchKey string
	loading  bool
}

func (s *series) selected() *entry {
	if len(s.entries) == 0 {
		return nil
	}
	return &s.entries[s.cursor]
}

// move keeps the keys that come before the first list does.
func (s *series) move(by int) {
	s.cursor = max(0, s.cursor+by)
	if s.listed {
		s.cursor = max(0, min(s.cursor, len(s.entries)-1))
	}
}

func (s *series) setEntries(entries []entry) {
	if old := s.selected(); old != nil {
		if same := slices.IndexFunc(entries, func(e entry) bool { return e.key == old.key }); same >= 0 {
			s.cursor = same
		}
	}
	s.entries, s.listed = entries, true
	s.move(0)
}

// toggleSeries opens a kind of series, or goes back to the files if it is open.
func (m *model) toggleSeries(kind seriesKind) {
	switch {
	case m.checkpoint != "":
		m.notice = "C goes back to the changes first"
		return
	case m.series != nil && m.series.kind == kind:
		m.series = nil
	default:
		m.series = &series{kind: kind, whyNone: "Loading…", outdated: true}
	}
	m.pane, m.inPane = pane{}, false
}

func (m *model) listSeries() tea.Cmd {
	s, from := m.series, m.source
	if s == nil || !s.outdated || s.listing || !from.listed {
		return nil
	}
	s.outdated, s.listing = false, true
	options, status := m.Options, from.status
	options.Session = from.session
	return func() tea.Msg {
		entries, whyNone, err := s.kind.list(from.life, options, status)
		return m.forSource(from, func() tea.Cmd {
			if s.listing = false; err != nil {
				return m.fail(err)
			}
			s.whyNone = whyNone
			s.setEntries(entries)
			return nil
		})
	}
}

func (m *model) loadPatch() tea.Cmd {
	s, from := m.series, m.source
	if s == nil || s.loading {
		return nil
	}
	e := s.selected()
	if e == nil || e.diff == nil || e.key == s.patchKey {
		return nil
	}
	s.loading = true
	key, params := e.key, *e.diff
	return func() tea.Msg {
		diff, err := m.Client.Diff(from.life, params)
		var text []byte
		if err == nil {
			text, err = diff.Bytes()
		}
		parsed := parsePatch(string(text))
		if err != nil {
			parsed.preamble = []string{"The patch cannot be shown: " + err.Error()}
		}
		return m.forSource(from, func() tea.Cmd {
			s.patch, s.patchKey, s.loading = &parsed, key, false
			return nil
		})
	}
}

// layOutSeries is layOut while a series is open.
func (m *model) layOutSeries() {
	s := m.series
	s.top = scrolled(s.top, s.cursor, len(s.entries), m.bodyHeight())
	e := s.selected()
	if m.inPane = m.inPane && e != nil; e == nil {
		m.pane = pane{}
		return
	}
	var loaded *patch
	if e.key == s.patchKey {
		loaded = s.patch
	}
	m.pane.showEntry(e, loaded, m.paneWidth(), m.bodyHeight()-1)
}

// showEntry is show for an entry of a series. loaded is nil until its patch has come.
func (p *pane) showEntry(e *entry, loaded *patch, width, height int) {
	if p.height = height; p.entry == e && p.patch == loaded && p.width == width {
		p.scroll(0)
		return
	}
	if p.entry == nil || p.entry.key != e.key {
		p.top, p.current = 0, 0
	}
	if p.patch != loaded {
		p.lines = paintSections(loaded)
	}
	p.entry, p.patch, p.width, p.notes = e, loaded, width, slices.Clone(e.notes)
	if loaded != nil {
		if loaded.cut {
			p.notes = append(p.notes, note{warningRow, "This patch is too long to show whole; its end is left out."})
		}
		if text := strings.TrimRight(strings.Join(loaded.preamble, "\n"), "\n"); text != "" {
			p.notes = append(p.notes, note{textRow, text}, note{textRow, ""})
		}
	}
	p.wrap()
	p.scroll(0)
}

func (m *model) pressInSeries(name string) tea.Cmd {
	s := m.series
	switch {
	case name == "]":
		s.move(1)
	case name == "[":
		s.move(-1)
	case name == "/":
		if m.inPane = s.selected() != nil; m.inPane {
			m.searching = true
			m.setQuery("")
		}
	case m.inPane && m.pressInPane(name):
	case listSteps(name, m.bodyHeight()) != 0:
		s.move(listSteps(name, m.bodyHeight()))
	case name == "enter", name == "l", name == "right":
		m.inPane = true
	case name == "esc":
		m.toggleSeries(s.kind)
	default:
		return s.kind.press(m, name, s.selected())
	}
	return nil
}
