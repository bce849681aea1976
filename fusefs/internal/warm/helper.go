package warm

import (
	"os"

	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/helper"
)

const role helper.Role[string, listing] = "stagefs-warmer"

type listing struct {
	Names   int
	Subdirs []string
}

func init() { role.Serve(list) }

// list makes the kernel learn the names of a directory. It reads no file, since the session notes
// what it has read.
func list(mountpoint, dir string) (found listing) {
	// The view lists a directory in one step, behind which a program could have to wait.
	const maxDirBytes = 512 << 10
	fd, err := helper.Open(mountpoint, dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return found
	}
	opened := os.NewFile(uintptr(fd), dir)
	defer opened.Close()
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Size > maxDirBytes {
		return found
	}
	entries, _ := opened.ReadDir(-1)
	for _, entry := range entries {
		if entry.IsDir() {
			found.Subdirs = append(found.Subdirs, entry.Name())
		}
	}
	found.Names = len(entries)
	// Git asks for this in every directory, and a listing does not tell the kernel what is missing.
	_ = unix.Fstatat(fd, ".gitignore", &stat, unix.AT_SYMLINK_NOFOLLOW)
	return found
}
