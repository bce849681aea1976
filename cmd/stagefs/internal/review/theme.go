package review

import (
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/syntax"
)

// theme styles the screen. Nothing is told by colour alone.
type theme struct {
	// bar is behind the first and last rows; cursor and idleCursor are behind the selected one.
	bar, cursor, idleCursor display.Style
	dim, accent             display.Style
	green, red, yellow      display.Style
	added, removed          lineStyle
	syntax                  [syntax.ClassCount]display.Style
}

// lineStyle is for a changed line. One that is plain has no syntax colour.
type lineStyle struct {
	line, word display.Style
	plain      bool
}

const (
	reverse   display.Style = "7"
	underline display.Style = "4"
)

// basicTheme uses the terminal's own colours and no backgrounds, so it suits any terminal.
func basicTheme() theme {
	return theme{
		cursor: reverse, idleCursor: underline, dim: "2", accent: display.Cyan,
		green: display.Green, red: display.Red, yellow: display.Yellow,
		added: lineStyle{display.Green, reverse, true}, removed: lineStyle{display.Red, reverse, true},
		syntax: [...]display.Style{syntax.Comment: "2", syntax.String: "36", syntax.Literal: "33", syntax.Keyword: "35", syntax.Call: ""},
	}
}

// themeFor tints lines only once the terminal has said what its background is.
func themeFor(profile colorprofile.Profile, background *tea.BackgroundColorMsg) theme {
	if profile < colorprofile.ANSI256 || background == nil {
		return basicTheme()
	}
	// The nearest of 256 colours to a faint tint is grey, so those are picked by hand.
	tint := func(index, rgb display.Style) display.Style {
		if profile == colorprofile.TrueColor {
			return "48;2;" + rgb
		}
		return "48;5;" + index
	}
	if background.IsDark() {
		return theme{
			bar: "48;5;236", cursor: tint("24", "38;66;110"), idleCursor: "48;5;237", dim: "38;5;245", accent: "38;5;75",
			green: "38;5;114", red: "38;5;210", yellow: "38;5;221",
			added:   lineStyle{line: tint("22", "22;50;34"), word: tint("28", "32;100;56") + ";38;5;231"},
			removed: lineStyle{line: tint("52", "62;28;32"), word: tint("88", "128;44;50") + ";38;5;231"},
			syntax: [...]display.Style{
				syntax.Comment: "38;5;248", syntax.String: "38;5;186", syntax.Literal: "38;5;216", syntax.Keyword: "38;5;183", syntax.Call: "38;5;117",
			},
		}
	}
	return theme{
		bar: "48;5;254", cursor: tint("153", "196;222;255"), idleCursor: "48;5;254", dim: "38;5;242", accent: "38;5;26",
		green: "38;5;28", red: "38;5;160", yellow: "38;5;130",
		added:   lineStyle{line: tint("194", "226;250;230"), word: tint("157", "164;232;178") + ";38;5;16"},
		removed: lineStyle{line: tint("224", "255;233;231"), word: tint("217", "255;188;184") + ";38;5;16"},
		syntax: [...]display.Style{
			syntax.Comment: "38;5;241", syntax.String: "38;5;23", syntax.Literal: "38;5;130", syntax.Keyword: "38;5;90", syntax.Call: "38;5;25",
		},
	}
}

// symbol shows a set of verdicts in one cell.
func (t theme) symbol(set verdict) (string, display.Style) {
	switch {
	case set&outdated != 0:
		return "↻", t.yellow
	case set == accepted:
		return "✓", t.green
	case set == discarded:
		return "✗", t.red
	case set == undecided:
		return " ", ""
	default:
		return "◐", t.yellow
	}
}
