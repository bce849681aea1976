package main_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A fingerprint maps each path of a tree to its type, mode, and content or link target.
type fingerprint map[string]string

// fingerprint describes the real tree, .git included.
func (p *project) fingerprint() fingerprint {
	p.t.Helper()
	return fingerprintOf(p.t, p.real)
}

func fingerprintOf(t *testing.T, top string) fingerprint {
	t.Helper()
	return fingerprintBelow(t, top, "")
}

// fingerprintBelow describes one path of a tree, with all that lies below it.
func fingerprintBelow(t *testing.T, top, name string) fingerprint {
	t.Helper()
	found := fingerprint{}
	noError(t, filepath.WalkDir(filepath.Join(top, name), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == top {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content := ""
		switch {
		case info.Mode().IsRegular():
			content, err = hashOfFile(path)
		case info.Mode()&fs.ModeSymlink != 0:
			content, err = os.Readlink(path)
		}
		found[path[len(top)+1:]] = info.Mode().String() + " " + content
		return err
	}))
	return found
}

func hashOfFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return fmt.Sprintf("%d bytes %.8x", size, hash.Sum(nil)), err
}

// without leaves out everything that has, or lies below, one of the names, such as ".git".
func (f fingerprint) without(names ...string) fingerprint {
	return f.except(func(path, _ string) bool {
		return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return slices.Contains(names, part) })
	})
}

// except returns a copy that lacks the entries for which drop is true.
func (f fingerprint) except(drop func(path, description string) bool) fingerprint {
	kept := maps.Clone(f)
	maps.DeleteFunc(kept, drop)
	return kept
}

func treeDifferences(got, want fingerprint) []string {
	paths := maps.Clone(got)
	maps.Copy(paths, want)
	var differences []string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if got[path] != want[path] {
			differences = append(differences, fmt.Sprintf("%q: got %q, want %q", path, got[path], want[path]))
		}
	}
	return differences
}

func wantSameTree(t *testing.T, what string, got, want fingerprint) {
	t.Helper()
	differences := treeDifferences(got, want)
	if count := len(differences); count > 0 {
		t.Errorf("%s: %d paths differ\n%s", what, count, strings.Join(differences[:min(count, 15)], "\n"))
	}
}
