// Package restrict takes rights away from the calling thread, and so from what that starts.
//
// Trap: lock the goroutine to its thread first, and never unlock it. The other threads keep their
// rights on purpose: the supervisor must stay out of the command's reach.
package restrict

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// rootKeeps is what root's work on files, and as other users, needs. None of it can change mounts.
const rootKeeps = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_DAC_READ_SEARCH |
	1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_SETFCAP |
	1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_KILL

// DropCapabilities gives up what a new user namespace granted: all of it, but for rootKeeps.
func DropCapabilities() error {
	var sets [2]unix.CapUserData
	if os.Geteuid() == 0 {
		sets[0] = unix.CapUserData{Effective: rootKeeps, Permitted: rootKeeps}
		// Root regains its bounding set at every exec.
		for capability := range uintptr(64) {
			if uint64(rootKeeps)&(1<<capability) != 0 {
				continue
			}
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err == unix.EINVAL {
				break // past the last one that this kernel knows
			} else if err != nil {
				return fmt.Errorf("drop capability %d: %w", capability, err)
			}
		}
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	// This thread is now the command's equal, but shares its memory with privileged ones.
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
