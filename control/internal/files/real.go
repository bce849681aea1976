package files

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore"
)

// realWriter changes the real tree, below the descriptor of its top.
type realWriter struct{ root int }

// in opens a directory for use. Its path held no link, so one that has appeared is not followed.
func (w realWriter) in(dir step, use func(fd int) error) error {
	fd, err := unix.Openat2(w.root, dir.path, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS,
	})
	if errors.Is(err, unix.ELOOP) {
		return unix.ESTALE
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func (w realWriter) mkdir(dir step, made *step) error {
	return w.in(dir, func(fd int) error { return unix.Mkdirat(fd, made.name(), 0o777) })
}

func (w realWriter) remove(dir, child step) error {
	flags := 0
	if child.isDir() {
		flags = unix.AT_REMOVEDIR
	}
	return w.in(dir, func(fd int) error { return unix.Unlinkat(fd, child.name(), flags) })
}

func (w realWriter) rename(from, to place, flags uint32) error {
	return w.in(from.parent(), func(fromDir int) error {
		return w.in(to.parent(), func(toDir int) error {
			return renameAt(fromDir, from.last().name(), toDir, to.last().name(), flags)
		})
	})
}

// renameAt falls back on a look before the rename where the filesystem, as NFS, takes no flags.
func renameAt(fromDir int, from string, toDir int, to string, flags uint32) error {
	err := unix.Renameat2(fromDir, from, toDir, to, uint(flags))
	if flags == 0 || !errors.Is(err, unix.EINVAL) {
		return err
	}
	if unix.Fstatat(toDir, to, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW) == nil {
		return unix.EEXIST
	}
	return unix.Renameat(fromDir, from, toDir, to)
}

func (w realWriter) put(dir, file step, content []byte, ifUnchanged bool) error {
	return w.in(dir, func(fd int) error {
		temporary := overlaystore.TempName()
		err := build(fd, temporary, file, content)
		if err == nil {
			err = install(fd, temporary, file, ifUnchanged)
		}
		if err != nil {
			_ = unix.Unlinkat(fd, temporary, 0)
		}
		return err
	})
}

// build makes the new file durable, so that a power loss leaves the old content or the new.
func build(dir int, name string, old step, content []byte) error {
	mode := uint32(0o666)
	if old.exists() {
		mode = 0o600
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), old.path)
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		return err
	}
	if old.exists() {
		// Only root can give a file away, but any member can keep its group.
		_ = unix.Fchown(fd, -1, int(old.GID))
		_ = unix.Fchown(fd, int(old.UID), -1)
		copyXattrs(fd, fmt.Sprintf("/proc/self/fd/%d/%s", dir, old.name()))
		if err := unix.Fchmod(fd, old.Mode&0o777); err != nil {
			return err
		}
	}
	return file.Sync()
}

// copyXattrs copies those that this user may set, access control lists among them.
func copyXattrs(fd int, from string) {
	const largest = 64 << 10 // of a list, and of a value
	buffer := make([]byte, largest)
	size, _ := unix.Llistxattr(from, buffer)
	for name := range strings.SplitSeq(string(buffer[:max(size, 0)]), "\x00") {
		if size, err := unix.Lgetxattr(from, name, buffer); err == nil && name != "security.capability" {
			_ = unix.Fsetxattr(fd, name, buffer[:size], 0)
		}
	}
}

func install(dir int, temporary string, file step, ifUnchanged bool) error {
	if !file.exists() {
		return staleIfTaken(renameAt(dir, temporary, dir, file.name(), unix.RENAME_NOREPLACE))
	}
	// An editor takes no lock, so this look is as late as it can be.
	var now unix.Stat_t
	err := unix.Fstatat(dir, file.name(), &now, unix.AT_SYMLINK_NOFOLLOW)
	if err != nil || ifUnchanged && (now.Ctim.Nano() != file.Ctime || now.Size != file.Size) {
		return unix.ESTALE
	}
	return unix.Renameat(dir, temporary, dir, file.name())
}
