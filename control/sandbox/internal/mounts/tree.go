package mounts

import (
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Clone returns a detached copy of the mounts at and below a path.
func Clone(path string) (tree int, err error) {
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
}

// newFilesystem returns a detached mount of a new filesystem. Options are names and values in turn.
func newFilesystem(kind string, options ...string) (tree int, err error) {
	setup, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer func() { _ = unix.Close(setup) }()
	for option := range slices.Chunk(options, 2) {
		if err := unix.FsconfigSetString(setup, option[0], option[1]); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(setup); err != nil {
		return -1, err
	}
	return unix.Fsmount(setup, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID)
}

// Attach mounts a detached tree.
func Attach(tree int, path string) error {
	return unix.MoveMount(tree, "", unix.AT_FDCWD, path, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func makeReadOnly(dir int, path string) error {
	err := unix.MountSetattr(dir, path, unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	if err == unix.ENOSYS {
		return fmt.Errorf("read-only mounts need Linux 5.12: %w", err)
	}
	return err
}

func descriptorPath(fd int) string {
	return "/proc/self/fd/" + strconv.Itoa(fd)
}
