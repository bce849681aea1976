package supervisor

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"stagefs/control/sandbox/internal/mounts"
	"stagefs/control/sandbox/internal/restrict"
)

// enterNamespace puts the view at the workspace's path, and returns the directory to start in.
func enterNamespace(plan Plan) (dir string, err error) {
	if err := mounts.Probe(); err != nil {
		return "", &NoNamespaceError{"mounting in one: " + err.Error()}
	}
	var layout mounts.Layout
	for _, path := range plan.ReadOnly {
		layout.ReadOnly(path)
	}
	for _, path := range plan.Hidden {
		layout.Hide(path)
	}
	layout.OwnSSHConfig("/etc/ssh/ssh_config")
	layout.View(plan.Mount, plan.Workspace)
	if plan.Socket != "" {
		layout.Keep(plan.Socket)
	}
	if err := layout.Apply(); err != nil {
		return "", err
	}
	return plan.Dir, restrict.DropCapabilities()
}

// enterWithoutNamespace protects the real tree where it is, and returns the directory to start in.
func enterWithoutNamespace(plan Plan) (dir string, err error) {
	protected := slices.Concat([]string{plan.Workspace}, plan.ReadOnly, plan.Hidden)
	if err := restrict.WriteProtect(protected, plan.Mount); errors.Is(err, errors.ErrUnsupported) {
		return "", unsupportedError(fmt.Sprintf(
			"cannot protect the real tree, so nothing was run: user namespaces are not allowed here (%s), and %v.\n"+
				"Allow user namespaces, or work at the path that `stagefs mount` prints.", plan.NoNamespace, err))
	} else if err != nil {
		return "", err
	}
	dir = plan.Dir
	if below, err := filepath.Rel(plan.Workspace, dir); err == nil && filepath.IsLocal(below) {
		dir = filepath.Join(plan.Mount, below)
	}
	say(fmt.Sprintf("user namespaces are not allowed here (%s), so the view is at %s\n"+
		"  The project's own path shows the real tree. Landlock refuses writes there, and new files in the directories above it.\n"+
		"  Left open: modes and times in the real tree, reading the store, and the owner's socket.",
		plan.NoNamespace, plan.Mount))
	return dir, nil
}
