// Package pattern matches paths as the lines of a top-level .gitignore do, without running git.
// It is for answers that a filesystem request waits for. Like git, it compares bytes.
//
// A line that git would accept and never match is an error here.
package pattern

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// List is patterns in their order. The last one that matches decides.
type List []pattern

type pattern struct {
	text             string
	negated, dirOnly bool
	segments         []segment
}

// segment stands for one name or, if deep, for any number of them.
type segment struct {
	deep   bool
	tokens []token
}

// token stands for one byte of a set or, if star, for any number of bytes.
type token struct {
	star  bool
	bytes [256]bool
}

// Parse reads a line of a .gitignore from each string.
func Parse(lines []string) (List, error) {
	list := make(List, len(lines))
	for i, line := range lines {
		var err error
		if list[i], err = parse(line); err != nil {
			return nil, fmt.Errorf("the pattern %q %w", line, err)
		}
	}
	return list, nil
}

func parse(line string) (p pattern, err error) {
	switch {
	case strings.ContainsAny(line, "\n\r\x00"):
		return p, errors.New("is not a single line")
	case strings.HasPrefix(line, "#"):
		return p, errors.New(`is a comment; write \# for a name that starts with #`)
	}
	p.text = line
	rest := strings.TrimRight(line, " ")
	if backslashes := len(rest) - len(strings.TrimRight(rest, `\`)); backslashes%2 == 1 && rest != line {
		rest += " "
	}
	rest, p.negated = strings.CutPrefix(rest, "!")
	rest, p.dirOnly = strings.CutSuffix(rest, "/")
	anchored := strings.Contains(rest, "/")
	if !anchored {
		p.segments = []segment{{deep: true}}
	}
	rest = strings.TrimPrefix(rest, "/")
	for more := true; more; {
		var tokens []token
		var name string
		if tokens, name, rest, more, err = parseName(rest); err != nil {
			return p, err
		}
		switch deep := anchored && len(name) > 1 && strings.Trim(name, "*") == ""; {
		case name == "" || name == "." || name == "..":
			return p, errors.New("can match nothing; give a path from the top of the project, with no . or .. in it")
		case name == ".git":
			return p, errors.New("names git's own files")
		case deep && more:
			p.segments = append(p.segments, segment{deep: true})
		case deep: // what is inside, but not the directory itself
			p.segments = append(p.segments, segment{deep: true}, segment{tokens: tokens})
		default:
			p.segments = append(p.segments, segment{tokens: tokens})
		}
	}
	return p, nil
}

// parseName reads up to the next slash, and says whether there was one.
func parseName(text string) (tokens []token, name, rest string, more bool, err error) {
	for rest = text; rest != ""; {
		name = text[:len(text)-len(rest)]
		var next token
		first := rest[0]
		rest = rest[1:]
		switch first {
		case '*':
			next.star = true
		case '?':
			next.add(0, 255)
		case '[':
			if rest, err = next.parseSet(rest); err != nil {
				return nil, "", "", false, err
			}
		case '\\':
			if rest == "" {
				return nil, "", "", false, errors.New("ends in a backslash")
			}
			first, rest = rest[0], rest[1:]
			fallthrough
		default:
			if first == '/' {
				return tokens, name, rest, true, nil
			}
			next.add(first, first)
		}
		tokens = append(tokens, next)
	}
	return tokens, text, "", false, nil
}

func (t *token) add(low, high byte) {
	for b := int(low); b <= int(high); b++ {
		t.bytes[b] = true
	}
}

// classRanges has the first and last byte of each range in a character class.
var classRanges = map[string]string{
	"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f", "digit": "09", "graph": "!~",
	"lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\n\r\r  ", "upper": "AZ", "xdigit": "09AFaf",
}

// parseSet reads what follows a [, and returns what follows its ].
func (t *token) parseSet(text string) (string, error) {
	negated := strings.HasPrefix(text, "!") || strings.HasPrefix(text, "^")
	if negated {
		text = text[1:]
	}
	take := func() (b byte) {
		if len(text) > 1 && text[0] == '\\' {
			text = text[1:]
		}
		b, text = text[0], text[1:]
		return b
	}
	for first := true; first || !strings.HasPrefix(text, "]"); first = false {
		if text == "" {
			return "", errors.New("has a [ that is not closed")
		}
		if inner, after, _ := strings.Cut(text, "]"); len(inner) > 2 && strings.HasPrefix(inner, "[:") && strings.HasSuffix(inner, ":") {
			ranges, known := classRanges[inner[2:len(inner)-1]]
			if !known {
				return "", fmt.Errorf("has the unknown class %s]", inner)
			}
			for pair := range slices.Chunk([]byte(ranges), 2) {
				t.add(pair[0], pair[1])
			}
			text = after
			continue
		}
		low := take()
		if t.add(low, low); len(text) > 1 && text[0] == '-' && text[1] != ']' {
			text = text[1:]
			t.add(low, take())
		}
	}
	for b := range t.bytes {
		t.bytes[b] = t.bytes[b] != negated
	}
	return text[1:], nil
}

// Match returns the pattern by which git would ignore a path, or "". Nothing can take a path back
// out of a directory that is ignored. A .git goes with its work tree.
func (l List) Match(path string, isDir bool) string {
	names := strings.Split(path, "/")
	for depth, name := range names {
		if name == ".git" {
			break
		}
		for _, p := range slices.Backward(l) {
			if p.matches(names[:depth+1], isDir || depth+1 < len(names)) {
				if p.negated {
					break
				}
				return p.text
			}
		}
	}
	return ""
}

// Picks is Match for a path that is known to lie in no directory that matches.
func (l List) Picks(path string, isDir bool) bool {
	names := strings.Split(path, "/")
	for _, p := range slices.Backward(l) {
		if p.matches(names, isDir) {
			return !p.negated
		}
	}
	return false
}

func (p pattern) matches(names []string, isDir bool) bool {
	return (isDir || !p.dirOnly) && wildcard(len(p.segments), len(names),
		func(i int) bool { return p.segments[i].deep },
		func(i, j int) bool { return p.segments[i].matches(names[j]) })
}

func (s segment) matches(name string) bool {
	return wildcard(len(s.tokens), len(name),
		func(i int) bool { return s.tokens[i].star },
		func(i, j int) bool { return s.tokens[i].bytes[name[j]] })
}

// wildcard matches parts against elements. Only the latest star is ever tried again, so the time
// is at most their product.
func wildcard(parts, elements int, isStar func(part int) bool, fits func(part, element int) bool) bool {
	part, afterStar, resume := 0, -1, 0
	for element := 0; element < elements; {
		switch {
		case part < parts && isStar(part):
			part++
			afterStar, resume = part, element
		case part < parts && fits(part, element):
			part, element = part+1, element+1
		case afterStar < 0:
			return false
		default:
			resume++
			part, element = afterStar, resume
		}
	}
	for part < parts && isStar(part) {
		part++
	}
	return part == parts
}
