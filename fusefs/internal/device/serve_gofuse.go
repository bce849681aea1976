//go:build gofuseserver

package device

import (
	"fmt"
	"log/slog"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Serve leaves the requests to go-fuse's own server. This build is only for `make bench-loop`, which
// measures what the readers of this package gain.
func (d *Device) Serve(served fuse.RawFileSystem, options *fuse.MountOptions) {
	defer d.file.Close()
	_ = unix.SetNonblock(d.fd, false) // fails only for a closed descriptor
	fd, err := unix.FcntlInt(uintptr(d.fd), unix.F_DUPFD_CLOEXEC, 0)
	var server *fuse.Server
	if err == nil {
		server, err = fuse.NewServer(served, fmt.Sprintf("/dev/fd/%d", fd), options)
	}
	if err != nil {
		slog.Error("cannot serve the mount", "error", err)
		return
	}
	server.Serve()
}
