package doctor

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control/sandbox"
)

// sysctl returns a kernel setting, or -1 if this kernel lacks it.
func sysctl(name string) int {
	text, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
	if value, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return value
	}
	return -1
}

func setSysctl(setting string) string {
	return "Run `sudo sysctl " + setting + "`, and put that setting in a file in /etc/sysctl.d to keep it."
}

// Landlock's versions, by what stagefs needs of them.
const (
	landlockStandsIn = 3 // Linux 6.2
	landlockScopes   = 6 // Linux 6.12
)

func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

func checkNamespaces() Check {
	return judgeNamespaces(sandbox.ProbeNamespace(), landlockVersion(), sysctl)
}

func judgeNamespaces(denied error, landlock int, sysctl func(name string) int) Check {
	if denied == nil {
		return passed("allowed")
	}
	fix := "Give a container --cap-add SYS_ADMIN --security-opt apparmor=unconfined. Elsewhere, leave the sandbox or chroot that this runs in."
	switch {
	case sysctl("user.max_user_namespaces") == 0:
		fix = setSysctl("user.max_user_namespaces=15000")
	case sysctl("kernel.unprivileged_userns_clone") == 0:
		fix = setSysctl("kernel.unprivileged_userns_clone=1")
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == 1:
		fix = appArmorFix()
	}
	if landlock < landlockStandsIn {
		return failed(fix, "not allowed (%v), and Landlock cannot stand in: run and shell refuse, while mount works", denied)
	}
	return warning(fix, "not allowed (%v): run works at another path than the project's, and refuses --confine, --hide and --no-network", denied)
}

// appArmorFix writes the packaged profile's rule for this very program, wherever it lies.
func appArmorFix() string {
	program, _ := os.Executable()
	profile := "abi <abi/4.0>, profile stagefs " + strconv.Quote(program) + " flags=(unconfined) { userns, }"
	return "AppArmor allows them only to programs that have a profile. Install the .deb, or run:\n" +
		"echo " + shellWord(profile) + " | sudo tee /etc/apparmor.d/stagefs\n" +
		"sudo apparmor_parser --replace /etc/apparmor.d/stagefs"
}

func judgeLandlock(version int) Check {
	const open = "a confined command can signal your other processes and reach abstract sockets"
	switch {
	case version == 0:
		return warning("Use Linux 6.12 or later, with landlock in the list of its lsm= boot parameter.", "not available: "+open)
	case version < landlockScopes:
		return warning("Use Linux 6.12 or later.", "only version %d: "+open, version)
	}
	return passed("version %d", version)
}

// checkInotify compares the limit with the directories of the workspace at root, which may be "".
func checkInotify(root string) Check {
	const slow = "views ask the disk again and again, which is correct but slow"
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return warning(setSysctl("fs.inotify.max_user_instances=1024"), "no instance is left (%v): "+slow, err)
	}
	defer func() { _ = unix.Close(fd) }()
	limit := sysctl("fs.inotify.max_user_watches")
	if own := sysctl("user.max_inotify_watches"); own >= 0 {
		limit = min(limit, own)
	}
	raise := setSysctl("fs.inotify.max_user_watches=" + strconv.Itoa(max(2*limit, 1<<19)))
	if _, err := unix.InotifyAddWatch(fd, "/", unix.IN_DELETE_SELF); err == unix.ENOSPC {
		return warning(raise, "all %d watches are in use: "+slow, limit)
	}
	// Editors and other tools watch the same directories.
	if dirs := countDirs(root); limit >= 0 && dirs > limit/2 {
		return warning(raise, "%d watches, for a project of %d directories or more; once they run out, "+slow, limit, dirs)
	}
	return passed("up to %d watches", limit)
}

// countDirs counts for a second at most.
func countDirs(root string) (count int) {
	deadline := time.Now().Add(time.Second)
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			count++
		}
		if time.Now().After(deadline) {
			return fs.SkipAll
		}
		return nil
	})
	return count
}
