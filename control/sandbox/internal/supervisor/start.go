package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control/sandbox/internal/pnpm"
	"stagefs/control/sandbox/internal/relay"
)

// commandError is a command that could not be executed: an exit status, not a failure of ours.
type commandError struct {
	exitCode int
	message  string
}

func (e *commandError) Error() string { return e.message }

// start prepares the surroundings and starts the command. It leaves its thread unprivileged.
func start(plan Plan) (pid int, err error) {
	// From here on this process's environment is the command's.
	for _, variable := range plan.Env {
		if name, value, ok := strings.Cut(variable, "="); ok && name != "" {
			if err := os.Setenv(name, value); err != nil {
				return 0, fmt.Errorf("environment variable %q: %w", name, err)
			}
		}
	}
	if err := withholdDescriptors(plan); err != nil {
		return 0, err
	}
	enter, top, dir := enterNamespace, plan.Workspace, plan.Dir
	if plan.NoNamespace != "" {
		enter, top = enterWithoutNamespace, plan.Mount
		if below, err := filepath.Rel(plan.Workspace, dir); err == nil && filepath.IsLocal(below) {
			dir = filepath.Join(top, below)
		}
	}
	if err := enter(plan); err != nil {
		return 0, err
	}
	if err := unix.Chdir(dir); err != nil {
		return 0, NoDirectoryError(fmt.Sprintf("cannot enter %q in the view of session %s: %v", plan.Dir, plan.Session, err))
	}
	defer func() { _ = unix.Chdir("/") }()
	if err := errors.Join(describeRun(plan, dir), turnOffFileMonitor(plan), pnpm.KeepStore(top, dir, plan.Argv[0])); err != nil {
		return 0, err
	}
	return execute(plan)
}

// withholdDescriptors keeps from the command what the caller leaked, such as /dev/fuse. A foreground
// command gets what the user redirected; if it is confined, only pipes, which lead to no file.
func withholdDescriptors(plan Plan) error {
	if plan.Foreground && !plan.Policy.Confine {
		return nil
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		passes := plan.Foreground && strings.HasPrefix(target, "pipe:")
		if fd, _ := strconv.Atoi(entry.Name()); fd >= firstExtraFD && !passes {
			unix.CloseOnExec(fd)
		}
	}
	return err
}

func describeRun(plan Plan, dir string) error {
	err := errors.Join(
		os.Setenv("STAGEFS_SOCKET", plan.Socket),
		os.Setenv("STAGEFS_SESSION", plan.Session),
		os.Setenv("STAGEFS_WORKSPACE", plan.Workspace),
		os.Setenv("STAGEFS_MOUNT", plan.Mount),
		os.Unsetenv(relay.Variable),
	)
	if plan.Owner && plan.NoNamespace == "" {
		err = errors.Join(err, os.Setenv(relay.Variable, plan.Relay))
	}
	// A PWD that leads here through a symbolic link is the name that the user knows.
	named, namedErr := os.Stat(os.Getenv("PWD"))
	actual, actualErr := os.Stat(".")
	if namedErr != nil || actualErr != nil || !os.SameFile(named, actual) {
		return errors.Join(err, os.Setenv("PWD", dir))
	}
	return err
}

// turnOffFileMonitor keeps git from asking a monitor of the real tree about the view. The view does
// so too, but knows only the daemon's environment and the real repositories. GIT_CONFIG_KEY_n would
// not do: Codex drops variables that have KEY in their name, and git then fails.
func turnOffFileMonitor(plan Plan) error {
	const variable, setting = "GIT_CONFIG_PARAMETERS", "'core.fsmonitor='"
	if plan.Mount == plan.Workspace || strings.HasSuffix(os.Getenv(variable), setting) {
		return nil
	}
	return os.Setenv(variable, strings.TrimSpace(os.Getenv(variable)+" "+setting))
}

// forking is held while the command is being started, and for good once the start is abandoned.
var forking sync.Mutex

// abandonStart leaves no command, whether the start is yet to fork, has just succeeded, or is stuck
// on a mount that does not answer.
func abandonStart() {
	for deadline := time.Now().Add(killPatience); !forking.TryLock() && time.Now().Before(deadline); {
		killDescendants() // a fork returns only when its child has executed the command, or died
		time.Sleep(rescanInterval)
	}
	watchFamily(0).end(0)
}

func execute(plan Plan) (pid int, err error) {
	if _, set := os.LookupEnv("PATH"); !set && !strings.Contains(plan.Argv[0], "/") {
		_ = os.Setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
	}
	attributes := &syscall.ProcAttr{
		Env:   os.Environ(),
		Files: []uintptr{0, 1, 2},
		Sys: &syscall.SysProcAttr{
			Setpgid: plan.Foreground,
			Pgid:    plan.CallerGroup,
			Setsid:  !plan.Foreground,
			Setctty: plan.Terminal,
		},
	}
	if !plan.Policy.Confine {
		attributes.Sys.Pdeathsig = unix.SIGKILL
	}
	forking.Lock()
	defer forking.Unlock()
	if plan.Bridged {
		return syscall.ForkExec("/proc/self/exe", append([]string{BridgeRole}, plan.Argv...), attributes)
	}
	return forkExec(plan.Argv, attributes)
}

// forkExec starts a program as a shell would.
func forkExec(argv []string, attributes *syscall.ProcAttr) (pid int, err error) {
	name := argv[0]
	path, err := lookUp(name)
	if err != nil {
		return 0, &commandError{127, fmt.Sprintf("%q: command not found", name)}
	}
	pid, err = syscall.ForkExec(path, argv, attributes)
	if errors.Is(err, unix.ENOEXEC) { // a script with no #! line, as execvp treats it
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", "--", path}, argv[1:]...), attributes)
	}
	switch {
	case err == nil:
		return pid, nil
	case errors.Is(err, unix.ENOTTY):
		return 0, errors.New("the command's input is not a terminal")
	case errors.Is(err, fs.ErrNotExist):
		return 0, &commandError{127, fmt.Sprintf("%q: %s", name, whatIsMissing(path))}
	default:
		return 0, &commandError{126, fmt.Sprintf("%q: cannot execute: %v", name, err)}
	}
}

func lookUp(name string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	path, err := exec.LookPath(name)
	if errors.Is(err, exec.ErrDot) { // the user's PATH asks for it, and their shell would obey
		return path, nil
	}
	return path, err
}

// whatIsMissing explains ENOENT from exec, which may be about the file or about its interpreter.
func whatIsMissing(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return "no such file in the view"
	}
	defer func() { _ = file.Close() }()
	head := make([]byte, 256)
	length, _ := file.Read(head)
	line, _, _ := strings.Cut(string(head[:length]), "\n")
	switch interpreter, isScript := strings.CutPrefix(line, "#!"); {
	case isScript && strings.HasSuffix(line, "\r"):
		return "its #! line ends in a carriage return; save the script with LF line endings"
	case isScript:
		return fmt.Sprintf("its interpreter %q was not found", strings.TrimSpace(interpreter))
	default:
		return "its program loader was not found"
	}
}
