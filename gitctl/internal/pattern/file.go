package pattern

import (
	"slices"
	"strings"
)

// ParseFile reads a .gitignore as git does: it passes over the lines that can match nothing.
func ParseFile(text string) List {
	var list List
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		if p, err := parse(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")); err == nil {
			list = append(list, p)
		}
	}
	return list
}

// Decide says what the list alone makes of a path, whatever the directories above it are.
func (l List) Decide(path string, isDir bool) (ignored, decided bool) {
	if len(l) == 0 {
		return false, false
	}
	names := strings.Split(path, "/")
	for _, p := range slices.Backward(l) {
		if p.matches(names, isDir) {
			return !p.negated, true
		}
	}
	return false, false
}

// IgnoresAll reports whether the list ignores everything in its directory, its own file included.
func (l List) IgnoresAll() bool {
	for _, p := range slices.Backward(l) {
		if p.negated || p.text == "*" {
			return !p.negated
		}
	}
	return false
}
