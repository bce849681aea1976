package screen

import (
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"stagefs/cmd/stagefs/internal/display"
)

// The styles that need no colour.
const (
	Reverse   display.Style = "7"
	Underline display.Style = "4"
)

// Palette styles a screen. Nothing is told by colour alone.
type Palette struct {
	// Bar is behind the first and last rows; Cursor and IdleCursor are behind the selected one.
	Bar, Cursor, IdleCursor display.Style
	Dim, Accent             display.Style
	Green, Red, Yellow      display.Style
}

// CanTint reports whether a terminal has enough colours for backgrounds, and has said what its own is.
func CanTint(profile colorprofile.Profile, background *tea.BackgroundColorMsg) bool {
	return profile >= colorprofile.ANSI256 && background != nil
}

// Tint is a background. The nearest of 256 colours to a faint one is grey, so the caller picks that too.
func Tint(profile colorprofile.Profile, index, rgb display.Style) display.Style {
	if profile == colorprofile.TrueColor {
		return "48;2;" + rgb
	}
	return "48;5;" + index
}

// PaletteFor falls back on the terminal's own colours, which suit any background.
func PaletteFor(profile colorprofile.Profile, background *tea.BackgroundColorMsg) Palette {
	switch {
	case !CanTint(profile, background):
		return Palette{
			Cursor: Reverse, IdleCursor: Underline, Dim: "2", Accent: display.Cyan,
			Green: display.Green, Red: display.Red, Yellow: display.Yellow,
		}
	case background.IsDark():
		return Palette{
			Bar: "48;5;236", Cursor: Tint(profile, "24", "38;66;110"), IdleCursor: "48;5;237", Dim: "38;5;245", Accent: "38;5;75",
			Green: "38;5;114", Red: "38;5;210", Yellow: "38;5;221",
		}
	}
	return Palette{
		Bar: "48;5;254", Cursor: Tint(profile, "153", "196;222;255"), IdleCursor: "48;5;254", Dim: "38;5;242", Accent: "38;5;26",
		Green: "38;5;28", Red: "38;5;160", Yellow: "38;5;130",
	}
}
