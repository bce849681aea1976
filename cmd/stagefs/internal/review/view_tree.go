package review

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/control"
)

func (m *model) drawTree(width int) (drawn []string) {
	t := m.theme
	for i := m.tree.top; i < min(len(m.tree.rows), m.tree.top+m.bodyHeight()); i++ {
		r, background := m.tree.rows[i], m.rowBackground(i == m.tree.cursor)
		left, right := screen.Strip{Background: background}, screen.Strip{Background: background}
		symbol, style := t.symbol(m.verdictsOf(r))
		left.Add(style, symbol+" "+strings.Repeat("  ", min(r.depth, width/8)))

		name, nameStyle := control.Path(r.label).Display(), display.Style("")
		switch {
		case i == 0:
			name, nameStyle = "All changes", display.Bold
		case r.change != nil:
			letter, style := m.letter(r.change)
			left.Add(style.With(display.Bold), letter+" ")
			if r.change.Ignored {
				nameStyle = t.Dim
			}
		case m.tree.closed[r.path]:
			left.Add(t.Dim, "▸ ")
		default:
			left.Add(t.Dim, "▾ ")
		}
		if i > 0 && (r.hasChildren() || r.change.Directory) {
			name += "/"
		}
		m.addAmount(&right, r)
		right.Add("", " ")
		left.Add(nameStyle, keepEnd(name, width-ansi.StringWidth(left.Text+right.Text)))
		drawn = append(drawn, left.Against(right, width))
	}
	return drawn
}

func (m *model) rowBackground(selected bool) display.Style {
	switch {
	case !selected:
		return ""
	case m.inPane:
		return m.theme.IdleCursor
	default:
		return m.theme.Cursor
	}
}

// verdictsOf leaves out, for a directory, what accepting it would leave out.
func (m *model) verdictsOf(r row) (set verdict) {
	if len(m.marks) == 0 || m.checkpoint != "" {
		return undecided
	}
	for i := range r.covers {
		if mark := m.marks[r.covers[i].Path]; mark != nil || r.takes(&r.covers[i]) {
			set |= mark.all()
		}
	}
	if set == 0 {
		return undecided
	}
	return set
}

// takes reports whether accepting the row accepts a change that it covers. As on the command line,
// ignored and guarded changes must be named.
func (r row) takes(change *control.Change) bool {
	return change == r.change || !needsName(*change)
}

func (m *model) letter(change *control.Change) (string, display.Style) {
	t := m.theme
	if change.Conflict {
		return "!", t.Red
	}
	switch m.kindOf(change) {
	case control.Added:
		return "A", t.Green
	case control.Deleted:
		return "D", t.Red
	case control.Renamed:
		return "R", t.Accent
	case control.TypeChange:
		return "T", t.Yellow
	case control.Modified:
		return "M", t.Yellow
	default:
		return " ", ""
	}
}

// addAmount counts a directory's changes, or a file's lines once it is loaded.
func (m *model) addAmount(s *screen.Strip, r row) {
	t := m.theme
	if r.hasChildren() {
		s.Add(t.Dim, fmt.Sprintf(" %d", len(r.covers)))
		return
	}
	known := m.files[r.change.Path]
	if count := m.commentsOn(r.change.Path); count > 0 {
		s.Add(t.Yellow, fmt.Sprintf(" ¶%d", count))
	}
	if r.change.Guarded || r.change.Autorun != "" || r.change.EditedMeanwhile || r.change.HidesNewer {
		s.Add(t.Yellow.With(display.Bold), " *")
	}
	switch file := known.file; {
	case r.change.FoldedFiles > 0:
		s.Add(t.Dim, " "+display.Count(r.change.FoldedFiles, "file"))
	case file == nil:
	case file.Binary:
		s.Add(t.Dim, " binary")
	case file.OldMode != "" && file.NewMode != "" && file.OldMode != file.NewMode:
		s.Add(t.Dim, " mode")
	}
	if known.added > 0 {
		s.Add(t.Green, fmt.Sprintf(" +%d", known.added))
	}
	if known.removed > 0 {
		s.Add(t.Red, fmt.Sprintf(" -%d", known.removed))
	}
}
