package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// NewImmediate mounts the real tree itself at dir, for a session that stages nothing. The kernel
// keeps no names or attributes, since nothing would take them back.
func NewImmediate(realTree, dir string, options Options) (*Mount, error) {
	helperPath, err := checkMachine(options)
	if err != nil {
		return nil, err
	}
	root, err := fs.NewLoopbackRoot(realTree)
	if err != nil {
		return nil, err
	}
	settings := &fs.Options{NullPermissions: true, MountOptions: fuse.MountOptions{DisabledCapabilities: fuse.CAP_PASSTHROUGH}}
	m := &Mount{dir: dir, options: options, done: make(chan struct{})}
	if err := m.serve(helperPath, bufferedLoopback{newAppendingLoopback(root, settings)}, &settings.MountOptions, func() {}); err != nil {
		return nil, err
	}
	return m, nil
}

// bufferedLoopback opens real files without O_DIRECT, which would need the buffers of requests to be aligned.
type bufferedLoopback struct{ fuse.RawFileSystem }

func (l bufferedLoopback) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	in.Flags &^= unix.O_DIRECT
	return l.RawFileSystem.Open(cancel, in, out)
}

func (l bufferedLoopback) Create(cancel <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	in.Flags &^= unix.O_DIRECT
	return l.RawFileSystem.Create(cancel, in, name, out)
}

func (l bufferedLoopback) Tmpfile(cancel <-chan struct{}, in *fuse.CreateIn, out *fuse.CreateOut) fuse.Status {
	in.Flags &^= unix.O_DIRECT
	return l.RawFileSystem.Tmpfile(cancel, in, out)
}
