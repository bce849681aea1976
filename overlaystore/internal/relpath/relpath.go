// Package relpath handles clean workspace-relative paths, whose top is ".". Unlike package path it
// never cleans, which keeps it cheap enough for every request.
package relpath

import (
	"iter"
	"strings"
)

// Top is the workspace itself.
const Top = "."

// Up starts the paths of other roots. Here it is a name like any other, in Top or in another Up.
const Up = ".."

// Join appends a name, or a relative path, to a directory.
func Join(dir, name string) string {
	switch {
	case dir == Top:
		return name
	case name == Top:
		return dir
	}
	return dir + "/" + name
}

// Split returns the directory and the last name.
func Split(path string) (dir, name string) {
	slash := strings.LastIndexByte(path, '/')
	if slash < 0 {
		return Top, path
	}
	return path[:slash], path[slash+1:]
}

// Dir returns the directory that holds path.
func Dir(path string) string {
	dir, _ := Split(path)
	return dir
}

// Below returns path relative to dir, and whether path is dir or lies below it.
func Below(dir, path string) (string, bool) {
	switch {
	case dir == Top:
		return path, true
	case dir == path:
		return Top, true
	case len(path) > len(dir) && path[len(dir)] == '/' && path[:len(dir)] == dir:
		return path[len(dir)+1:], true
	}
	return "", false
}

// Upward yields path and then each directory above it, ending with Top.
func Upward(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(path) && path != Top {
			path = Dir(path)
		}
	}
}

// Above yields each directory above path, nearest first.
func Above(path string) iter.Seq[string] {
	if path == Top {
		return func(func(string) bool) {}
	}
	return Upward(Dir(path))
}

// Names yields the components of path; none for Top.
func Names(path string) iter.Seq[string] {
	if path == Top {
		return func(func(string) bool) {}
	}
	return strings.SplitSeq(path, "/")
}

// Compare orders paths so that a directory comes directly before all that lies below it.
func Compare(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == Top:
		return -1
	case b == Top:
		return 1
	}
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// Valid reports whether path is clean and relative.
func Valid(path string) bool {
	climbing := true
	for name := range Names(path) {
		climbing = climbing && name == Up
		if name == "" || name == "." || name == Up && !climbing || strings.IndexByte(name, 0) >= 0 {
			return false
		}
	}
	return true
}

// Outside reports whether path leads out of the workspace.
func Outside(path string) bool { return path == Up || strings.HasPrefix(path, "../") }

// OnlyClimbs reports whether a valid path is that of a directory above the workspace.
func OnlyClimbs(path string) bool { return path == Up || strings.HasSuffix(path, "/..") }

// InGit reports whether path has a ".git" component.
func InGit(path string) bool {
	return path == ".git" || strings.HasPrefix(path, ".git/") || strings.HasSuffix(path, "/.git") || strings.Contains(path, "/.git/")
}

// Set is a set of paths.
type Set map[string]bool

// Covers reports whether path, or a directory above it, is in the set.
func (s Set) Covers(path string) bool {
	if len(s) == 0 {
		return false
	}
	for above := range Upward(path) {
		if s[above] {
			return true
		}
	}
	return false
}

// AddAbove adds every directory above path.
func (s Set) AddAbove(path string) {
	for above := range Above(path) {
		if s[above] {
			return
		}
		s[above] = true
	}
}

// AddUpward adds dir and every directory above it.
func (s Set) AddUpward(dir string) {
	s.AddAbove(dir)
	s[dir] = true
}
