package mcp

import (
	"fmt"
	"sync"
	"unicode/utf8"
)

const (
	// maxPageBytes includes the note at a cut, which noteBytes leaves room for.
	maxPageBytes, noteBytes = 8000, 160
	// maxKeptBytes bounds the outputs that can be paged, other than the newest.
	maxKeptBytes = 32 << 20
)

// pager keeps long outputs, so that reading on does not run a command again.
type pager struct {
	mu sync.Mutex // guards what follows
	// kept holds the outputs numbered from dropped+1.
	kept           []string
	dropped, bytes int
}

type position struct {
	Output int `json:"output" jsonschema:"the number of the output"`
	Offset int `json:"offset" jsonschema:"the byte to start at"`
}

func (p *pager) firstPage(text string) string {
	if len(text) <= maxPageBytes {
		return text
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.bytes > maxKeptBytes {
		p.bytes -= len(p.kept[0])
		p.kept[0], p.kept, p.dropped = "", p.kept[1:], p.dropped+1
	}
	p.kept, p.bytes = append(p.kept, text), p.bytes+len(text)
	return cut(text, position{Output: p.dropped + len(p.kept)})
}

func (p *pager) page(at position) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at.Output <= p.dropped || at.Output > p.dropped+len(p.kept) {
		return "", fmt.Errorf("there is no output %d, or it is no longer kept; call its tool again", at.Output)
	}
	text := p.kept[at.Output-p.dropped-1]
	if at.Offset < 0 || at.Offset >= len(text) {
		return "", fmt.Errorf("offset must be from 0 to %d", len(text)-1)
	}
	return cut(text, at), nil
}

func cut(text string, at position) string {
	start := runeStart(text, at.Offset)
	if len(text)-start <= maxPageBytes {
		return text[start:]
	}
	end := runeStart(text, start+maxPageBytes-noteBytes)
	return fmt.Sprintf("%s\n[cut at byte %d of %d; to read on, call more with {\"output\": %d, \"offset\": %d}]",
		text[start:end], end, len(text), at.Output, end)
}

func runeStart(text string, offset int) int {
	for offset > 0 && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}
