package main_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// A project is an empty real tree with a home, a store and a daemon of its own, so tests that use
// one may run in parallel. Its methods fail the test when anything goes wrong.
type project struct {
	t *testing.T
	// top holds the other directories. A test may keep files of its own in it.
	top, real, home, runtimeDir string
	env                         []string
	// timeout bounds each command. It is there to catch hangs, not to measure speed.
	timeout time.Duration
	// skipFsck is for tests that leave the store damaged or unusable on purpose.
	skipFsck bool
	// finish cleans up before the test ends, for one that makes many projects.
	finish func()
}

func newProject(t *testing.T) *project {
	t.Helper()
	// Not t.TempDir: with the test's name in it, a socket's path gets too long.
	top, err := os.MkdirTemp("", "")
	noError(t, err)
	p := &project{
		t: t, top: top, timeout: 2 * time.Minute,
		real: top + "/project", home: top + "/home", runtimeDir: top + "/run",
	}
	noError(t, os.Mkdir(p.real, 0o755))
	for _, name := range []string{"home", "run", "bin", "tmp", "races"} {
		noError(t, os.Mkdir(filepath.Join(top, name), 0o700))
	}
	noError(t, os.Symlink(stagefsBinary, top+"/bin/stagefs"))
	p.env = []string{
		"PATH=" + top + "/bin:" + checkoutPath(".tools/node_modules/.bin") + ":" + os.Getenv("PATH"),
		"HOME=" + p.home,
		"XDG_RUNTIME_DIR=" + p.runtimeDir,
		"TMPDIR=" + top + "/tmp",
		"LC_ALL=C",
		// Without atexit_sleep_ms, every command would wait a second before it exits.
		"GORACE=atexit_sleep_ms=0 log_path=" + top + "/races/report",
		"GOCACHE=" + os.Getenv("GOCACHE"), "GOMODCACHE=" + os.Getenv("GOMODCACHE"),
		"GOTOOLCHAIN=local", "GOPROXY=off",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	noError(t, os.WriteFile(p.home+"/.gitconfig", []byte("[init]\n\tdefaultBranch = main\n"), 0o644))
	p.finish = sync.OnceFunc(p.cleanUp)
	t.Cleanup(p.finish)
	return p
}

// setenv sets a variable for later commands. A daemon that is running keeps what it started with.
func (p *project) setenv(name, value string) {
	p.env = slices.DeleteFunc(p.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	p.env = append(p.env, name+"="+value)
}

// path returns the absolute name of a path in the real tree.
func (p *project) path(name string) string { return filepath.Join(p.real, name) }

// An outcome is what a finished command left behind.
type outcome struct {
	stdout, stderr string
	exit           int
}

// sh runs a script in the real tree under bash -e and pipefail. It must succeed; sh returns its output.
func (p *project) sh(script string) string {
	p.t.Helper()
	return p.shExit(0, script).stdout
}

// shExit is sh for a script that must end with the given status.
func (p *project) shExit(want int, script string) outcome {
	p.t.Helper()
	return p.execute(want, bashArgv(script)...)
}

// staged is sh in the view of the default session, under `stagefs run`.
func (p *project) staged(script string) string {
	p.t.Helper()
	return p.stagedExit(0, script).stdout
}

// stagedExit is staged for a script that must end with the given status.
func (p *project) stagedExit(want int, script string) outcome {
	p.t.Helper()
	return p.execute(want, append([]string{"stagefs", "run", "--"}, bashArgv(script)...)...)
}

// stagedIn is staged in a named session.
func (p *project) stagedIn(session, script string) string {
	p.t.Helper()
	return p.execute(0, append([]string{"stagefs", "-s", session, "run", "--"}, bashArgv(script)...)...).stdout
}

// stagefs runs the binary in the real tree. It must succeed; stagefs returns its output.
func (p *project) stagefs(args ...string) string {
	p.t.Helper()
	return p.execute(0, append([]string{"stagefs"}, args...)...).stdout
}

// mount makes a lasting mount and returns its path. Flags such as "-s", "other" pass through.
func (p *project) mount(flags ...string) string {
	p.t.Helper()
	return strings.TrimSuffix(p.stagefs(append([]string{"mount"}, flags...)...), "\n")
}

func bashArgv(script string) []string { return []string{"bash", "-e", "-o", "pipefail", "-c", script} }

// anyExit, as a wanted status, accepts them all.
const anyExit = -1

// execute runs a program in the real tree, and checks its exit status.
func (p *project) execute(want int, argv ...string) outcome {
	p.t.Helper()
	result, err := p.try(argv...)
	if err == nil && want != anyExit && result.exit != want {
		err = fmt.Errorf("exit status %d, want %d", result.exit, want)
	}
	if err != nil {
		p.t.Fatalf("%s\n%v\nstdout: %s\nstderr: %s", strings.Join(argv, " "), err, tail(result.stdout), tail(result.stderr))
	}
	return result
}

// try runs a program without failing the test, so other goroutines may call it. An exit status is
// not an error; a timeout is.
func (p *project) try(argv ...string) (outcome, error) {
	// Files, not pipes: a process left in the background must not keep us waiting.
	var streams [2]*os.File
	for i := range streams {
		file, err := os.CreateTemp(p.top, "output")
		if err != nil {
			return outcome{}, err
		}
		defer os.Remove(file.Name())
		defer file.Close()
		streams[i] = file
	}
	ctx, cancel := context.WithTimeout(context.Background(), p.timeout)
	defer cancel()
	cmd := p.command(argv...)
	cmd.Stdout, cmd.Stderr = streams[0], streams[1]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return outcome{}, err
	}
	// Only the daemon's death frees a process that waits on a hung mount.
	defer context.AfterFunc(ctx, p.killEverything)()
	err := cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = nil
	}
	if ctx.Err() != nil {
		err = fmt.Errorf("still running after %v", p.timeout)
	}
	stdout, outErr := os.ReadFile(streams[0].Name())
	stderr, errErr := os.ReadFile(streams[1].Name())
	result := outcome{string(stdout), string(stderr), cmd.ProcessState.ExitCode()}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.exit = 128 + int(status.Signal())
	}
	return result, errors.Join(err, outErr, errErr)
}

// command prepares a program to run in the real tree, for a test that starts and waits for it itself.
func (p *project) command(argv ...string) *exec.Cmd {
	// env looks the program up in the project's PATH, not ours.
	cmd := exec.Command("/usr/bin/env", argv...)
	cmd.Dir, cmd.Env = p.real, append(slices.Clone(p.env), "PWD="+p.real)
	return cmd
}

// decode runs stagefs with --json added, and unmarshals its output.
func (p *project) decode(into any, args ...string) {
	p.t.Helper()
	output := p.stagefs(append(slices.Clone(args), "--json")...)
	if err := json.Unmarshal([]byte(output), into); err != nil {
		p.t.Fatalf("stagefs %v: %v in %s", args, err, tail(output))
	}
}

// reportedStatus spells out the documented fields, so that renaming one breaks the tests.
type reportedStatus struct {
	Session           string `json:"session"`
	Mode              string `json:"mode"`
	Revision          uint64 `json:"revision"`
	Digest            string `json:"digest"`
	TotalBytesPending int64  `json:"total_bytes_pending"`
	Changes           []struct {
		Path            string `json:"path"`
		Kind            string `json:"kind"`
		OldPath         string `json:"old_path"`
		BytesAdded      int64  `json:"bytes_added"`
		BytesRemoved    int64  `json:"bytes_removed"`
		Ignored         bool   `json:"ignored"`
		EditedMeanwhile bool   `json:"edited_meanwhile"`
	} `json:"changes"`
}

// status returns `stagefs status --json`. Flags such as "--all" or "-s", "other" pass through.
func (p *project) status(flags ...string) reportedStatus {
	p.t.Helper()
	var status reportedStatus
	p.decode(&status, append([]string{"status"}, flags...)...)
	return status
}

// changes lists the pending changes on one line: "modified a, renamed b -> c".
func (p *project) changes(flags ...string) string {
	p.t.Helper()
	var list []string
	for _, change := range p.status(flags...).Changes {
		if change.OldPath != "" {
			change.Path = change.OldPath + " -> " + change.Path
		}
		list = append(list, change.Kind+" "+change.Path)
	}
	return strings.Join(list, ", ")
}
