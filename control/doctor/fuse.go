package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/control/internal/workspace"
	"stagefs/control/sandbox"
	"stagefs/fusefs"
)

func checkDevice() Check {
	const device = "/dev/fuse"
	if info, err := os.Stat(device); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return failed("Run `sudo modprobe fuse`. Give a container --device /dev/fuse.", "there is no %s", device)
	}
	fd, err := unix.Open(device, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return failed("Run `sudo chmod 666 /dev/fuse`, which is its usual mode. Give a container --device /dev/fuse.",
			"cannot open %s: %v", device, err)
	}
	_ = unix.Close(fd)
	return passed("%s can be opened", device)
}

func fusermountPath() (string, error) {
	if path, err := exec.LookPath("fusermount3"); err == nil {
		return path, nil
	}
	return exec.LookPath("/bin/fusermount3")
}

func checkFusermount() Check {
	path, err := fusermountPath()
	if err != nil {
		return failed("Run `sudo apt-get install fuse3`, or install your system's fuse3 package.", "fusermount3 is not installed")
	}
	return passed("%s", path)
}

// checkMounting mounts an empty filesystem where and as a daemon would, and unmounts it.
func checkMounting() Check {
	trial, _ := workspace.At(fmt.Sprintf("/doctor-%d", os.Getpid())) // checkDisks reports a missing state directory
	const session = "trial"
	dir := trial.DefaultMountPoint(session)
	defer func() {
		for _, made := range []string{dir, filepath.Dir(dir), trial.RuntimeDir(), trial.StateDir} {
			_ = os.Remove(made)
		}
	}()
	if err := trial.MakeDefaultMountPoint(session); err != nil {
		return failedWith(err, "Set XDG_RUNTIME_DIR to a directory of your own.")
	}
	if err := fusefs.Try(dir); err != nil {
		return failed(mountingFix(dir), "a trial mount failed: %s", strings.TrimSuffix(err.Error(), "; staged work is safe"))
	}
	return passed("a trial mount worked")
}

func mountingFix(dir string) string {
	path, _ := fusermountPath()
	info, err := os.Stat(path)
	barred, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	switch {
	case os.Geteuid() == 0 || err != nil:
	case barred == 1:
		return "fusermount3 is set-user-ID, which this process may not use. Turn off no-new-privileges in the container, or NoNewPrivileges in the service."
	case info.Mode()&os.ModeSetuid == 0:
		return "fusermount3 must be set-user-ID root. Reinstall fuse3, and keep other copies than its own out of PATH."
	}
	return cmp.Or(fusefs.BarredPlace(dir),
		"Give a container --cap-add SYS_ADMIN --security-opt apparmor=unconfined. Elsewhere, `sudo dmesg` shows what was denied.")
}

func failedWith(err error, fix string) Check {
	if known, ok := errors.AsType[*control.Error](err); ok {
		return failed(known.Remedy, "%s", known.Message)
	}
	return failed(fix, "%v", err)
}

// checkMounts finds the user's mounts, in any workspace, whose daemon has gone or is silent.
func checkMounts(ctx context.Context) Check {
	views, err := workspace.Views()
	if err != nil {
		return failed("Mount /proc.", "cannot read the mount table: %v", err)
	}
	var dirs []string
	for _, view := range views {
		if slices.Contains(strings.Split(view.VFSOptions, ","), fmt.Sprintf("user_id=%d", os.Getuid())) {
			dirs = append(dirs, view.Mountpoint)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answers := make([]error, len(dirs))
	var probes sync.WaitGroup
	for i, dir := range dirs {
		probes.Go(func() { answers[i] = sandbox.ProbeMount(ctx, dir) })
	}
	probes.Wait()

	var details, fixes []string
	for i, dir := range dirs {
		switch shown := control.Path(dir).Display(); {
		case answers[i] == nil:
		case errors.Is(answers[i], unix.ENOTCONN):
			details = append(details, shown+" has lost its daemon")
			fixes = append(fixes, "Run `fusermount3 -uz "+shellWord(dir)+"`, or any stagefs command in its project.")
		default:
			details = append(details, shown+" does not answer")
			fixes = append(fixes, "If it stays silent, kill the daemon of its project, which `pgrep -af 'daemon serve'` shows.")
		}
	}
	if details == nil {
		return passed("none")
	}
	return failed(strings.Join(append(slices.Compact(fixes), "Staged work is safe."), "\n"), "%s", strings.Join(details, "; "))
}
