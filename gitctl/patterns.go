package gitctl

import "stagefs/gitctl/internal/pattern"

// PatternRule turns gitignore patterns into a rule for overlaystore.Options.Scratch. The rule looks
// at a path itself, and not at the directories above it.
func PatternRule(patterns []string) (func(path string, isDir bool) bool, error) {
	list, err := pattern.Parse(patterns)
	return list.Picks, err
}
