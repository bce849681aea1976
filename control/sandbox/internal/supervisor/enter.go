package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/control/sandbox/internal/confine"
	"stagefs/control/sandbox/internal/mounts"
	"stagefs/control/sandbox/internal/relay"
	"stagefs/control/sandbox/internal/restrict"
)

// enterNamespace puts the view at the workspace's path.
func enterNamespace(plan Plan) error {
	if err := mounts.Probe(); err != nil {
		return &NoNamespaceError{"mounting in one: " + err.Error()}
	}
	if plan.FetchMount {
		if err := relay.Fetch(plan.Relay, plan.Mount); err != nil {
			return err
		}
	}
	if err := checkMounted(plan); err != nil {
		return err
	}
	if plan.Policy.Network != nil {
		if err := enterNetwork(plan); err != nil {
			return err
		}
	}
	if err := arrangeMounts(plan); errors.Is(err, errors.ErrUnsupported) {
		return refusal("protect what lies outside the view", err)
	} else if err != nil {
		return err
	}
	if err := mounts.KeepConcealed(plain(plan.Policy.HiddenPaths)); err != nil {
		say(fmt.Sprintf("%v, so a hidden file of the home shows if it is replaced during the run", err))
	}
	if err := restrict.DropCapabilities(); err != nil || !plan.Policy.Confine {
		return err
	}
	if err := restrict.ForbidTyping(); err != nil {
		return refusal("keep the command from typing into the terminal", err)
	}
	err := restrict.Scope()
	if errors.Is(err, errors.ErrUnsupported) {
		say(fmt.Sprintf("%v, so the command can still signal your other processes and reach abstract sockets", err))
		return nil
	}
	return err
}

func arrangeMounts(plan Plan) error {
	var layout mounts.Layout
	bounds := confine.Bounds{
		Policy: plan.Policy, Workspace: plan.Workspace, Dir: plan.Dir, Command: plan.Argv[0], Protected: slices.Concat(plan.Hidden, plan.ReadOnly),
	}
	if err := bounds.Arrange(&layout); err != nil {
		return err
	}
	if err := confine.SeparateServers(&layout, plan.Workspace, plan.Argv[0]); err != nil {
		return err
	}
	for _, path := range plan.ReadOnly {
		layout.ReadOnly(path)
	}
	for _, path := range plan.Hidden {
		layout.Hide(path)
	}
	layout.View(plan.Mount, plan.Workspace)
	if plan.Socket != "" && !plan.Owner {
		layout.Keep(plan.Socket)
	}
	return layout.Apply()
}

// enterWithoutNamespace protects the real tree where it is.
func enterWithoutNamespace(plan Plan) error {
	denied := fmt.Errorf("user namespaces are not allowed here (%s)", plan.NoNamespace)
	switch {
	case plan.Policy.Confine:
		return refusal("confine the command", denied)
	case plan.Policy.Network != nil:
		return refusal("cut off the network", denied)
	}
	if err := checkMounted(plan); err != nil {
		return err
	}
	protected := slices.Concat([]string{plan.Workspace}, plan.ReadOnly, plan.Hidden)
	if err := restrict.WriteProtect(protected, plan.Mount); errors.Is(err, errors.ErrUnsupported) {
		return refusal("protect the real tree", fmt.Errorf("%w, and %w", denied, err))
	} else if err != nil {
		return err
	}
	if plan.Mount == plan.Workspace {
		say(fmt.Sprintf("%v, so the command can read the store and reach the owner's socket", denied))
		return nil
	}
	say(fmt.Sprintf("%v, so the view is at %q\n"+
		"  The project's own path shows the real tree. Landlock refuses writes there, and new files in the directories above it.\n"+
		"  Left open: modes and times in the real tree, reading the store, and the owner's socket.",
		denied, plan.Mount))
	return nil
}

// checkMounted refuses a bare mount point, where writes would be neither staged nor real.
func checkMounted(plan Plan) error {
	mount := plan.Mount
	if mount == plan.Workspace {
		return nil // immediate mode
	}
	var filesystem unix.Statfs_t
	if err := unix.Statfs(mount, &filesystem); err != nil {
		return fmt.Errorf("cannot use the view at %q: %w", mount, err)
	}
	if filesystem.Type == unix.FUSE_SUPER_MAGIC {
		return nil
	}
	if entries, err := os.ReadDir(mount); err != nil || len(entries) > 0 {
		return err
	}
	return fmt.Errorf("nothing is mounted at %q: the daemon is in another mount namespace, so run `stagefs daemon stop` and try again", mount)
}

func refusal(asked string, cause error) error {
	return unsupportedError(fmt.Sprintf("cannot %s, so nothing was run: %v", asked, cause))
}

func plain(paths []control.Path) (names []string) {
	for _, path := range paths {
		names = append(names, string(path))
	}
	return names
}
