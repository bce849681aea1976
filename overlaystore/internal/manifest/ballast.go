package manifest

import (
	"os"

	"golang.org/x/sys/unix"
)

// The ballast is a file that only holds space. Discarding the file that filled the disk takes a
// little room itself, and this is where it comes from.
const (
	ballastName = "ballast"
	ballastSize = 2 * reserveStep
)

// MakeRoom gives up the ballast if the disk is nearly full, and takes it again when it is not.
func (m *Manifest) MakeRoom() {
	var disk unix.Statfs_t
	if unix.Statfs(m.dir, &disk) != nil {
		return
	}
	switch path, free := m.Path(ballastName), disk.Bavail*uint64(disk.Bsize); {
	case free < ballastSize:
		_ = os.Remove(path)
	case free > 8*ballastSize:
		if fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600); err == nil {
			_ = unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, ballastSize)
			_ = unix.Close(fd)
		}
	}
}
