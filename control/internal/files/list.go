package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control"
)

// List is fs.list.
func (s *Service) List(ctx context.Context, session Session, params control.ListParams) (control.ListResult, error) {
	var result control.ListResult
	name, err := Clean(cmp.Or(params.Path, "."))
	switch {
	case err != nil:
		return result, err
	case params.Depth < 0 || params.MaxEntries < 0:
		return result, invalidf("depth and max_entries cannot be negative")
	case params.MaxEntries > MaxEntries:
		return result, tooLargef("max_entries is more than the limit of %d", MaxEntries)
	}
	params.Depth, params.MaxEntries = cmp.Or(params.Depth, 1), cmp.Or(params.MaxEntries, defaultEntries)
	err = s.look(ctx, session, describe("list", name), func(c *call) error {
		result.Revision = session.Revision()
		top, err := c.toList(name, strings.HasSuffix(string(params.Path), "/"))
		if err != nil {
			return err
		}
		found := []step{top}
		if top.isDir() {
			found, result.Truncated, err = c.descend(top, params)
		}
		slices.SortFunc(found, directoriesFirst)
		result.Entries = make([]control.Entry, len(found))
		for i, s := range found {
			result.Entries[i] = entryOf(s)
		}
		return err
	})
	return result, err
}

// toList returns the directory that a path leads to or, unless it must be one, what has that name.
// It keeps the caller's path, so that entries lie below it even if it leads through a link.
func (c *call) toList(name string, mustBeDir bool) (step, error) {
	p, err := c.find(name, true)
	if err == nil && mustBeDir && !p.last().isDir() {
		err = unix.ENOTDIR
	} else if !mustBeDir && (err != nil || !p.last().isDir()) {
		p, err = c.find(name, false)
	}
	if err != nil {
		return step{}, err
	}
	return step{name, p.last().Attr}, nil
}

// descend goes level by level, so that a listing which is cut short loses its deepest entries.
func (c *call) descend(top step, params control.ListParams) (found []step, truncated bool, err error) {
	level := []step{top}
	for depth := 0; depth < params.Depth && len(level) > 0; depth++ {
		start := len(found)
		for _, dir := range level {
			children, err := c.children(dir)
			if depth > 0 && (errors.Is(err, unix.EACCES) || errors.Is(err, unix.ESTALE)) {
				continue // unreadable, or just removed
			}
			if err = cmp.Or(err, c.ctx.Err()); err != nil {
				return nil, false, err
			}
			children = slices.DeleteFunc(children, func(s step) bool { return !params.IncludeHidden && s.name()[0] == '.' })
			slices.SortFunc(children, directoriesFirst)
			if found = append(found, children...); len(found) > params.MaxEntries {
				return found[:params.MaxEntries], true, nil
			}
		}
		level = slices.DeleteFunc(slices.Clone(found[start:]), func(s step) bool { return !s.isDir() })
	}
	return found, false, nil
}

func directoriesFirst(a, b step) int {
	switch {
	case a.isDir() == b.isDir():
		return strings.Compare(a.path, b.path)
	case a.isDir():
		return -1
	}
	return 1
}

func entryOf(s step) control.Entry {
	entry := control.Entry{Path: control.Path(s.path), Type: "other", Size: s.Size, Mtime: time.Unix(0, s.Mtime).UTC(), Mode: s.Mode &^ unix.S_IFMT}
	switch s.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		entry.Type = "file"
	case unix.S_IFDIR:
		entry.Type = "directory"
	case unix.S_IFLNK:
		entry.Type = "symlink"
	}
	return entry
}
