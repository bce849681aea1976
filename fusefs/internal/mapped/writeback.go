// Package mapped brings in what programs have written through shared mappings of a mount's files.
//
// The kernel tells a FUSE filesystem neither of a mapping nor of a dirty page, and syncfs returns
// before such pages have been written. Only a call on one file waits for them. So a Finder looks in
// /proc for the files that are mapped, and WriteBack has a helper make that call on each.
package mapped

import (
	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/helper"
)

// File is a file of the mount.
type File struct {
	Node, Ino uint64
	Path      string
}

const role helper.Role[[]File, []File] = "stagefs-writeback"

func init() {
	role.Serve(func(mountpoint string, files []File) (missed []File) {
		for _, file := range files {
			if !writeBack(mountpoint, file) {
				missed = append(missed, file)
			}
		}
		return missed
	})
}

// WriteBack returns when the dirty pages of the files have been written. It returns the files that
// could not be reached by their path, or not be written.
func WriteBack(mountpoint string, files []File) (missed []File) {
	if len(files) == 0 {
		return nil
	}
	process, err := role.Start(mountpoint)
	if err != nil {
		return files
	}
	defer process.Stop()
	if missed, err = process.Ask(files); err != nil {
		return files
	}
	return missed
}

// writeBack does not use fsync, which would also wait for the disk.
func writeBack(mountpoint string, file File) bool {
	fd, err := helper.Open(mountpoint, file.Path, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	var stat unix.Stat_t
	written := unix.Fstat(fd, &stat) == nil && stat.Ino == file.Ino &&
		unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil
	// On older kernels a page counts as written once it is queued, and it is close that waits.
	return unix.Close(fd) == nil && written
}
