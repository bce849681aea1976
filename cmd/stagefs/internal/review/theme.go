package review

import (
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/screen"
	"stagefs/cmd/stagefs/internal/syntax"
)

// theme adds the styles of code to a palette.
type theme struct {
	screen.Palette
	added, removed lineStyle
	syntax         [syntax.ClassCount]display.Style
}

// lineStyle is for a changed line. One that is plain has no syntax colour.
type lineStyle struct {
	line, word display.Style
	plain      bool
}

func themeFor(profile colorprofile.Profile, background *tea.BackgroundColorMsg) theme {
	t := theme{Palette: screen.PaletteFor(profile, background)}
	tint := func(index, rgb display.Style) display.Style { return screen.Tint(profile, index, rgb) }
	switch {
	case !screen.CanTint(profile, background):
		t.added, t.removed = lineStyle{display.Green, screen.Reverse, true}, lineStyle{display.Red, screen.Reverse, true}
		t.syntax = [...]display.Style{syntax.Comment: "2", syntax.String: "36", syntax.Literal: "33", syntax.Keyword: "35", syntax.Call: ""}
	case background.IsDark():
		t.added = lineStyle{line: tint("22", "22;50;34"), word: tint("28", "32;100;56") + ";38;5;231"}
		t.removed = lineStyle{line: tint("52", "62;28;32"), word: tint("88", "128;44;50") + ";38;5;231"}
		t.syntax = [...]display.Style{
			syntax.Comment: "38;5;248", syntax.String: "38;5;186", syntax.Literal: "38;5;216", syntax.Keyword: "38;5;183", syntax.Call: "38;5;117",
		}
	default:
		t.added = lineStyle{line: tint("194", "226;250;230"), word: tint("157", "164;232;178") + ";38;5;16"}
		t.removed = lineStyle{line: tint("224", "255;233;231"), word: tint("217", "255;188;184") + ";38;5;16"}
		t.syntax = [...]display.Style{
			syntax.Comment: "38;5;241", syntax.String: "38;5;23", syntax.Literal: "38;5;130", syntax.Keyword: "38;5;90", syntax.Call: "38;5;25",
		}
	}
	return t
}

// symbol shows a set of verdicts in one cell.
func (t theme) symbol(set verdict) (string, display.Style) {
	switch {
	case set&outdated != 0:
		return "↻", t.Yellow
	case set == accepted:
		return "✓", t.Green
	case set == discarded:
		return "✗", t.Red
	case set == undecided:
		return " ", ""
	default:
		return "◐", t.Yellow
	}
}
