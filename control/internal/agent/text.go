package agent

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// cut keeps the start of a text, and says how much is missing.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%s [%d more bytes are left out]", text[:end], len(text)-end)
}

func oneLine(text string, limit int) string {
	return strings.Join(strings.Fields(cut(text, limit)), " ")
}

// lineWriter passes on whole lines. It reports one that is longer than limit, and keeps none of it.
type lineWriter struct {
	limit   int
	line    func([]byte)
	tooLong func()

	partial  []byte
	skipping bool
}

func (w *lineWriter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		if !w.skipping && len(w.partial)+len(piece) > w.limit {
			w.partial, w.skipping = nil, true
			w.tooLong()
		}
		if !w.skipping {
			w.partial = append(w.partial, piece...)
		}
		if piece[len(piece)-1] == '\n' {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		w.line(w.partial)
	}
	w.partial, w.skipping = w.partial[:0], false
}

// renamer replaces stagefs's internal paths with the names that the user knows.
type renamer struct {
	*strings.Replacer
	internal []string
	// held is the end of a stream, which may be the start of an internal path.
	held string
}

// newRenamer takes pairs of an internal path and its name.
func newRenamer(pairs ...string) *renamer {
	r := &renamer{Replacer: strings.NewReplacer(pairs...)}
	for i := 0; i < len(pairs); i += 2 {
		r.internal = append(r.internal, pairs[i])
	}
	return r
}

// stream is Replace for a text that comes in pieces. flush gives its end.
func (r *renamer) stream(piece string) string {
	text := r.held + piece
	ready := len(text)
	for _, path := range r.internal {
		for start := max(0, len(text)-len(path)+1); start < ready; start++ {
			if strings.HasPrefix(path, text[start:]) {
				ready = start
			}
		}
	}
	r.held = text[ready:]
	return r.Replace(text[:ready])
}

func (r *renamer) flush() string {
	rest := r.Replace(r.held)
	r.held = ""
	return rest
}
