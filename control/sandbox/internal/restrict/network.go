package restrict

import (
	"errors"

	"golang.org/x/sys/unix"
)

// LoopbackOnly moves the thread to a network of its own. It needs the capabilities still.
func LoopbackOnly() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Close(socket))
}
