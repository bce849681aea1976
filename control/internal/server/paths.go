package server

import (
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/files"
	"stagefs/control/internal/workspace"
	"stagefs/overlaystore"
)

// storePaths checks that paths from a client stay inside the workspace, and cleans them.
func storePaths(paths []control.Path) ([]string, error) {
	if paths != nil && len(paths) == 0 {
		// A host whose user selected nothing must not commit or discard everything.
		return nil, invalidf("paths is empty; leave it out to mean every path")
	}
	var cleaned []string
	for _, p := range paths {
		name, err := files.Clean(p)
		if err != nil {
			return nil, err
		}
		cleaned = append(cleaned, name)
	}
	return cleaned, nil
}

// sessionPaths is storePaths that also takes those of a session's other roots: "../client/x", or absolute.
func (c *conn) sessionPaths(requested string, paths []control.Path) ([]string, error) {
	leaves := func(path control.Path) bool {
		return filepath.IsAbs(string(path)) || strings.HasPrefix(string(path), "../")
	}
	if !slices.ContainsFunc(paths, leaves) {
		return storePaths(paths)
	}
	session, err := c.sessionToRead(requested)
	if err != nil {
		return nil, err
	}
	var roots []overlaystore.Root
	if session != nil {
		roots = session.Roots()
	}
	cleaned := make([]string, len(paths))
	for i, path := range paths {
		if !leaves(path) {
			if cleaned[i], err = files.Clean(path); err != nil {
				return nil, err
			}
			continue
		}
		cleaned[i] = filepath.Clean(string(path))
		_, _, found := overlaystore.RootOf(roots, cleaned[i])
		if !found && !workspace.Contains(c.workspace.Root, c.absolute(path)) {
			cleaned[i], found = inRoot(roots, c.absolute(path))
		}
		if !found || hasNUL(cleaned[i]) || len(cleaned[i]) > files.MaxPathBytes {
			return nil, invalidf("%.300s is outside the workspace %s, and in no other root of the session", path.Display(), c.workspace.Root)
		}
	}
	return cleaned, nil
}

func plainPaths(paths []control.Path) []string {
	return convert(paths, func(path control.Path) string { return string(path) })
}

func (c *conn) selection(requested string, paths []control.Path, ignored bool) (overlaystore.Selection, error) {
	cleaned, err := c.sessionPaths(requested, paths)
	return overlaystore.Selection{Paths: cleaned, Ignored: ignored}, err
}

func wirePaths(paths []string) control.List[control.Path] {
	return convert(paths, func(name string) control.Path { return control.Path(name) })
}

func pathReasons(failures []overlaystore.Failure) control.List[control.PathReason] {
	return convert(failures, func(failure overlaystore.Failure) control.PathReason {
		return control.PathReason{Path: control.Path(failure.Path), Reason: failure.Reason}
	})
}

func convert[From, To any](items []From, one func(From) To) control.List[To] {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}
