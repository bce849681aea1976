// Package screen has what the full screens share: their colours, and the fitting of text to cells.
package screen

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"stagefs/cmd/stagefs/internal/display"
)

// Fit pads or cuts styled text to a width.
func Fit(text string, width int) string {
	text = ansi.Truncate(text, max(0, width), "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// Spread puts two texts at the ends of a line. The left one gives way.
func Spread(left, right string, width int) string {
	return Fit(Fit(left, width-ansi.StringWidth(right))+right, width)
}

// The library breaks lines at spaces and hyphens. In a command, characters for private use stand in for them.
var (
	command = regexp.MustCompile("`[^`\n]*`")
	glue    = strings.NewReplacer(" ", "\uE000", "-", "\uE001")
	unglue  = strings.NewReplacer("\uE000", " ", "\uE001", "-")
)

// Wrap makes a message harmless, and breaks it into rows. A command stays on one if it fits.
func Wrap(message string, width int) []string {
	text := command.ReplaceAllStringFunc(strings.ReplaceAll(display.Harmless(message), "\t", "    "), glue.Replace)
	return strings.Split(unglue.Replace(ansi.Wrap(text, max(1, width), "")), "\n")
}

// Strip is a row with one background, on which each text has its own style.
type Strip struct {
	Background display.Style
	Text       string
}

// Add appends text that is harmless already.
func (s *Strip) Add(style display.Style, text string) {
	if s.Background == Reverse {
		style = "" // a colour would become the background
	}
	s.Text += s.Background.With(style).Apply(text)
}

// Against fills the row, and ends it with another strip.
func (s Strip) Against(right Strip, width int) string {
	room := width - ansi.StringWidth(right.Text)
	s.Add("", strings.Repeat(" ", max(0, room-ansi.StringWidth(s.Text))))
	return Spread(s.Text, right.Text, width)
}

// AddHints appends pairs such as "q quit", but for those that do not fit in the width.
func (s *Strip) AddHints(palette Palette, width int, pairs ...string) {
	for _, pair := range pairs {
		if key, meaning, _ := strings.Cut(pair, " "); ansi.StringWidth(s.Text+pair)+2 <= width {
			s.Add(palette.Accent.With(display.Bold), " "+key)
			s.Add("", " "+meaning+" ")
		}
	}
}
