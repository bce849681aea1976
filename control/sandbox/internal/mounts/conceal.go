package mounts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// Conceal is Hide for a path that programs go on using. A regular file stays one, so that a write to
// it fails instead of vanishing.
func (l *Layout) Conceal(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		l.replace(l.resolve(path), nil)
	} else if err == nil {
		l.Hide(path)
	}
}

// replace puts a read-only file with that content in the place of a path.
func (l *Layout) replace(path string, content []byte) {
	// Older kernels bind only from attached mounts, so a directory is borrowed for a moment.
	const borrowed = "/dev"
	if err := unix.Mount("tmpfs", borrowed, "tmpfs", 0, ""); err != nil {
		l.fail(err)
		return
	}
	copied := filepath.Join(borrowed, strconv.Itoa(len(l.layers)))
	writeErr := os.WriteFile(copied, content, 0o444)
	tree, cloneErr := Clone(copied)
	l.add(layer{path: path, tree: tree, seal: true}, errors.Join(writeErr, cloneErr, unix.Unmount(borrowed, unix.MNT_DETACH)))
}

// KeepConcealed hides paths again for as long as this process lives. The kernel drops a mount when
// someone outside replaces the file under it, as editors and logins do.
//
// A path that is missing now is hidden when it appears only if the command cannot have made it.
func KeepConcealed(paths []string) error {
	var guarded []string
	for _, path := range paths {
		if at := nearestExisting(path); at == path || unix.Access(at, unix.W_OK) == unix.EROFS {
			guarded = append(guarded, path)
		}
	}
	if len(guarded) == 0 {
		return nil
	}
	watcher, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("inotify: %w", err)
	}
	concealAgain(watcher, guarded)
	go func() {
		for events := make([]byte, 64<<10); ; concealAgain(watcher, guarded) {
			if _, err := unix.Read(watcher, events); err != nil && err != unix.EINTR {
				return
			}
		}
	}()
	return nil
}

// concealAgain watches before it looks, so that nothing appears unseen in between.
func concealAgain(watcher int, paths []string) {
	for _, path := range paths {
		_, _ = unix.InotifyAddWatch(watcher, nearestExisting(filepath.Dir(path)), unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_ONLYDIR)
		if isBare(path) {
			var layout Layout
			layout.Hide(path)
			_ = layout.Apply() // it has gone again, and its return will be heard of
		}
	}
}

// isBare reports whether a path exists with nothing mounted on it. A link is not followed: the
// command might choose where it leads.
func isBare(path string) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return false
	}
	return stat.Attributes_mask&^stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

func nearestExisting(path string) string {
	for unix.Access(path, unix.F_OK) != nil && path != "/" {
		path = filepath.Dir(path)
	}
	return path
}
