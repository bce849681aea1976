package workspace

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"

	"stagefs/control"
)

// Views returns the stagefs mounts of this mount namespace, without touching any.
func Views() ([]*mountinfo.Info, error) {
	return mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.stagefs"))
}

// findView returns the place of dir if it lies in a stagefs mount, live or dead.
func findView(states, dir string) (Place, bool, error) {
	views, err := Views()
	if err != nil {
		return Place{}, false, err
	}
	var around *mountinfo.Info
	for _, view := range views {
		if Contains(view.Mountpoint, dir) && (around == nil || len(view.Mountpoint) >= len(around.Mountpoint)) {
			around = view
		}
	}
	if around == nil {
		return Place{}, false, nil
	}
	entries, _ := os.ReadDir(states) // a run hides it, which ends in the error below
	for _, entry := range entries {
		stateDir := filepath.Join(states, entry.Name())
		record, err := readRecord(stateDir)
		if err != nil {
			continue
		}
		for _, mount := range record.Mounts {
			if string(mount.Dir) == around.Mountpoint {
				return Place{
					Workspace: Workspace{Root: string(record.Root), StateDir: stateDir},
					Dir:       dir, Top: around.Mountpoint, Session: mount.Session,
				}, true, nil
			}
		}
	}
	return Place{}, false, control.NewError(control.Rejected,
		fmt.Sprintf("%s is a stagefs view, and its daemon is out of this process's reach", around.Mountpoint),
		"Inside a run, keep the STAGEFS_ variables. Otherwise run the command in the real tree.")
}
