package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
	"stagefs/control/hint"
)

// widestColumn keeps one long name from pushing every line to the right.
const widestColumn = 48

// page is text for people. Nothing on it can act on a terminal.
type page struct {
	bytes.Buffer
	colour bool
	reader hint.Reader
}

// linef adds a line. Only what the format puts in backquotes is completed as a hint: an argument
// may hold anything.
func (p *page) linef(format string, args ...any) {
	parts := strings.Split(fmt.Sprintf(strings.ReplaceAll(format, "`", ownBackquote), args...), ownBackquote)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = p.reader.Complete("`" + parts[i] + "`")
	}
	p.styledLine("", strings.Join(parts, ""))
}

// ownBackquote stands in for a format's backquotes, and is in no argument.
var ownBackquote = rand.Text()

func (p *page) styledLine(style display.Style, text string) {
	p.WriteString(style.If(p.colour).Apply(harmless(text)))
	p.WriteByte('\n')
}

func (p *page) allPaths(paths []control.Path) {
	for _, path := range paths {
		p.linef("  %s", path.Display())
	}
}

// section lists paths under a heading, unless there are none.
func (p *page) section(heading string, paths []control.Path) {
	if len(paths) > 0 {
		p.linef("%s", heading)
		p.allPaths(paths)
	}
}

// reasons lists paths, each with its reason beside it.
func (p *page) reasons(entries []control.PathReason) {
	width := 0
	for _, entry := range entries {
		width = max(width, min(widestColumn, utf8.RuneCountInString(entry.Path.Display())))
	}
	for _, entry := range entries {
		p.linef("  %-*s   %s", width, entry.Path.Display(), entry.Reason)
	}
}

// notes adds sentences from the daemon, which may hold hints.
func (p *page) notes(sentences []string) {
	for _, sentence := range sentences {
		p.linef("%s", p.reader.Complete(sentence))
	}
}

// table aligns rows whose cells hold no tabs or newlines.
func (p *page) table(rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(columns, harmless(strings.Join(row, "\t")))
	}
	_ = columns.Flush() // a Builder does not fail
	for line := range strings.Lines(aligned.String()) {
		p.linef("%s", strings.TrimRight(line, " \n"))
	}
}

func count(n int, noun string) string { return display.Count(n, noun) }

func decimal[N int | uint64](n N) string { return fmt.Sprint(n) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
