package review

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (m *model) drawTree(width int) (drawn []string) {
	t := m.theme
	for i := m.tree.top; i < min(len(m.tree.rows), m.tree.top+m.bodyHeight()); i++ {
		r, background := m.tree.rows[i], m.rowBackground(i == m.tree.cursor)
		left, right := strip{background: background}, strip{background: background}
		symbol, style := t.symbol(m.verdictsOf(r))
		left.add(style, symbol+" "+strings.Repeat("  ", min(r.depth, width/8)))

		name, nameStyle := control.Path(r.label).Display(), display.Style("")
		switch {
		case i == 0:
			name, nameStyle = "All changes", display.Bold
		case r.change != nil:
			letter, style := m.letter(r.change)
			left.add(style.With(display.Bold), letter+" ")
			if r.change.Ignored {
				nameStyle = t.dim
			}
		case m.tree.closed[r.path]:
			left.add(t.dim, "▸ ")
		default:
			left.add(t.dim, "▾ ")
		}
		if i > 0 && (r.hasChildren() || r.change.Directory) {
			name += "/"
		}
		m.addAmount(&right, r)
		right.add("", " ")
		left.add(nameStyle, keepEnd(name, width-ansi.StringWidth(left.text+right.text)))
		drawn = append(drawn, left.against(right, width))
	}
	return drawn
}

func (m *model) rowBackground(selected bool) display.Style {
	switch {
	case !selected:
		return ""
	case m.inPane:
		return m.theme.idleCursor
	default:
		return m.theme.cursor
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
		return "!", t.red
	}
	switch m.kindOf(change) {
	case control.Added:
		return "A", t.green
	case control.Deleted:
		return "D", t.red
	case control.Renamed:
		return "R", t.accent
	case control.TypeChange:
		return "T", t.yellow
	case control.Modified:
		return "M", t.yellow
	default:
		return " ", ""
	}
}

// addAmount counts a directory's changes, or a file's lines once it is loaded.
func (m *model) addAmount(s *strip, r row) {
	t := m.theme
	if r.hasChildren() {
		s.add(t.dim, fmt.Sprintf(" %d", len(r.covers)))
		return
	}
	known := m.files[r.change.Path]
	if count := m.commentsOn(r.change.Path); count > 0 {
		s.add(t.yellow, fmt.Sprintf(" ¶%d", count))
	}
	if r.change.Guarded || r.change.Autorun != "" || r.change.EditedMeanwhile || r.change.HidesNewer {
		s.add(t.yellow.With(display.Bold), " *")
	}
	switch file := known.file; {
	case r.change.FoldedFiles > 0:
		s.add(t.dim, " "+display.Count(r.change.FoldedFiles, "file"))
	case file == nil:
	case file.Binary:
		s.add(t.dim, " binary")
	case file.OldMode != "" && file.NewMode != "" && file.OldMode != file.NewMode:
		s.add(t.dim, " mode")
	}
	if known.added > 0 {
		s.add(t.green, fmt.Sprintf(" +%d", known.added))
	}
	if known.removed > 0 {
		s.add(t.red, fmt.Sprintf(" -%d", known.removed))
	}
}
