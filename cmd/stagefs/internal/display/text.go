// Package display words and colours what several commands show. Names and content come from
// programs that nobody has vetted, so whatever reaches a terminal goes through Harmless first.
package display

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// ActsOnTerminal reports whether a terminal would obey a character, or reorder text for it.
func ActsOnTerminal(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// Harmless shows control characters, and bytes that are not UTF-8, as octal escapes.
func Harmless(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if ActsOnTerminal(r) || r == utf8.RuneError && size == 1 {
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&out, `\%03o`, b)
			}
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// Count gives "1 file" or "2 files".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if stem, found := strings.CutSuffix(noun, "y"); found {
		return fmt.Sprintf("%d %sies", n, stem)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Style is the parameters of an SGR sequence, such as "1;31". The empty one changes nothing.
type Style string

// The styles that git uses.
const (
	Bold   Style = "1"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
	Prompt Style = "1;34"
)

// Apply styles text that is harmless already.
func (s Style) Apply(text string) string {
	if s == "" || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// With adds another style, which wins where they differ.
func (s Style) With(other Style) Style {
	if s == "" || other == "" {
		return s + other
	}
	return s + ";" + other
}

// If returns the style where colour is on, and otherwise none.
func (s Style) If(colour bool) Style {
	if colour {
		return s
	}
	return ""
}
