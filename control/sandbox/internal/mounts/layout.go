// Package mounts arranges the filesystem of a fresh mount namespace.
//
// A Layout collects layers, and Apply stacks them: parents before what lies in them, and at one
// path in the order given. A layer takes its source when it is added, so the source may be
// something that another layer covers.
//
// Trap: all of it changes the calling process's namespace. Only a helper process may use it.
package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Layout is a list of mounts to make. It keeps its first error for Apply.
type Layout struct {
	layers []layer
	frozen bool
	err    error
}

type layer struct {
	path string
	tree int    // a detached mount
	link string // if set, the layer is a symbolic link to this instead
	// needed says that it gets a mount point also in a view, which may lack what the real tree has.
	needed bool
	seal   bool // make it read-only once the mount points in it exist
}

// Probe reports whether mounting is permitted. Under Ubuntu's AppArmor rules it is not, although
// the namespace could be made. It also keeps our mounts from propagating out.
func Probe() error {
	return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
}

// Freeze makes everything read-only that no layer covers. Call it before adding any.
func (l *Layout) Freeze() {
	l.frozen = true
	// What is mounted outside later would arrive writable.
	l.fail(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

// View shows the mount at the workspace's path, and keeps it at its own.
func (l *Layout) View(mount, workspace string) {
	l.Bind(mount, l.resolve(workspace))
	l.Keep(mount)
}

// Keep leaves a path as it is now, whatever covers the directories above it.
func (l *Layout) Keep(path string) {
	l.Bind(path, l.resolve(path))
}

// Bind shows source at a path that has no symbolic link in it.
func (l *Layout) Bind(source, path string) {
	tree, err := Clone(source)
	l.add(layer{path: path, tree: tree, needed: true}, err)
}

// ShowMount is ReadOnly for a mount point, of whose filesystem it asks nothing: that may be dead.
// One that cannot be reached is left out.
func (l *Layout) ShowMount(path string) {
	if tree, err := Clone(path); err == nil {
		l.add(layer{path: path, tree: tree}, makeReadOnly(tree, ""))
	}
}

// Innermost returns the path of the layer that decides what is at a path so far; "" if there is none.
func (l *Layout) Innermost(path string) (innermost string) {
	for _, each := range l.layers {
		if strings.HasPrefix(path+"/", each.path+"/") && len(each.path) > len(innermost) {
			innermost = each.path
		}
	}
	return innermost
}

// ReadOnly shows a path, and refuses changes to all that lies below it.
func (l *Layout) ReadOnly(path string) {
	l.bindReadOnly(path, l.resolve(path))
}

// Reveal shows an entry of a covered directory again, read-only, if it exists.
func (l *Layout) Reveal(path string) {
	if target, err := os.Readlink(path); err == nil {
		l.add(layer{path: path, link: target}, nil)
	} else if errors.Is(err, unix.EINVAL) {
		l.ReadOnly(path)
	}
}

// Scratch puts an empty, writable directory in memory in the place of a path. mode is in octal.
func (l *Layout) Scratch(path, mode string) {
	tree, err := newFilesystem("tmpfs", "mode", mode)
	l.add(layer{path: l.resolve(path), tree: tree}, err)
}

// Hide puts an empty, read-only directory or file in the place of a path, if that exists.
func (l *Layout) Hide(path string) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
	case err != nil:
		l.fail(err)
	case info.IsDir():
		tree, err := newFilesystem("tmpfs", "mode", "755")
		l.add(layer{path: l.resolve(path), tree: tree, seal: true}, err)
	default:
		l.bindReadOnly(os.DevNull, l.resolve(path))
	}
}

func (l *Layout) bindReadOnly(source, path string) {
	tree, err := Clone(source)
	if err == nil {
		err = makeReadOnly(tree, "")
	}
	l.add(layer{path: path, tree: tree}, err)
}

func (l *Layout) add(next layer, err error) {
	if err != nil {
		l.fail(fmt.Errorf("prepare a mount for %q: %w", next.path, err))
		return
	}
	l.layers = append(l.layers, next)
}

func (l *Layout) resolve(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	l.fail(err)
	return resolved
}

func (l *Layout) fail(err error) {
	l.err = cmp.Or(l.err, err)
}

// Apply makes the mounts.
func (l *Layout) Apply() error {
	if l.err != nil {
		return l.err
	}
	if l.frozen {
		if err := makeReadOnly(unix.AT_FDCWD, "/"); err != nil {
			return err
		}
	}
	slices.SortStableFunc(l.layers, func(a, b layer) int { return cmp.Compare(len(a.path), len(b.path)) })
	for i, each := range l.layers {
		if !each.needed && isMissingInView(each.path) {
			l.layers[i].seal = false
		} else if err := each.attach(); err != nil {
			return fmt.Errorf("mount on %q: %w", each.path, err)
		}
	}
	for _, each := range l.layers {
		if each.seal {
			const flags = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | unix.MS_NOSUID
			if err := unix.Mount("", descriptorPath(each.tree), "", flags, ""); err != nil {
				return fmt.Errorf("make %q read-only: %w", each.path, err)
			}
		}
		if each.link == "" {
			_ = unix.Close(each.tree)
		}
	}
	return nil
}

// isMissingInView reports whether a view has nothing at a path, so that there is nothing to cover.
func isMissingInView(path string) bool {
	var filesystem unix.Statfs_t
	if err := unix.Faccessat(unix.AT_FDCWD, path, unix.F_OK, 0); err != unix.ENOENT && err != unix.ENOTDIR {
		return false
	}
	return unix.Statfs(nearestExisting(path), &filesystem) == nil && filesystem.Type == unix.FUSE_SUPER_MAGIC
}

func (l layer) attach() error {
	if l.link != "" {
		return errors.Join(os.MkdirAll(filepath.Dir(l.path), 0o755), os.Symlink(l.link, l.path))
	}
	err := Attach(l.tree, l.path)
	if !errors.Is(err, unix.ENOENT) {
		return err
	}
	// The path existed, so it now lies in an empty layer of ours, or in a view that has removed it.
	if err := os.MkdirAll(filepath.Dir(l.path), 0o755); err != nil {
		return err
	}
	source, err := os.Stat(descriptorPath(l.tree))
	if err != nil {
		return err
	}
	if source.IsDir() {
		err = unix.Mkdir(l.path, 0o700)
	} else {
		err = unix.Mknod(l.path, unix.S_IFREG|0o600, 0)
	}
	if err != nil {
		return err
	}
	return Attach(l.tree, l.path)
}
