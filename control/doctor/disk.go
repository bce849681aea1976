package doctor

import (
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/control/internal/workspace"
)

const (
	fullBytes, lowBytes   = 8 << 20, 1 << 30
	fullInodes, lowInodes = 100, 10_000
)

// checkDisks looks at the disk of the stores, and at that of the workspace at root, which may be "".
func checkDisks(root string) Check {
	const move = "set XDG_STATE_HOME to a directory on another disk, after committing what is staged."
	w, err := workspace.At("/")
	if err != nil {
		return failedWith(err, "")
	}
	states := filepath.Dir(w.StateDir)
	existing := states
	for existing != "/" {
		if _, err := os.Stat(existing); err == nil {
			break
		}
		existing = filepath.Dir(existing)
	}
	name := "the store in " + control.Path(states).Display()
	if err := unix.Access(existing+"/", unix.W_OK|unix.X_OK); err != nil {
		return failed("Make "+shellWord(existing)+" a directory that you can write to, or set XDG_STATE_HOME to one.", "%s cannot be written: %v", name, err)
	}
	store, kind := checkSpace(existing, name, "Free some space: `stagefs gc --keep 0` drops a project's history. Or "+move)
	if store.Status == OK && (kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC) {
		store = warning("To keep it, "+move, "%s is in memory: staged work is lost at a restart", name)
	}
	if root == "" || store.failed() {
		return store
	}
	project, _ := checkSpace(root, "the project", "Free some space there: a commit builds each new file beside the old one.")
	if project.failed() || project.Status == Warning && store.Status == OK {
		return project
	}
	return store
}

// checkSpace also returns the filesystem's magic number.
func checkSpace(dir, name, fix string) (Check, int64) {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return failed("Check that its disk is mounted.", "cannot examine the disk of %s: %v", name, err), 0
	}
	free := disk.Bavail * uint64(disk.Frsize)
	check := passed("%s free for %s", humanize.IBytes(free), name)
	// Some filesystems have no fixed number of inodes, and report none.
	switch counted := disk.Files > 0; {
	case free < fullBytes:
		check = failed(fix, "only %s", check.Detail)
	case counted && disk.Ffree < fullInodes:
		check = failed(fix, "only %d inodes free for %s", disk.Ffree, name)
	case free < lowBytes:
		check = warning(fix, "only %s", check.Detail)
	case counted && disk.Ffree < lowInodes:
		check = warning(fix, "only %d inodes free for %s", disk.Ffree, name)
	}
	return check, disk.Type
}
