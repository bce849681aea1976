package review

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
)

const tabWidth = 4

// glyph is how one character of a file is shown.
type glyph struct {
	shown string
	// size is in bytes of the file, and width in cells.
	size, width int
	// escaped stands in for what a terminal would obey, or would not show.
	escaped bool
}

func glyphAt(text string, column int) glyph {
	if text[0] >= ' ' && text[0] <= '~' {
		return glyph{text[:1], 1, 1, false}
	}
	r, size := utf8.DecodeRuneInString(text)
	shown := text[:size]
	switch {
	case r == '\t':
		width := tabWidth - column%tabWidth
		return glyph{strings.Repeat(" ", width), 1, width, false}
	case r == utf8.RuneError && size == 1 || r < utf8.RuneSelf:
		shown = display.Harmless(shown)
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
		shown = fmt.Sprintf("<U+%04X>", r)
	default:
		return glyph{shown, size, ansi.StringWidth(shown), false}
	}
	return glyph{shown, size, len(shown), true}
}

// fitting returns how many bytes of a line go on one row: at least one character, and whole words
// unless that wastes half the row.
func fitting(text string, width int) int {
	at := 0
	for column := 0; at < len(text); {
		g := glyphAt(text[at:], column)
		if column += g.width; column > width && at > 0 {
			if space := strings.LastIndexAny(text[:at], " .,("); space >= at/2 {
				return space + 1
			}
			break
		}
		at += g.size
	}
	return at
}

// keepEnd cuts the start off a name that is too long, since its end says more.
func keepEnd(name string, width int) string {
	if excess := ansi.StringWidth(name) - width; excess > 0 {
		return ansi.TruncateLeft(name, excess+1, "…")
	}
	return name
}
