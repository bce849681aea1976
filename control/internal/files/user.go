package files

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// user applies the checks that the kernel makes for a program in the mount.
type user struct {
	uid, gid, umask uint32
	groups          []int
}

func currentUser() (user, error) {
	// The only way to read the umask is to set it; a file made meanwhile is merely private.
	umask := unix.Umask(0o077)
	unix.Umask(umask)
	groups, err := os.Getgroups()
	return user{uint32(os.Geteuid()), uint32(os.Getegid()), uint32(umask), append(groups, os.Getegid())}, err
}

// may reports whether the user has all of some rights: R_OK, W_OK and X_OK.
func (u user) may(s step, rights uint32) bool {
	granted := s.Mode
	switch {
	case u.uid == 0:
		return true
	case u.uid == s.UID:
		granted >>= 6
	case slices.Contains(u.groups, int(s.GID)):
		granted >>= 3
	}
	return granted&rights == rights
}

// checkName says why the user cannot make, replace or remove a name in dir.
func (u user) checkName(dir, child step) error {
	switch {
	case !u.may(dir, unix.W_OK|unix.X_OK):
		return unix.EACCES
	case child.exists() && dir.Mode&unix.S_ISVTX != 0 && u.uid != 0 && u.uid != dir.UID && u.uid != child.UID:
		return unix.EPERM
	}
	return nil
}

// checkPlace is checkName for the first name that a change to p touches.
func (u user) checkPlace(p place) error {
	first := slices.IndexFunc(p, func(s step) bool { return !s.exists() })
	if first < 0 {
		first = len(p) - 1
	}
	return u.checkName(p[first-1], p[first])
}
