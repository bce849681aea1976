package views

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/control/internal/workspace"
	"stagefs/overlaystore"
)

func mountPointError(dir, reason string) error {
	return control.NewError(control.Invalid, fmt.Sprintf("cannot mount at %s: %s", control.Path(dir).Display(), reason),
		"Name a new or empty directory outside the workspace, or none.")
}

// checkMountPoint refuses a directory that a user may not mount on. It looks at the disk only once
// the name is known to lead into no view, and then follows no link, which could.
func (m *Manager) checkMountPoint(dir string) error {
	w := m.config.Workspace
	switch {
	case !filepath.IsAbs(dir) || dir != filepath.Clean(dir) || strings.ContainsRune(dir, 0):
		return mountPointError(dir, "it is not a clean, absolute path")
	case workspace.Contains(w.Root, dir):
		return mountPointError(dir, "it is inside the workspace")
	case workspace.Contains(dir, w.Root):
		return mountPointError(dir, "it is above the workspace")
	case slices.ContainsFunc(w.PrivateDirs(), func(private string) bool { return workspace.Contains(private, dir) }):
		return mountPointError(dir, "it is among stagefs's own files")
	case slices.ContainsFunc(m.config.Roots(), func(root overlaystore.Root) bool { return workspace.Contains(root.Dir, dir) }):
		return mountPointError(dir, "a session stages the directory that it is in")
	}
	mounts, err := workspace.Views()
	if err != nil {
		return err
	}
	for _, mount := range mounts {
		if workspace.Contains(mount.Mountpoint, dir) {
			return mountPointError(dir, "a view is already mounted at "+mount.Mountpoint)
		}
	}
	err = checkEmpty(dir)
	switch {
	case err == nil || errors.Is(err, unix.ENOENT):
		return nil
	case errors.Is(err, unix.ELOOP):
		return mountPointError(dir, "its path holds a symbolic link")
	default:
		return mountPointError(dir, err.Error())
	}
}

func checkEmpty(dir string) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), dir)
	defer file.Close()
	if _, err := file.Readdirnames(1); !errors.Is(err, io.EOF) {
		return errors.New("it is not empty")
	}
	return nil
}

// isMounted asks the mount table. If that cannot be read, it assumes so.
func isMounted(dir string) bool {
	mounts, err := workspace.Views()
	return err != nil || slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool { return mount.Mountpoint == dir })
}
