package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"stagefs/cmd/stagefs/internal/display"
)

// report prints a result: as JSON under --json, else as describe writes it.
func (a *app) report(result any, describe func(*page)) error {
	if a.json {
		return a.printJSON(result)
	}
	text := a.newPage()
	describe(text)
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
		if display.ActsOnTerminal(r) {
			fmt.Fprintf(&text, `\u%04x`, r)
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// warnf prints a line on standard error.
func (a *app) warnf(format string, args ...any) {
	text := a.newPage()
	text.linef("stagefs: "+format, args...)
	_, _ = text.WriteTo(a.stderr)
}

func harmless(text string) string { return display.Harmless(text) }

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
