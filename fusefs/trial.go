package fusefs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// Try mounts an empty filesystem at dir just as New would mount a session, and takes it away again.
func Try(dir string) error {
	helperPath, err := checkMachine(Options{})
	if err != nil {
		return err
	}
	m := &Mount{dir: dir, done: make(chan struct{})}
	if err := m.serve(helperPath, fuse.NewDefaultRawFileSystem(), stagedMountOptions(), func() {}); err != nil {
		return err
	}
	// Waiting for the kernel to let go would wait for any namespace that was made meanwhile.
	return unmount(dir, true)
}

// helperProfile is where Ubuntu 25.04 and later have AppArmor's rules for fusermount3.
const helperProfile = "/etc/apparmor.d/fusermount3"

// BarredPlace returns a remedy if AppArmor is likely to be what refused a mount at dir, and otherwise "".
func BarredPlace(dir string) string {
	if _, err := os.Stat(helperProfile); err != nil {
		return ""
	}
	isBelow := func(top string) bool {
		return filepath.IsAbs(top) && strings.HasPrefix(dir+"/", filepath.Clean(top)+"/")
	}
	if slices.ContainsFunc([]string{os.Getenv("HOME"), "/mnt", "/media", "/tmp", "/run/user"}, isBelow) {
		return ""
	}
	return "AppArmor lets fusermount3 mount only under the home, /mnt, /media, /tmp and /run/user. " +
		"Choose a directory there; for the default one, set XDG_RUNTIME_DIR and XDG_STATE_HOME."
}
