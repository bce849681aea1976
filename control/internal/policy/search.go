package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"stagefs/control/internal/workspace"
)

// maxSearchedEntries bounds the work of matching a run's patterns in the home.
const maxSearchedEntries = 100_000

// search looks at the home. It stays out of stagefs's mounts, which this process may be serving, and
// out of the project, where the view does the matching.
type search struct {
	root, home string
	// views is nil until the mount table has been read.
	views    []string
	searched int
}

// matched is what a pattern of the home picks: paths outside the project, and patterns for the view.
type matched struct{ paths, patterns []string }

// match takes a gitignore pattern that is anchored at the home. A name without wildcards need not exist.
func (s *search) match(pattern string) (found matched, err error) {
	trimmed, dirOnly := strings.CutSuffix(pattern, "/")
	names := strings.Split(trimmed, "/")
	switch {
	case s.home == "":
		return found, errors.New("needs HOME to be set")
	case trimmed == "":
		return found, errors.New("is the whole home; write ~/* for all that is in it")
	case strings.ContainsAny(pattern, "\n\r\x00"):
		return found, errors.New("is not a single line")
	case slices.ContainsFunc(names, func(name string) bool { return name == "" || name == "." || name == ".." }):
		return found, errors.New("has an empty name, . or .. in it")
	case names[0] == "**" && len(names) > 1:
		return found, errors.New("would search the whole home; start it with a directory, as in ~/work/**/*.pem")
	}
	for _, name := range names {
		if _, err := path.Match(forGo(name), ""); err != nil {
			return found, errors.New("has an open bracket, or ends in a backslash")
		}
	}
	s.descend(s.home, names, dirOnly, &found)
	if s.searched > maxSearchedEntries {
		return found, fmt.Errorf("needs a search of more than %d files; hide their directory instead", maxSearchedEntries)
	}
	return found, nil
}

// descend matches names below at.
func (s *search) descend(at string, names []string, dirOnly bool, found *matched) {
	if s.searched > maxSearchedEntries || s.isView(at) {
		return
	}
	followed := workspace.Resolve(at)
	switch {
	case followed == s.root && len(names) == 0:
	case workspace.Contains(s.root, followed):
		pattern := path.Join(s.patternOf(followed), path.Join(names...))
		if dirOnly {
			pattern += "/"
		}
		found.patterns = append(found.patterns, pattern)
	case len(names) == 0:
		if info, err := os.Stat(at); !dirOnly || err != nil || info.IsDir() {
			found.paths = append(found.paths, at)
		}
	case !strings.ContainsAny(names[0], `*?[\`):
		s.descend(filepath.Join(followed, names[0]), names[1:], dirOnly, found)
	default:
		s.descendAll(followed, names, dirOnly, found)
	}
}

// descendAll is descend for names of which the first has a wildcard.
func (s *search) descendAll(dir string, names []string, dirOnly bool, found *matched) {
	anyDepth := names[0] == "**" && len(names) > 1
	if anyDepth {
		names = names[1:]
	}
	entries := s.list(dir)
	s.searched += len(entries)
	for _, entry := range entries {
		below := filepath.Join(dir, entry.Name())
		if matches(names[0], entry.Name()) && (len(names) == 1 || !entry.Type().IsRegular()) {
			s.descend(below, names[1:], dirOnly, found)
		}
		if anyDepth && entry.IsDir() {
			s.descend(below, append([]string{"**"}, names...), dirOnly, found)
		}
	}
}

// list is empty for what cannot be read, since the command cannot read it either.
func (s *search) list(dir string) []fs.DirEntry {
	if s.isView(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir)
	return entries
}

func (s *search) isView(path string) bool {
	if s.views == nil {
		s.views = []string{}
		mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.stagefs"))
		for _, mount := range mounts {
			s.views = append(s.views, mount.Mountpoint)
		}
	}
	return slices.ContainsFunc(s.views, func(view string) bool { return workspace.Contains(view, path) })
}

var specialInPattern = regexp.MustCompile(`[*?[\\ ]`)

// patternOf returns the gitignore pattern for exactly one path of the project.
func (s *search) patternOf(path string) string {
	below := "/" + strings.TrimPrefix(path[len(s.root):], "/")
	return strings.NewReplacer("\n", "?", "\r", "?").Replace(specialInPattern.ReplaceAllString(below, `\$0`))
}

func matches(pattern, name string) bool {
	found, _ := path.Match(forGo(pattern), name)
	return found
}

// forGo rewrites git's negated set.
func forGo(pattern string) string { return strings.ReplaceAll(pattern, "[!", "[^") }
