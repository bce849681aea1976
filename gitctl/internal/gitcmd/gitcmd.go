// Package gitcmd is the one place that starts the git program.
//
// A Git value says where git runs and with which settings. Whatever it says, git inherits no
// variable that would point it at another repository, runs no hook and no file system monitor,
// starts no maintenance, and ends with this process. The hooks are off even for the real
// repository, since core.hooksPath may name a directory that a session has just changed.
//
// Without a Runner, nothing here may be given a directory inside a mount: the daemon would wait for
// itself.
package gitcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Git describes how to run git. The zero value finds the repository around the current directory.
type Git struct {
	// Dir is the current directory.
	Dir string
	// Inherit is the environment to start from; nil means this process's.
	Inherit []string
	// Isolated leaves out the user's and the system's configuration and attributes.
	Isolated bool
	// Runner, if set, runs git in a sandbox.
	Runner Runner

	env, config, options []string
}

// WithEnv returns g with more NAME=VALUE variables, which override earlier ones.
func (g Git) WithEnv(variables ...string) Git {
	g.env = slices.Concat(g.env, variables)
	return g
}

// WithConfig returns g with more key=value settings.
func (g Git) WithConfig(settings ...string) Git {
	g.config = slices.Concat(g.config, settings)
	return g
}

// Error is a run of git that failed.
type Error struct {
	Verb, Stderr string
	// Code is the exit status, or -1 after a signal.
	Code int
}

func (e *Error) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s failed with status %d", e.Verb, e.Code)
	}
	return fmt.Sprintf("git %s: %s", e.Verb, e.Stderr)
}

// ExitCode returns the status that err reports, or -1 if git did not exit with one.
func ExitCode(err error) int {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Code
	}
	return -1
}

// Stream runs git to its end. Either stream may be nil.
func (g Git) Stream(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	g, err := g.withoutNamedHooks(ctx, args[0])
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd := g.command(ctx, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	if g.Runner != nil {
		return g.Runner.Check(ctx, args[0], Command{Dir: cmd.Dir, Argv: cmd.Args, Env: cmd.Env, Stdin: stdin, Stdout: stdout})
	}

	// The kernel sends the parent-death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	began := time.Now()
	err = runUnlessStalled(cmd, args[0])
	slog.DebugContext(ctx, "ran git", "command", args[0], "took", time.Since(began))
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &Error{Verb: args[0], Stderr: strings.TrimSpace(stderr.String()), Code: exit.ExitCode()}
	}
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("this needs git; install it, then restart the daemon: %w", err)
	}
	return fmt.Errorf("git %s: %w", args[0], err)
}

// Output runs git with the given input. It returns what git printed, also after a failure.
func (g Git) Output(ctx context.Context, input string, args ...string) (string, error) {
	var stdin io.Reader
	if input != "" {
		stdin = strings.NewReader(input)
	}
	var stdout strings.Builder
	err := g.Stream(ctx, stdin, &stdout, args...)
	return stdout.String(), err
}

// Run is Output for a command whose output does not matter.
func (g Git) Run(ctx context.Context, input string, args ...string) error {
	_, err := g.Output(ctx, input, args...)
	return err
}

// Line returns git's output without the last newline.
func (g Git) Line(ctx context.Context, args ...string) (string, error) {
	out, err := g.Output(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Lookup is Line for a query that exits with status 1 when there is no answer, which gives "".
func (g Git) Lookup(ctx context.Context, args ...string) (string, error) {
	out, err := g.Line(ctx, args...)
	if ExitCode(err) == 1 {
		return "", nil
	}
	return out, err
}

// Feed runs git on what produce writes, and returns its output.
func (g Git) Feed(ctx context.Context, produce func(io.Writer) error, args ...string) (string, error) {
	reader, writer := io.Pipe()
	produced := make(chan error, 1)
	go func() {
		err := produce(writer)
		produced <- err
		writer.CloseWithError(err)
	}()
	var stdout strings.Builder
	err := g.Stream(ctx, reader, &stdout, args...)
	select {
	case cause := <-produced:
		if cause != nil {
			return "", cause
		}
	default:
		// Git gave up first, so its message is the one that explains.
		reader.CloseWithError(err)
		err = cmp.Or(err, <-produced)
	}
	return stdout.String(), err
}

// Split cuts output into the records that terminator ends.
func Split(output, terminator string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, terminator), terminator)
}

// Join is the reverse of Split.
func Join(records []string, terminator string) string {
	if len(records) == 0 {
		return ""
	}
	return strings.Join(records, terminator) + terminator
}

func (g Git) command(ctx context.Context, args []string) *exec.Cmd {
	options := slices.Clone(g.options)
	always := []string{"core.fsmonitor=", "gc.auto=0", "maintenance.auto=false"}
	for _, setting := range slices.Concat(hooksOff(), always, g.config) {
		options = append(options, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = g.Dir
	cmd.Env = g.environment()
	// On SIGTERM git removes its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second // on a busy machine, output can be late
	return cmd
}

func (g Git) environment() []string {
	inherited := g.Inherit
	if inherited == nil {
		inherited = os.Environ()
	}
	env := slices.DeleteFunc(slices.Clone(inherited), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && (g.Isolated || !isUserSetting(variable))
	})
	env = append(env, "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1")
	if g.Isolated {
		env = append(env, "HOME="+os.DevNull, "XDG_CONFIG_HOME="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	return append(env, g.env...)
}

// isUserSetting picks the GIT_ variables that describe the user, not a repository or an output format.
func isUserSetting(variable string) bool {
	return slices.ContainsFunc([]string{
		"GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH=", "GIT_SSH", "GIT_SSL_",
		"GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=",
		"GIT_CONFIG_COUNT=", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_",
	}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
}
