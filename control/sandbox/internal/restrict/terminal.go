package restrict

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ForbidTyping refuses the ioctls that push input into a terminal. The owner's shell would read
// that input, and run it, once the command had exited.
func ForbidTyping() error {
	if err := forbidNewPrivileges(); err != nil {
		return err
	}
	const (
		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		answer  = unix.BPF_RET | unix.BPF_K
		// A 64-bit process can also enter the kernel through its 32-bit tables.
		ioctl32, ioctlX32 = 54, 0x40000000 | 514
	)
	request := uint32(24) // in seccomp_data, the half of the second argument that ioctl looks at
	if bigEndian := binary.NativeEndian.Uint16([]byte{0, 1}) == 1; bigEndian {
		request += 4
	}
	filter := []unix.SockFilter{
		{Code: load, K: 0}, // the call's number comes first, so the kernel can skip us for other calls
		{Code: ifEqual, K: unix.SYS_IOCTL, Jt: 2},
		{Code: ifEqual, K: ioctl32, Jt: 1},
		{Code: ifEqual, K: ioctlX32, Jf: 4},
		{Code: load, K: request},
		{Code: ifEqual, K: unix.TIOCSTI, Jt: 1},
		{Code: ifEqual, K: unix.TIOCLINUX, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, older kernels slow a filtered process down with mitigations.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
