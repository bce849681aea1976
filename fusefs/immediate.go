package fusefs

import (
	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// NewImmediate mounts the real tree itself at dir, for a session that stages nothing. The kernel
// keeps no names or attributes, since nothing would take them back.
func NewImmediate(realTree, dir string, options Options) (*Mount, error) {
	if err := checkMachine(options); err != nil {
		return nil, err
	}
	root, err := fs.NewLoopbackRoot(realTree)
	if err != nil {
		return nil, err
	}
	settings := &fs.Options{NullPermissions: true, MountOptions: fuse.MountOptions{DisabledCapabilities: fuse.CAP_PASSTHROUGH}}
	m := &Mount{dir: dir, options: options, done: make(chan struct{})}
	if err := m.serve(newAppendingLoopback(root, settings), &settings.MountOptions, func() {}); err != nil {
		return nil, err
	}
	return m, nil
}
