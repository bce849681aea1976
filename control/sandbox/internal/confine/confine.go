// Package confine decides what a confined command may see and write, and says so to a Layout.
// SeparateServers is the small part of that which every run needs.
//
// Mounts do this work, not Landlock's filesystem rules. Those forbid every later mount, even in a
// new namespace, and so would break the sandboxes that Codex and others build for themselves.
//
// Trap: it reads the process's environment and looks at the view's surroundings, so only the
// supervisor may use it, after it has taken on the command's environment.
package confine

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"stagefs/control/sandbox/internal/mounts"
)

// Policy is one command's confinement.
type Policy struct {
	Workspace, Dir string
	Argv           []string
	Profile        string   // an agent's name; by default it is taken from Argv
	Allow          []string // paths to leave writable
	Protected      []string // directories that nothing may open
	NoNetwork      bool
}

// Arrange adds the policy's layers. The view goes on top of them.
func (p Policy) Arrange(layout *mounts.Layout) error {
	p.Workspace = resolved(p.Workspace)
	layout.Freeze()
	layout.Devices()
	layout.Keep("/proc") // a nested sandbox writes its id maps there
	if os.Geteuid() == 0 {
		// Root owns these, and needs no capability to change the kernel through them.
		for _, path := range existing("/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus") {
			layout.ReadOnly(path)
		}
	}
	p.reveal(layout, p.cover(layout))
	for _, path := range existing(serviceSockets()...) {
		if !within(p.Workspace, path) {
			layout.Hide(path)
		}
	}
	if err := p.open(layout); err != nil {
		return err
	}
	if os.Getenv("TMPDIR") != "" {
		return os.Setenv("TMPDIR", "/tmp")
	}
	return nil
}

// cover empties the directories where programs meet. Hiding single sockets would not do: a service
// that restarts makes a new one.
func (p Policy) cover(layout *mounts.Layout) (covered []string) {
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
			if dir != "/" && !slices.Contains(covered, dir) && !within(p.Workspace, dir) {
				group.empty(dir)
				covered = append(covered, dir)
			}
		}
	}
	return covered
}

// reveal brings back, read-only, the entries of covered directories that the command cannot do
// without. A whole entry comes back, since programs look beside themselves.
func (p Policy) reveal(layout *mounts.Layout, covered []string) {
	program, _ := exec.LookPath(p.Argv[0])
	self, _ := os.Executable()
	needed := append(filepath.SplitList(os.Getenv("PATH")), p.Workspace, p.Dir, os.Getenv("HOME"), program, self)
	var entries []string
	for _, path := range slices.Concat(needed, existing(needed...)) {
		for path = filepath.Clean(path); filepath.IsAbs(path) && path != "/" && !slices.Contains(covered, path); path = filepath.Dir(path) {
			if slices.Contains(covered, filepath.Dir(path)) {
				entries = append(entries, path)
				break
			}
		}
	}
	if !p.NoNetwork {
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
	if config := resolved("/etc/resolv.conf"); within("/run", config) && !within(paths[0], config) {
		paths = append(paths, config)
	}
	return paths
}

// serviceSockets are ways to have a command run outside, where they do not lie in a covered directory.
func serviceSockets() []string {
	paths := []string{
		inHome(".docker/run"), inHome(".docker/desktop"),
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
func (p Policy) open(layout *mounts.Layout) error {
	profiled, err := p.profilePaths()
	if err != nil {
		return err
	}
	for _, path := range existing(profiled...) {
		if p.refusal(path) == "" && !within(p.Workspace, path) {
			layout.Keep(path)
		}
	}
	for _, named := range p.Allow {
		if within(p.Workspace, resolved(named)) {
			continue // the view is writable, and the real tree must not be
		}
		path, err := filepath.EvalSymlinks(named)
		if err != nil {
			return fmt.Errorf("cannot allow %q: %w", named, err)
		}
		if reason := p.refusal(path); reason != "" {
			return fmt.Errorf("cannot allow %q: %s", named, reason)
		}
		layout.Keep(path)
	}
	return nil
}

func (p Policy) refusal(path string) string {
	if path == "/" {
		return "that would confine nothing"
	}
	for _, dir := range existing(p.Protected...) {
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

// resolved follows the links in as much of an absolute path as exists.
func resolved(path string) string {
	if followed, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return followed
	}
	return filepath.Join(resolved(filepath.Dir(path)), filepath.Base(path))
}

func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, dir+"/")
}
