package files

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/overlaystore"
)

// Clean checks that a path from a client names something inside the workspace, and cleans it.
func Clean(wire control.Path) (string, error) {
	name := string(wire)
	if len(name) > MaxPathBytes {
		return "", invalidf("the path %.80q… is longer than the limit of %d bytes", name, MaxPathBytes)
	}
	names := strings.Split(name, "/")
	switch {
	case name == "" || path.IsAbs(name) || strings.ContainsRune(name, 0) || slices.Contains(names, ".."):
		return "", invalidf("%q is not a path relative to the workspace", name)
	case slices.ContainsFunc(names, func(name string) bool { return len(name) > unix.NAME_MAX }):
		return "", invalidf("a name in %q is longer than the limit of %d bytes", name, unix.NAME_MAX)
	}
	return path.Clean(name), nil
}

// step is a path that leads through no symbolic link. Its ID is 0 if nothing is there.
type step struct {
	path string
	overlaystore.Attr
}

func (s step) name() string        { return path.Base(s.path) }
func (s step) exists() bool        { return s.ID != 0 }
func (s step) is(kind uint32) bool { return s.Mode&unix.S_IFMT == kind }
func (s step) isDir() bool         { return s.is(unix.S_IFDIR) }

// place is the steps from the top of the workspace to a path. Those that exist come first.
type place []step

func (p place) last() step   { return p[len(p)-1] }
func (p place) parent() step { return p[len(p)-2] }
func (p place) isTop() bool  { return len(p) == 1 }

// maxLinks is what Linux follows in one path.
const maxLinks = 40

// resolve finds a clean path. It follows symbolic links as the kernel does, the last one only if
// asked to, and refuses any that leaves the workspace.
func (c *call) resolve(name string, followLast bool) (place, error) {
	top, err := c.view.GetAttr(overlaystore.RootID)
	if err != nil {
		return nil, err
	}
	reached, links := place{{".", top}}, 0
	for ahead := strings.Split(name, "/"); len(ahead) > 0; {
		dir, name := reached.last(), ahead[0]
		ahead = ahead[1:]
		switch {
		case dir.exists() && !dir.isDir():
			return nil, unix.ENOTDIR
		case name == "":
			continue
		case dir.exists() && !c.user.may(dir, unix.X_OK):
			return nil, unix.EACCES
		case name == ".":
			continue
		case name == ".." && reached.isTop():
			return nil, errEscapes
		case name == ".." && !dir.exists():
			return nil, unix.ENOENT
		case name == "..":
			reached = reached[:len(reached)-1]
			continue
		}
		child, err := c.lookup(dir, name)
		if err != nil {
			return nil, err
		}
		if !child.is(unix.S_IFLNK) || len(ahead) == 0 && !followLast {
			reached = append(reached, child)
			continue
		}
		if links++; links > maxLinks {
			return nil, unix.ELOOP
		}
		target, err := c.view.Readlink(child.ID)
		if err != nil {
			return nil, err
		}
		// Under run the view is at the project's own path, so such a link stays in it.
		if path.IsAbs(target) {
			var inside bool
			if target, inside = strings.CutPrefix(target+"/.", c.config.Root+"/"); !inside {
				return nil, errEscapes
			}
			target, reached = strings.TrimSuffix(target, "/."), reached[:1]
		}
		ahead = append(strings.Split(target, "/"), ahead...)
	}
	return reached, nil
}

func (c *call) lookup(dir step, name string) (child step, err error) {
	if child.path = path.Join(dir.path, name); len(child.path) > MaxPathBytes || len(name) > unix.NAME_MAX {
		return step{}, unix.ENAMETOOLONG
	}
	if dir.exists() {
		child.Attr, err = c.view.Lookup(dir.ID, name)
		c.hold(child.Attr)
	}
	return child, err
}

func (c *call) hold(attr overlaystore.Attr) {
	if attr.ID != 0 {
		c.held = append(c.held, attr.ID)
	}
}

// find is resolve for a path that must exist.
func (c *call) find(name string, followLast bool) (place, error) {
	p, err := c.resolve(name, followLast)
	if err == nil && !p.last().exists() {
		err = unix.ENOENT
	}
	return p, err
}

// children returns what a directory holds, in no order.
func (c *call) children(dir step) ([]step, error) {
	if !c.user.may(dir, unix.R_OK) {
		return nil, unix.EACCES
	}
	var found []step
	err := c.view.ReadDir(dir.ID, 0, false, func(name string, _ uint64, attr overlaystore.Attr) bool {
		if name != "." && name != ".." {
			found = append(found, step{path.Join(dir.path, name), attr})
		}
		return true
	})
	if err == nil && len(found) > 0 && !c.user.may(dir, unix.X_OK) {
		return nil, unix.EACCES
	}
	return found, err
}
