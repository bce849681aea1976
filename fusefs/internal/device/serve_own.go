//go:build !gofuseserver

package device

import "github.com/hanwen/go-fuse/v2/fuse"

// Serve answers requests until the kernel has let go of the mount, and then closes the device.
func (d *Device) Serve(served fuse.RawFileSystem, options *fuse.MountOptions) {
	newServer(d, served, options).run()
	d.file.Close()
}
