// Package workspace says which workspace a directory belongs to, and where that workspace keeps
// its files. Clients and the daemon share it.
//
// Find gives a Place: a Workspace as seen from one directory, which may be in the real tree, in a
// mount, or in a run. A workspace has one state directory, named after its path:
//
//	$XDG_STATE_HOME/stagefs/NAME-HASH/
//	    store/        the overlaystore
//	    git/          scratch space of gitctl
//	    daemon.json   the Record: the daemon's socket and mounts
//	    daemon.lock   held by the daemon for its whole life
//	    start.lock    held by the client that starts a daemon
//	    daemon.log
//	    audit.jsonl   the audit journal
//	    mounts/       default mount points, if the runtime directory is a temporary one
//
// and its daemon has one runtime directory:
//
//	$XDG_RUNTIME_DIR/stagefs/HASH/
//	    control.sock  the owner's socket
//	    run-N.sock    the restricted socket of a mounted session
//	    mounts/SESSION  a default mount point
//
// Traps: clients may disagree about XDG_RUNTIME_DIR, so they learn the socket from the Record. Any
// stat in a dead mount fails, so Find goes by getcwd and the mount table there. Find is on the path
// of every command, and starts no process, but for git in a home that is a repository.
package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stagefs/control"
)

// Workspace is a project directory and the home of its state.
type Workspace struct {
	// Root is the real tree: absolute, and free of symbolic links.
	Root     string
	StateDir string
}

// At returns the workspace whose real tree is root.
func At(root string) (Workspace, error) {
	states, err := statesDir()
	return in(states, root), err
}

func in(states, root string) Workspace {
	// The hash tells workspaces apart; the name is for people.
	name := strings.Map(func(r rune) rune {
		if r > ' ' && r <= '~' && r != '/' {
			return r
		}
		return '_'
	}, filepath.Base(root))
	return Workspace{Root: root, StateDir: filepath.Join(states, fmt.Sprintf("%.40s-%s", name, shortHash(root)))}
}

func shortHash(path string) string {
	sum := sha256.Sum256([]byte(path))
	return hex.EncodeToString(sum[:8])
}

// StoreDir is the directory of the overlaystore.
func (w Workspace) StoreDir() string { return filepath.Join(w.StateDir, "store") }

// DaemonLock is the file that the daemon keeps locked.
func (w Workspace) DaemonLock() string { return filepath.Join(w.StateDir, "daemon.lock") }

// StartLock is the file that a client locks while it starts a daemon.
func (w Workspace) StartLock() string { return filepath.Join(w.StateDir, "start.lock") }

// Log is the daemon's standard error.
func (w Workspace) Log() string { return filepath.Join(w.StateDir, "daemon.log") }

// RuntimeDir is where a daemon started from this environment puts its sockets.
func (w Workspace) RuntimeDir() string {
	// The same tree under another XDG_STATE_HOME has a daemon of its own.
	return filepath.Join(runtimesDir(), shortHash(w.StateDir))
}

// LockDir holds the locks on real files that all of the user's daemons share.
func (w Workspace) LockDir() string { return filepath.Join(runtimesDir(), "locks") }

// PrivateDirs hold the stores and sockets of all of the user's workspaces.
func (w Workspace) PrivateDirs() []string { return []string{filepath.Dir(w.StateDir), runtimesDir()} }

// Check refuses a workspace that would stage stagefs's own files.
func (w Workspace) Check() error {
	for _, own := range []struct{ what, dir, variable string }{
		{"state", filepath.Dir(w.StateDir), "XDG_STATE_HOME"},
		{"runtime", runtimesDir(), "XDG_RUNTIME_DIR"},
	} {
		relation := "contains"
		if Contains(own.dir, w.Root) {
			relation = "lies in"
		} else if !Contains(w.Root, own.dir) {
			continue
		}
		return control.NewError(control.Failed,
			fmt.Sprintf("cannot stage %s: it %s the %s directory %s", w.Root, relation, own.what, own.dir),
			fmt.Sprintf("Run stagefs in a project's own directory, or set %s to a directory outside it.", own.variable))
	}
	return nil
}

// MakeRuntimeDir creates RuntimeDir, and makes sure that nobody else controls the way to it.
func (w Workspace) MakeRuntimeDir() error {
	parent := runtimesDir()
	if err := os.Mkdir(parent, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return control.NewError(control.Failed, "cannot make the runtime directory: "+err.Error(),
			"Set XDG_RUNTIME_DIR to a directory of your own, or unset it.")
	}
	info, err := os.Lstat(parent)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || !info.IsDir() || int(stat.Uid) != os.Geteuid() || info.Mode().Perm()&0o077 != 0 {
		return control.NewError(control.Failed,
			fmt.Sprintf("the runtime directory %s is not a directory that only you can use", parent),
			"If it is yours, run `chmod 700` on it. Otherwise set XDG_RUNTIME_DIR to a directory of your own.")
	}
	return os.MkdirAll(w.RuntimeDir(), 0o700)
}

// DefaultMountPoint is where a session is mounted unless its owner names a directory.
func (w Workspace) DefaultMountPoint(session string) string {
	if w.runtimeDirIsSwept() {
		return filepath.Join(w.StateDir, "mounts", session)
	}
	return filepath.Join(w.RuntimeDir(), "mounts", session)
}

// runtimeDirIsSwept reports whether `rm -rf /tmp/*` or its like would reach RuntimeDir, and spare the
// store. It would walk into a mount there, and delete the project in that session.
func (w Workspace) runtimeDirIsSwept() bool {
	if !filepath.IsAbs(os.Getenv("XDG_RUNTIME_DIR")) {
		return true
	}
	return slices.ContainsFunc([]string{os.TempDir(), "/tmp", "/var/tmp"}, func(dir string) bool {
		return filepath.IsAbs(dir) && Contains(Resolve(dir), w.RuntimeDir()) && !Contains(Resolve(dir), w.StateDir)
	})
}

// MakeDefaultMountPoint creates DefaultMountPoint.
func (w Workspace) MakeDefaultMountPoint(session string) error {
	if err := w.MakeRuntimeDir(); err != nil {
		return err
	}
	return os.MkdirAll(w.DefaultMountPoint(session), 0o700)
}

// TidyRuntimeDir removes the sockets and, if no mount point is left, RuntimeDir. It must never
// recurse: a mount may still be there.
func (w Workspace) TidyRuntimeDir() {
	dir := w.RuntimeDir()
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		_ = os.Remove(filepath.Join(dir, entry.Name()))
	}
	_ = os.Remove(dir)
}

// statesDir and runtimesDir ignore a relative path, as the XDG specification asks.
func statesDir() (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(base) {
		base = filepath.Join(os.Getenv("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(base) {
		return "", control.NewError(control.Failed, "there is no place for the store: neither XDG_STATE_HOME nor HOME is set",
			"Set one of them to an absolute path.")
	}
	return Resolve(filepath.Join(base, "stagefs")), nil
}

func runtimesDir() string {
	if base := os.Getenv("XDG_RUNTIME_DIR"); filepath.IsAbs(base) {
		return filepath.Join(Resolve(base), "stagefs")
	}
	base := os.TempDir()
	if !filepath.IsAbs(base) {
		base = "/tmp"
	}
	return filepath.Join(Resolve(base), fmt.Sprintf("stagefs-%d", os.Geteuid()))
}
