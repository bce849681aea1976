package wake

import (
	"errors"

	"golang.org/x/sys/unix"

	"stagefs/fusefs/internal/helper"
)

const role helper.Role[request, unix.Errno] = "stagefs-waker"

func init() {
	role.Serve(func(mountpoint string, r request) unix.Errno {
		errno, _ := errors.AsType[unix.Errno](r.perform(mountpoint))
		return errno
	})
}

type action uint8

const (
	touch action = iota
	makeFile
	makeDir
	remove
)

type request struct {
	Action    action
	Dir, Name string
	// Token is what statfs must give as the number of files.
	Token uint64
}

func (r request) perform(mountpoint string) error {
	dir, err := helper.Open(mountpoint, r.Dir, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	// Anywhere but in a mount that knows this process, what follows would really happen.
	var answer unix.Statfs_t
	if unix.Fstatfs(dir, &answer) != nil || answer.Files != r.Token {
		return unix.ENODEV
	}
	switch r.Action {
	case makeFile:
		return unix.Mknodat(dir, r.Name, unix.S_IFREG, 0)
	case makeDir:
		return unix.Mkdirat(dir, r.Name, 0)
	case remove:
		// Unlink believes a cached absence. An exclusive create always asks again.
		_ = unix.Mknodat(dir, r.Name, unix.S_IFREG, 0)
		return unix.Unlinkat(dir, r.Name, 0)
	default:
		// With both times set the event would be IN_ATTRIB, not IN_MODIFY.
		return unix.UtimesNanoAt(dir, r.Name, []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Nsec: unix.UTIME_NOW}}, unix.AT_SYMLINK_NOFOLLOW)
	}
}
