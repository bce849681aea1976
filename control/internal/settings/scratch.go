package settings

import (
	"fmt"
	"slices"
	"strings"

	"stagefs/gitctl"
)

// defaultScratch has caches that their tools check against the sources, and rebuild when they are missing.
var defaultScratch = []string{
	"**/node_modules/.cache/", "**/node_modules/.vite/", "**/node_modules/.vite-temp/", "**/.next/cache/",
	".parcel-cache/", ".eslintcache", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/",
}

// maxScratchBytes bounds one file's patterns, since each ignored change goes through them.
const maxScratchBytes = 16 << 10

// ScratchPatterns returns the default patterns, and then those of the files.
func (s Settings) ScratchPatterns() []string {
	if s.noDefaultScratch {
		return s.Scratch
	}
	return slices.Concat(defaultScratch, s.Scratch)
}

// addScratch adds up the files' lists. An empty one drops all before it.
func (s *Settings) addScratch(lists ...[]string) {
	s.Scratch = nil
	for _, list := range lists {
		s.Scratch = append(s.Scratch, list...)
		if list != nil && len(list) == 0 {
			s.Scratch, s.noDefaultScratch = nil, true
		}
	}
}

func (f file) checkScratch(patterns []string) error {
	if len(strings.Join(patterns, "\n")) > maxScratchBytes {
		return f.refuse(0, "scratch: the patterns are longer than the limit of 16 KiB")
	}
	if _, err := gitctl.PatternRule(patterns); err != nil {
		return f.refuse(0, fmt.Sprint("scratch: ", err))
	}
	return nil
}
