package restrict

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock's versions, by what they added.
const (
	abiTruncate = 3 // Linux 6.2
	abiScopes   = 6 // Linux 6.12
)

const (
	fileWrites = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	allWrites  = fileWrites | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_SYM
)

// oldLandlockError names the first kernel that would do.
type oldLandlockError string

func (e oldLandlockError) Error() string {
	return "this kernel lacks the Landlock of Linux " + string(e) + " or has it turned off"
}
func (oldLandlockError) Unwrap() error { return errors.ErrUnsupported }

// WriteProtect refuses writes below the protected directories, except below writable.
//
// Landlock can only allow, and a right covers all that lies below. So everything beside the way
// to a protected directory is allowed, and the directories on that way take no new entries.
func WriteProtect(protected []string, writable string) error {
	if landlockABI() < abiTruncate {
		return oldLandlockError("6.2")
	}
	isProtected, leadsToProtected := map[string]bool{}, map[string]bool{}
	for _, path := range protected {
		path, err := filepath.EvalSymlinks(path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		isProtected[path] = true
		for path != "/" {
			path = filepath.Dir(path)
			leadsToProtected[path] = true
		}
	}
	rules, err := newRuleset(unix.LandlockRulesetAttr{Handled_access_fs: allWrites})
	if err != nil {
		return err
	}
	var allowAround func(path string)
	allowAround = func(path string) {
		switch {
		case isProtected[path]:
		case leadsToProtected[path]:
			entries, _ := os.ReadDir(path)
			for _, entry := range entries {
				allowAround(filepath.Join(path, entry.Name()))
			}
		default:
			_ = rules.allowWrites(path, unix.O_NOFOLLOW) // what cannot be opened stays protected
		}
	}
	allowAround("/")
	if err := rules.allowWrites(writable, 0); err != nil {
		return fmt.Errorf("allow writes to %q: %w", writable, err)
	}
	return rules.enforce()
}

// Scope refuses signals to other processes than the thread's descendants, and connections to their
// abstract sockets. Unlike rules on files, it lets a descendant mount in a namespace of its own.
func Scope() error {
	if landlockABI() < abiScopes {
		return oldLandlockError("6.12")
	}
	rules, err := newRuleset(unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET})
	if err != nil {
		return err
	}
	return rules.enforce()
}

func landlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

// ruleset is a Landlock descriptor. go-landlock would restrict every thread of the process.
type ruleset uintptr

func newRuleset(handled unix.LandlockRulesetAttr) (ruleset, error) {
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return 0, os.NewSyscallError("landlock_create_ruleset", errno)
	}
	return ruleset(fd), nil
}

func (r ruleset) allowWrites(path string, openFlags int) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|openFlags, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	// A rule with the rights of a directory is invalid for a file. Asking which it is could block
	// on somebody's dead network mount.
	for _, access := range []uint64{allWrites, fileWrites} {
		rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(r), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
		if errno == 0 {
			return nil
		}
		err = errno
	}
	return err
}

func (r ruleset) enforce() error {
	defer func() { _ = unix.Close(int(r)) }()
	if err := forbidNewPrivileges(); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(r), 0, 0); errno != 0 {
		return os.NewSyscallError("landlock_restrict_self", errno)
	}
	return nil
}

func forbidNewPrivileges() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}
