package review

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/cmd/stagefs/internal/syntax"
)

const (
	// wordBudget bounds the search for changed words in one file. Past it, lines are only coloured.
	wordBudget = 150 * time.Millisecond
	// Longer runs are rewrites, in which words match by chance.
	longestRun = 16 << 10
)

// codeLine is a line of a piece, without its end. classes and changed have an entry for each byte;
// changed may be nil.
type codeLine struct {
	pieces.Line
	classes   []syntax.Class
	changed   []bool
	noNewline bool
}

// paint finds the syntax and the changed words of a piece's lines.
func paint(lines []pieces.Line, language syntax.Language, deadline time.Time) []codeLine {
	painted, texts := make([]codeLine, len(lines)), make([]string, len(lines))
	for i, line := range lines {
		painted[i].Line, texts[i] = line, line.Text
	}
	// Each side is scanned as one text, since comments and strings span lines.
	for _, otherSide := range []byte{'+', '-'} {
		classes := language.Classify(join(painted, otherSide))
		for i, line := range lines {
			if line.Sign != otherSide {
				painted[i].classes, classes = classes[:len(line.Text)], classes[len(line.Text):]
			}
		}
	}
	for rest := painted; len(rest) > 0; {
		removed := runOf(rest, '-')
		added := runOf(rest[len(removed):], '+')
		if len(removed) > 0 && len(added) > 0 && time.Now().Before(deadline) {
			markWords(removed, added, deadline)
		}
		rest = rest[max(1, len(removed)+len(added)):]
	}
	end := "\n"
	if display.UniformCRLF(texts) {
		end = "\r\n"
	}
	for i := range painted {
		text, ended := strings.CutSuffix(painted[i].Text, end)
		painted[i].Text, painted[i].noNewline = text, !ended
	}
	return painted
}

func join(lines []codeLine, without byte) string {
	var text strings.Builder
	for _, line := range lines {
		if line.Sign != without {
			text.WriteString(line.Text)
		}
	}
	return text.String()
}

func runOf(lines []codeLine, sign byte) []codeLine {
	end := 0
	for end < len(lines) && lines[end].Sign == sign {
		end++
	}
	return lines[:end]
}

// markWords compares two runs of lines word by word.
func markWords(removed, added []codeLine, deadline time.Time) {
	before, after := join(removed, 0), join(added, 0)
	if len(before)+len(after) > longestRun {
		return
	}
	// The library compares runes, so each distinct word stands in as one.
	codes, lengths := map[string]rune{}, []int{}
	encode := func(text string) (encoded []rune) {
		for text != "" {
			word := text[:max(1, syntax.WordLength(text))]
			if _, known := codes[word]; !known {
				codes[word], lengths = rune(len(lengths)), append(lengths, len(word))
			}
			encoded, text = append(encoded, codes[word]), text[len(word):]
		}
		return encoded
	}
	differ := diffmatchpatch.New()
	differ.DiffTimeout = max(time.Millisecond, time.Until(deadline))
	diffs := differ.DiffMainRunes(encode(before), encode(after), false)
	var oldFlags, newFlags []bool
	for i, diff := range diffs {
		// A lone space between two changed words reads as part of the change.
		first, _ := utf8.DecodeRuneInString(diff.Text)
		space, hasSpace := codes[" "]
		changed := diff.Type != diffmatchpatch.DiffEqual || i > 0 && i < len(diffs)-1 && hasSpace && first == space && diff.Text == string(first)
		for _, code := range diff.Text {
			for range lengths[code] {
				if diff.Type != diffmatchpatch.DiffInsert {
					oldFlags = append(oldFlags, changed)
				}
				if diff.Type != diffmatchpatch.DiffDelete {
					newFlags = append(newFlags, changed)
				}
			}
		}
	}
	shareOut(removed, oldFlags)
	shareOut(added, newFlags)
}

// shareOut gives each line its flags, unless nearly all of it has changed.
func shareOut(lines []codeLine, flags []bool) {
	for i, line := range lines {
		kept, solid := 0, 0
		for at := range len(line.Text) {
			if line.Text[at] > ' ' {
				if solid++; !flags[at] {
					kept++
				}
			}
		}
		// Indentation is marked only where it is all that changed.
		if kept < solid {
			clear(flags[:len(line.Text)-len(strings.TrimLeft(line.Text, " \t"))])
		}
		if 3*kept >= solid {
			lines[i].changed = flags[:len(line.Text)]
		}
		flags = flags[len(line.Text):]
	}
}
