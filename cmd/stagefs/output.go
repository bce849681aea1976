package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// report prints a result: as JSON under --json, else as describe writes it.
func (a *app) report(result any, describe func(*page)) error {
	if a.json {
		return a.printJSON(result)
	}
	var text page
	describe(&text)
	_, err := text.WriteTo(a.stdout)
	return err
}

func (a *app) printJSON(result any) error {
	encoded, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.stdout, harmlessJSON(encoded))
	return err
}

// harmlessJSON escapes DEL and the C1 controls, which JSON lets through.
func harmlessJSON(encoded []byte) string {
	var text bytes.Buffer
	for _, r := range string(encoded) {
		if actsOnTerminal(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// warnf prints a line on standard error.
func (a *app) warnf(format string, args ...any) {
	var text page
	text.linef("stagefs: "+format, args...)
	_, _ = text.WriteTo(a.stderr)
}

func actsOnTerminal(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// harmless shows control characters, and bytes that are not UTF-8, as octal escapes.
func harmless(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if actsOnTerminal(r) || r == utf8.RuneError && size == 1 {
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

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
