// Package syntax finds the comments, strings, numbers and keywords in a fragment of source code.
//
// It is a scanner with a table, not a parser. A hunk starts anywhere, so more would often be wrong,
// and the highlighting libraries load every language at start-up, which each stagefs process would
// pay for.
package syntax

import (
	"path"
	"slices"
	"strings"
)

// Class is what a byte of source is part of.
type Class uint8

// The classes.
const (
	Plain Class = iota
	Comment
	String
	Literal
	Keyword
	Call
	ClassCount
)

// Language has the rules for one kind of file. With none, everything is Plain.
type Language struct {
	spans              []span
	keywords, literals map[string]bool
}

// span runs from one marker to another. Unless it is multiline, it ends with its line.
type span struct {
	open, end string
	class     Class
	multiline bool
	// raw has no backslash escapes.
	raw bool
}

// For returns the language of a file, going by its name.
func For(file string) Language {
	name := strings.ToLower(path.Base(file))
	for _, entry := range languages {
		names := strings.Fields(entry.names)
		if slices.Contains(names, name) || slices.Contains(names, path.Ext(name)) {
			return Language{slices.Concat(entry.spans...), setOf(entry.keywords), setOf(literals)}
		}
	}
	return Language{}
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// Classify returns the class of each byte.
func (l Language) Classify(source string) []Class {
	classes := make([]Class, len(source))
	for at := 0; at < len(source) && l.spans != nil; {
		class, length := l.token(source, at)
		for end := at + length; at < end; at++ {
			classes[at] = class
		}
	}
	return classes
}

func (l Language) token(source string, at int) (Class, int) {
	rest := source[at:]
	if word := rest[:WordLength(rest)]; word != "" {
		switch {
		case l.keywords[word]:
			return Keyword, len(word)
		case l.literals[word] || word[0] >= '0' && word[0] <= '9':
			return Literal, len(word)
		case strings.HasPrefix(rest[len(word):], "("):
			return Call, len(word)
		}
		return Plain, len(word)
	}
	for _, s := range l.spans {
		// Without this, $#, a URL's fragment and "don't" would each open something.
		attached := at > 0 && (s.open == "#" && source[at-1] > ' ' || s.open == "'" && WordLength(source[at-1:at]) > 0)
		if strings.HasPrefix(rest, s.open) && !attached {
			return s.class, s.length(rest)
		}
	}
	return Plain, 1
}

func (s span) length(text string) int {
	for at := len(s.open); at < len(text); at++ {
		switch {
		case text[at] == '\n' && !s.multiline:
			return at
		case s.end != "" && strings.HasPrefix(text[at:], s.end):
			return at + len(s.end)
		case text[at] == '\\' && s.class == String && !s.raw:
			at++
		}
	}
	return len(text)
}

// WordLength measures the identifier or number that text starts with.
func WordLength(text string) int {
	for at := range len(text) {
		if b := text[at]; b != '_' && b < 0x80 && (b < '0' || b > '9') && (b|0x20 < 'a' || b|0x20 > 'z') {
			return at
		}
	}
	return len(text)
}
