package workspace

import (
	"path/filepath"
	"strings"
)

// Contains reports whether path is dir or lies below it. Both are absolute and clean.
func Contains(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// Resolve follows the symbolic links in as much of an absolute path as can be reached.
func Resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if path == "/" {
		return path
	}
	return filepath.Join(Resolve(filepath.Dir(path)), filepath.Base(path))
}

// nearest returns the first of dir and the directories above it that matches.
func nearest(dir string, matches func(dir string) bool) (string, bool) {
	for !matches(dir) {
		if dir == "/" {
			return "", false
		}
		dir = filepath.Dir(dir)
	}
	return dir, true
}
