package overlaystore_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// files is a tree that can be edited: a directory, or a view. No method follows a symbolic link.
type files interface {
	// write takes O_TRUNC or O_APPEND, and makes the file if need be.
	write(path, text string, flags int) error
	mkdir(path string) error
	symlink(path, target string) error
	link(from, to string) error
	rename(from, to string, flags uint32) error
	chmod(path string, mode uint32) error
	touch(path string) error
	// names fails for what is no directory.
	names(path string) ([]string, error)
	remove(path string, isDir bool) error
}

// runEdits runs statements that "; " separates. The first three verbs make the directories above PATH.
//
//	write PATH TEXT    append PATH TEXT    mkdir PATH          symlink PATH TARGET
//	mv FROM TO         exchange A B        ln FROM TO          chmod PATH OCTAL
//	touch PATH         rm PATH (with all below it)
func runEdits(tree files, script string) error {
	for statement := range strings.SplitSeq(script, "; ") {
		verb, rest, _ := strings.Cut(statement, " ")
		path, argument, _ := strings.Cut(rest, " ")
		if err := runEdit(tree, verb, path, argument); err != nil {
			return fmt.Errorf("%.200s: %w", statement, err)
		}
	}
	return nil
}

func runEdit(tree files, verb, path, argument string) error {
	switch verb {
	case "":
		return nil
	case "write":
		return withParents(tree, path, func() error { return tree.write(path, argument, unix.O_TRUNC) })
	case "append":
		return withParents(tree, path, func() error { return tree.write(path, argument, unix.O_APPEND) })
	case "mkdir":
		return withParents(tree, path, func() error { return tree.mkdir(path) })
	case "symlink":
		return tree.symlink(path, argument)
	case "mv":
		return tree.rename(path, argument, 0)
	case "exchange":
		return tree.rename(path, argument, unix.RENAME_EXCHANGE)
	case "ln":
		return tree.link(path, argument)
	case "chmod":
		mode, err := strconv.ParseUint(argument, 8, 32)
		if err != nil {
			return err
		}
		return tree.chmod(path, uint32(mode))
	case "touch":
		return tree.touch(path)
	case "rm":
		return removeTree(tree, path)
	}
	return fmt.Errorf("unknown verb %q", verb)
}

func withParents(tree files, path string, create func() error) error {
	err := create()
	if dir := relpath.Dir(path); errors.Is(err, unix.ENOENT) && dir != relpath.Top {
		if err = withParents(tree, dir, func() error { return tree.mkdir(dir) }); err == nil {
			err = create()
		}
	}
	return err
}

func removeTree(tree files, path string) error {
	names, err := tree.names(path)
	for _, name := range names {
		if err := removeTree(tree, relpath.Join(path, name)); err != nil {
			return err
		}
	}
	return tree.remove(path, err == nil)
}

// disk is a directory. Its paths may be of any length.
type disk struct{ *realtree.Tree }

func (d disk) write(path, text string, flags int) error {
	fd, err := d.OpenAt(path, unix.O_WRONLY|unix.O_CREAT|flags, 0o644)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, []byte(text))
	return errors.Join(err, unix.Close(fd))
}

func (d disk) mkdir(path string) error {
	return d.At(path, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o755) })
}

func (d disk) symlink(path, target string) error {
	return d.At(path, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) })
}

func (d disk) atBoth(from, to string, use func(fromDir int, oldName string, toDir int, newName string) error) error {
	return d.At(from, func(fromDir int, oldName string) error {
		return d.At(to, func(toDir int, newName string) error { return use(fromDir, oldName, toDir, newName) })
	})
}

func (d disk) link(from, to string) error {
	return d.atBoth(from, to, func(fromDir int, oldName string, toDir int, newName string) error {
		return unix.Linkat(fromDir, oldName, toDir, newName, 0)
	})
}

func (d disk) rename(from, to string, flags uint32) error {
	return d.atBoth(from, to, func(fromDir int, oldName string, toDir int, newName string) error {
		return unix.Renameat2(fromDir, oldName, toDir, newName, uint(flags))
	})
}

func (d disk) chmod(path string, mode uint32) error {
	fd, err := d.OpenAt(path, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer realtree.Release(fd)
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode)
}

func (d disk) touch(path string) error {
	return d.At(path, func(dir int, name string) error { return unix.UtimesNanoAt(dir, name, nil, unix.AT_SYMLINK_NOFOLLOW) })
}

func (d disk) names(path string) (names []string, err error) {
	entries, err := d.List(path)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}

func (d disk) remove(path string, isDir bool) error {
	return d.At(path, func(dir int, name string) error {
		if isDir {
			return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
		}
		return unix.Unlinkat(dir, name, 0)
	})
}

// viewFiles makes the requests that the kernel would.
type viewFiles struct{ overlaystore.View }

func (v viewFiles) with(path string, use func(overlaystore.Attr) error) error {
	attr := overlaystore.Attr{ID: overlaystore.RootID, Mode: unix.S_IFDIR}
	for name := range relpath.Names(path) {
		var err error
		if attr, err = v.Lookup(attr.ID, name); err != nil {
			return err
		}
		if attr.ID == 0 {
			return unix.ENOENT
		}
		defer v.Forget(attr.ID, 1)
	}
	return use(attr)
}

func (v viewFiles) inParent(path string, use func(dir uint64, name string) error) error {
	parent, name := relpath.Split(path)
	return v.with(parent, func(dir overlaystore.Attr) error { return use(dir.ID, name) })
}

func (v viewFiles) release(attr overlaystore.Attr, err error) error {
	if err == nil {
		v.Forget(attr.ID, 1)
	}
	return err
}

func (v viewFiles) create(path string, mode uint32, target string) error {
	return v.inParent(path, func(dir uint64, name string) error {
		return v.release(v.Create(dir, name, overlaystore.NewNode{Mode: mode, UID: uint32(os.Getuid()), GID: uint32(os.Getgid()), Target: target}))
	})
}

func (v viewFiles) setAttr(path string, change overlaystore.AttrChange) error {
	return v.with(path, func(attr overlaystore.Attr) error {
		if change.Mode != nil && attr.Mode&unix.S_IFMT == unix.S_IFLNK {
			return unix.ELOOP
		}
		_, err := v.SetAttr(attr.ID, change)
		return err
	})
}

func (v viewFiles) write(path, text string, flags int) error {
	err := v.create(path, unix.S_IFREG|0o644, "")
	if errors.Is(err, unix.EEXIST) {
		if err = nil; flags == unix.O_TRUNC {
			err = v.setAttr(path, overlaystore.AttrChange{Size: new(int64(0))})
		}
	}
	if err != nil || text == "" {
		return err
	}
	return v.with(path, func(attr overlaystore.Attr) error {
		_, err := v.Write(attr.ID, []byte(text), attr.Size, overlaystore.WriteOptions{Append: true})
		return err
	})
}

func (v viewFiles) mkdir(path string) error { return v.create(path, unix.S_IFDIR|0o755, "") }

func (v viewFiles) symlink(path, target string) error {
	return v.create(path, unix.S_IFLNK|0o777, target)
}

func (v viewFiles) link(from, to string) error {
	return v.with(from, func(attr overlaystore.Attr) error {
		return v.inParent(to, func(dir uint64, name string) error { return v.release(v.Link(attr.ID, dir, name)) })
	})
}

func (v viewFiles) rename(from, to string, flags uint32) error {
	return v.inParent(from, func(fromDir uint64, oldName string) error {
		return v.inParent(to, func(toDir uint64, newName string) error { return v.Rename(fromDir, oldName, toDir, newName, flags) })
	})
}

func (v viewFiles) chmod(path string, mode uint32) error {
	return v.setAttr(path, overlaystore.AttrChange{Mode: &mode})
}

func (v viewFiles) touch(path string) error {
	return v.setAttr(path, overlaystore.AttrChange{Mtime: new(time.Now().UnixNano())})
}

func (v viewFiles) names(path string) (names []string, err error) {
	err = v.with(path, func(dir overlaystore.Attr) error {
		return v.ReadDir(dir.ID, 0, false, func(name string, _ uint64, _ overlaystore.Attr) bool {
			if name != "." && name != ".." {
				names = append(names, name)
			}
			return true
		})
	})
	slices.Sort(names)
	return names, err
}

func (v viewFiles) remove(path string, isDir bool) error {
	return v.inParent(path, func(dir uint64, name string) error { return v.Remove(dir, name, isDir) })
}
