package fusefs

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func kernelRelease() string {
	var names unix.Utsname
	_ = unix.Uname(&names) // it fails only for a bad address
	return unix.ByteSliceToString(names.Release[:])
}

// keepsMissingNames reports whether a kernel may ignore the notice that a missing name has appeared.
// Linux 6.19 brought that fault. Version numbers do not tell which builds before 7.2 have the fix.
func keepsMissingNames(release string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor)
	return major == 6 && minor >= 19 || major == 7 && minor < 2
}
