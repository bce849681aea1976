// Package confine turns a policy into the layers of a Layout: what a confined command may write, and
// what any command may see outside the project.
//
// Mounts do this work, not Landlock's filesystem rules. Those forbid every later mount, even in a
// new namespace, and so would break the sandboxes that Codex and others build for themselves.
//
// Trap: it reads the process's environment and looks at the view's surroundings, so only the
// supervisor may use it, after it has taken on the command's environment.
package confine

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/profile"
	"stagefs/control/internal/workspace"
	"stagefs/control/sandbox/internal/mounts"
)

// Bounds are one command's policy, and its place.
type Bounds struct {
	control.Policy
	Workspace, Dir, Command string
	Protected               []string // directories that nothing may open
	Owner                   bool
}

// Arrange adds the policy's layers. The view goes on top of them.
func (b Bounds) Arrange(layout *mounts.Layout) error {
	b.Workspace = workspace.Resolve(b.Workspace)
	if b.Confine {
		if err := b.confine(layout); err != nil {
			return err
		}
	} else if b.Network != nil {
		for _, path := range existing(resolverSockets...) {
			layout.Hide(path)
		}
	}
	b.stageHome(layout)
	if b.Confine || b.Home != nil {
		if err := b.open(layout); err != nil {
			return err
		}
	}
	b.conceal(layout)
	layout.OwnSSHConfig(b.isCovered)
	return b.showNative(layout)
}

// conceal hides the policy's paths outside the project.
func (b Bounds) conceal(layout *mounts.Layout) {
	for _, path := range b.HiddenPaths {
		if b.refusal(string(path)) == "" && !b.isStaged(string(path)) {
			layout.Conceal(string(path))
		}
	}
	for _, path := range b.ShownPaths {
		info, err := os.Lstat(string(path))
		switch path := string(path); {
		case err != nil || b.refusal(path) != "" || b.isStaged(path):
		case b.Confine || b.Home != nil || info.Mode()&fs.ModeSymlink != 0:
			layout.Reveal(path)
		default:
			layout.Keep(path)
		}
	}
}

// isCovered reports whether a path of the machine gives way to the view, or is hidden.
func (b Bounds) isCovered(path string) bool {
	return b.isStaged(path) || slices.ContainsFunc(b.HiddenPaths, func(dir control.Path) bool { return within(string(dir), path) })
}

// resolverSockets would look names up for a command that has a network of its own, and a lookup
// carries data. Confinement hides all of /run anyway.
var resolverSockets = []string{
	"/run/systemd/resolve", "/run/nscd", "/var/run/nscd", "/run/avahi-daemon", "/run/dbus", "/run/host/run/systemd/resolve",
}

func (b Bounds) confine(layout *mounts.Layout) error {
	layout.Freeze()
	layout.Devices()
	layout.Keep("/proc") // a nested sandbox writes its id maps there
	if os.Geteuid() == 0 {
		// Root owns these, and needs no capability to change the kernel through them.
		for _, path := range existing("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus") {
			layout.ReadOnly(path)
		}
	}
	b.reveal(layout, b.cover(layout))
	for _, path := range existing(serviceSockets()...) {
		if !b.isStaged(path) {
			layout.Hide(path)
		}
	}
	if os.Getenv("TMPDIR") != "" {
		return os.Setenv("TMPDIR", "/tmp")
	}
	return nil
}

// cover empties the directories where programs meet. Hiding single sockets would not do: a service
// that restarts makes a new one.
func (b Bounds) cover(layout *mounts.Layout) (covered []string) {
	for _, group := range []struct {
		dirs  []string
		empty func(path string)
	}{
		{[]string{"/run", "/var/run"}, layout.Hide},
		{[]string{"/tmp", "/var/tmp", "/dev/shm"}, func(path string) { layout.Scratch(path, "1777") }},
		{
			[]string{os.Getenv("XDG_RUNTIME_DIR"), "/run/user/" + strconv.Itoa(os.Geteuid())},
			func(path string) { layout.Scratch(path, "700") },
		},
	} {
		for _, dir := range existing(group.dirs...) {
			if dir != "/" && !slices.Contains(covered, dir) && !within(b.Workspace, dir) {
				group.empty(dir)
				covered = append(covered, dir)
			}
		}
	}
	return covered
}

// reveal brings back, read-only, the entries of covered directories that the command cannot do
// without. A whole entry comes back, since programs look beside themselves.
func (b Bounds) reveal(layout *mounts.Layout, covered []string) {
	program, _ := exec.LookPath(b.Command)
	self, _ := os.Executable()
	needed := append(filepath.SplitList(os.Getenv("PATH")), b.Workspace, b.Dir, os.Getenv("HOME"), program, self)
	var entries []string
	for _, path := range slices.Concat(needed, existing(needed...)) {
		for path = filepath.Clean(path); filepath.IsAbs(path) && path != "/" && !slices.Contains(covered, path); path = filepath.Dir(path) {
			if slices.Contains(covered, filepath.Dir(path)) {
				entries = append(entries, path)
				break
			}
		}
	}
	if b.Network == nil {
		entries = append(entries, nameServices()...)
	}
	slices.Sort(entries)
	for _, entry := range slices.Compact(entries) {
		layout.Reveal(entry)
	}
}

// nameServices is what resolving a host's name needs from /run.
func nameServices() []string {
	paths := []string{"/run/systemd/resolve", "/run/nscd"}
	if config := workspace.Resolve("/etc/resolv.conf"); within("/run", config) && !within(paths[0], config) {
		paths = append(paths, config)
	}
	return paths
}

// serviceSockets are ways to have a command run outside, where they do not lie in a covered directory.
func serviceSockets() []string {
	paths := []string{
		expand("~/.docker/run"), expand("~/.docker/desktop"),
		"/var/snap/lxd/common/lxd/unix.socket", "/var/lib/lxd/unix.socket", "/var/lib/incus/unix.socket",
		os.Getenv("SSH_AUTH_SOCK"),
		strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"),
		strings.TrimPrefix(os.Getenv("CONTAINER_HOST"), "unix://"),
	}
	for _, address := range []string{os.Getenv("TMUX"), os.Getenv("DBUS_SESSION_BUS_ADDRESS")} {
		path, _, _ := strings.Cut(strings.TrimPrefix(address, "unix:path="), ",")
		paths = append(paths, path)
	}
	return paths
}

// open leaves the profiles' paths and the allowed ones writable.
func (b Bounds) open(layout *mounts.Layout) error {
	for _, written := range b.ProfilePaths {
		path := workspace.Resolve(string(written.Path))
		if b.refusal(path) != "" || b.isStaged(path) {
			continue
		}
		if written.Own {
			create(path, written.IsFile)
		}
		if _, err := os.Stat(path); err == nil {
			layout.Keep(path)
		}
	}
	for _, allowed := range b.Allow {
		named := string(allowed)
		if b.isStaged(workspace.Resolve(named)) {
			continue // the view is writable, and the real tree must not be
		}
		path, err := filepath.EvalSymlinks(named)
		if err != nil {
			return fmt.Errorf("cannot allow %q: %w", named, err)
		}
		if reason := b.refusal(path); reason != "" {
			return fmt.Errorf("cannot allow %q: %s", named, reason)
		}
		layout.Keep(path)
	}
	return nil
}

// create makes what a program would make on its first use, and could not once confined. It leaves a
// failure for the program to report, if that turns out to need the path.
func create(path string, isFile bool) {
	if !isFile {
		_ = os.MkdirAll(path, 0o700)
		return
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		if filepath.Ext(path) == ".json" {
			_, _ = file.WriteString("{}\n")
		}
		_ = file.Close()
	}
}

func (b Bounds) refusal(path string) string {
	if path == "/" {
		return "that would confine nothing"
	}
	for _, dir := range existing(b.Protected...) {
		if within(dir, path) {
			return fmt.Sprintf("stagefs protects %q", dir)
		}
	}
	return ""
}

// existing returns the absolute paths that exist, with their links followed.
func existing(paths ...string) (found []string) {
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		if path, err := filepath.EvalSymlinks(path); err == nil {
			found = append(found, path)
		}
	}
	return found
}

func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, dir+"/")
}

func expand(template string) string { return profile.Env(os.Environ()).Path(template) }
