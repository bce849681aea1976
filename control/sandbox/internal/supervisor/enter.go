package supervisor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	if err := errors.Join(checkMounted(plan), reachHome(plan)); err != nil {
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

// reachHome makes sure of the home's mount, and tells that who this is.
func reachHome(plan Plan) error {
	home := plan.Policy.Home
	if home == nil || home.View == "" {
		return nil
	}
	mount := string(home.View)
	if plan.Relay != "" && !isFUSE(mount) {
		if err := relay.Fetch(plan.Relay, mount); err != nil {
			return err
		}
	}
	if !isFUSE(mount) {
		return fmt.Errorf("cannot use the view of the home at %q: run `stagefs daemon stop` and try again", mount)
	}
	if home.Key != "" {
		_, _ = os.Lstat(filepath.Join(mount, home.Key)) // there is no such file
	}
	return nil
}

func isFUSE(path string) bool {
	var filesystem unix.Statfs_t
	return unix.Statfs(path, &filesystem) == nil && filesystem.Type == unix.FUSE_SUPER_MAGIC
}

func arrangeMounts(plan Plan) error {
	var layout mounts.Layout
	bounds := confine.Bounds{
		Policy: plan.Policy, Workspace: plan.Workspace, Dir: plan.Dir, Command: plan.Argv[0], Protected: slices.Concat(plan.Hidden, plan.ReadOnly),
		Owner: plan.Owner,
	}
	if plan.Nested {
		if err := bounds.Inherit(plan.Mount); err != nil {
			return err
		}
	}
	if bounds.Home != nil && bounds.Home.View == "" {
		bounds.Home = nil // with no daemon to stage it, it is as read-only as the rest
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
	for _, root := range bounds.Roots {
		layout.Bind(string(root.View), string(root.Dir))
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
	case plan.Policy.Home != nil:
		return refusal("stage the home", denied)
	case len(plan.Policy.Also) > 0:
		return refusal("stage another directory", denied)
	}
	if err := checkMounted(plan); err != nil {
		return err
	}
	protected := slices.Concat([]string{plan.Workspace}, plan.ReadOnly, plan.Hidden)
	for _, root := range plan.Policy.Roots {
		protected = append(protected, string(root.Dir))
		say(fmt.Sprintf("%v, so %q cannot be staged, and is read-only", denied, string(root.Dir)))
	}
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
