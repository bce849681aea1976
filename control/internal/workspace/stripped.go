package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
)

var (
	runVariables   = []string{"STAGEFS_SOCKET", "STAGEFS_SESSION", "STAGEFS_WORKSPACE", "STAGEFS_MOUNT"}
	storeVariables = []string{"XDG_STATE_HOME", "XDG_RUNTIME_DIR"}
)

// FindStripped is Find for a process whose parent may have kept its environment from it, as Codex does
// with an MCP server. It sets the variables that it finds elsewhere. doubt, if set, says that the store
// may not be the one that the user's other commands have. In a run, Place.Session may be empty.
func FindStripped(dir string) (place Place, doubt string, err error) {
	above := ancestorEnvironments()
	adopt(runVariables, above)
	if socket := mountedRunSocket(); socket != "" && os.Getenv("STAGEFS_SOCKET") == "" {
		return findByRunSocket(dir, socket)
	}
	home := os.Getenv("HOME")
	adopt(storeVariables, slices.DeleteFunc(above, func(env environment) bool { return home != "" && env["HOME"] != home }))
	place, err = Find(dir)
	if err != nil || place.RunSocket != "" || filepath.IsAbs(os.Getenv("XDG_STATE_HOME")) {
		return place, "", err
	}
	_, missing := os.Stat(place.StoreDir())
	elsewhere := daemonEnvironments(place.Root)
	switch {
	case missing != nil && len(elsewhere) > 0:
		adopt(storeVariables, elsewhere)
		place, err = Find(dir)
		return place, fmt.Sprintf("XDG_STATE_HOME is not set, so the store is that of the project's running daemon, in %s", place.StateDir), err
	case len(elsewhere) > 0:
		doubt = fmt.Sprintf("this project also has a store below %s", elsewhere[0]["XDG_STATE_HOME"])
	case missing != nil:
		doubt = "that is a new store"
	default:
		return place, "", nil
	}
	return place, fmt.Sprintf("XDG_STATE_HOME is not set, so changes are staged in %s, and %s. "+
		"If your shell sets XDG_STATE_HOME, give it to this server too, or stagefs will not show them there", place.StateDir, doubt), nil
}

type environment map[string]string

// adopt takes variables from the first environment that has the first of them, unless ours has that one.
func adopt(names []string, environments []environment) {
	at := slices.IndexFunc(environments, func(env environment) bool { return filepath.IsAbs(env[names[0]]) })
	if at < 0 || os.Getenv(names[0]) != "" {
		return
	}
	for _, name := range names {
		if value := environments[at][name]; value != "" && os.Getenv(name) == "" {
			_ = os.Setenv(name, value) // it came from an environment, so it is valid
		}
	}
}

// procList returns a file of a process that has entries which end in NUL; nothing if it cannot be read.
func procList(pid, name string) []string {
	content, _ := os.ReadFile(filepath.Join("/proc", pid, name))
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

func environmentOf(pid string) environment {
	env := environment{}
	for _, entry := range procList(pid, "environ") {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// ancestorEnvironments has the parent's first.
func ancestorEnvironments() (found []environment) {
	for pid := strconv.Itoa(os.Getppid()); pid != "" && pid != "0"; {
		found = append(found, environmentOf(pid))
		status, _ := os.ReadFile(filepath.Join("/proc", pid, "status"))
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
	return found
}

// daemonEnvironments are those of the user's daemons for root whose store is not in the usual place.
func daemonEnvironments(root string) (found []environment) {
	usual, _ := statesDir()
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if !slices.Equal(procList(process.Name(), "cmdline")[1:], []string{"daemon", "serve", root}) {
			continue
		}
		env := environmentOf(process.Name())
		base := env["XDG_STATE_HOME"]
		if filepath.IsAbs(base) && env["HOME"] == os.Getenv("HOME") && Resolve(filepath.Join(base, "stagefs")) != usual {
			found = append(found, env)
		}
	}
	return found
}

// mountedRunSocket returns the socket that a run leaves in sight, by mounting it over its hidden directory.
// It tells of the run where no ancestor can be read.
func mountedRunSocket() string {
	mounts, _ := mountinfo.GetMounts(func(mount *mountinfo.Info) (skip, stop bool) {
		matches, _ := filepath.Match("run-*.sock", filepath.Base(mount.Mountpoint))
		isOurs := matches && strings.HasPrefix(filepath.Base(filepath.Dir(filepath.Dir(mount.Mountpoint))), "stagefs")
		return !isOurs, false
	})
	if len(mounts) == 0 {
		return ""
	}
	return mounts[len(mounts)-1].Mountpoint
}

func findByRunSocket(dir, socket string) (place Place, doubt string, err error) {
	if place.Dir, err = physical(dir); err != nil {
		return place, "", err
	}
	views, err := Views()
	if err != nil {
		return place, "", err
	}
	for _, view := range views {
		if Contains(view.Mountpoint, place.Dir) {
			place.RunSocket, place.Root, place.Top = socket, view.Mountpoint, view.Mountpoint
			return place, "", nil
		}
	}
	place, err = place.inRun(socket)
	return place, "", err
}
