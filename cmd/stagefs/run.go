package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/daemon"
	"stagefs/control/sandbox"
)

// runOptions are the flags that run, start, shell and acp share.
type runOptions struct {
	fresh, keep  bool
	policy       policyFlags
	isShell      bool
	withoutHooks bool
	forEditor    bool
	from, branch string
	// given reports whether a flag was on the command line, where it overrides the settings.
	given func(flag string) bool
	// prepare, if set, sees to the session in place of the settings and the flags above. It may change
	// spec, and returns the run's policy.
	prepare func(ctx context.Context, t *target, flags control.PolicyParams, spec *sandbox.Spec) (control.PolicyParams, error)
	// again, if set, is the command line that resumes the run.
	again string
}

func (o *runOptions) addFlags(command *cobra.Command) {
	flags := command.Flags()
	o.given = flags.Changed
	flags.BoolVar(&o.fresh, "new", false, "make a fresh session, and print its name")
	addFromFlags(command, &o.from, &o.branch)
	flags.BoolVar(&o.keep, "keep", false, "leave running what outlives the command")
	o.policy.add(command, false)
}

func (o *runOptions) addHooksFlag(command *cobra.Command) {
	command.Flags().BoolVar(&o.withoutHooks, "no-hooks", false, "do not have Claude Code or Codex report its prompts")
}

func (a *app) runCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "run [flags] [--] CMD [ARG...]",
		Short: "Run a command with its writes to the project staged",
		Long: `Run a command with the session's view at the project's own path.

The terminal, signals and the exit status pass through. Processes that outlive
the command are ended, unless --keep is given. Without --confine, everything
outside the project is as writable as ever.`,
		Example: `  stagefs run -- npm install
  stagefs run --new --confine --hide-secrets --net @npm -- claude
  stagefs -s retry run --from main -- claude`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("run needs a command")
			}
			return nil
		},
		RunE: func(command *cobra.Command, argv []string) error {
			return a.runInView(command.Context(), options, sandbox.Spec{Argv: argv, Env: os.Environ()})
		},
	}
	options.addFlags(command)
	options.addHooksFlag(command)
	command.Flags().SetInterspersed(false) // what follows CMD is CMD's
	return command
}

// runInView completes spec from the options and the daemon's answer, and runs it.
func (a *app) runInView(ctx context.Context, options runOptions, spec sandbox.Spec) error {
	var stagedPart string
	a.dir, stagedPart = splitAtExisting(a.dir)
	target, err := a.connect(ctx)
	if err != nil {
		return err
	}
	typed := options
	if err := a.applySettings(ctx, target, &options); err != nil {
		return err
	}
	asked, err := options.policy.params(target)
	if err != nil {
		return err
	}
	if options.prepare != nil {
		if asked, err = options.prepare(ctx, target, asked, &spec); err != nil {
			return err
		}
		options.fresh, options.from, options.branch = false, "", ""
	}
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Attach = os.Stdin, a.stdout, a.stderr, sandbox.Foreground
	spec.Keep = options.keep
	spec.Workspace, spec.Dir = target.place.Root, target.atProjectPath(filepath.Join(target.place.Dir, stagedPart))
	if target.Offers.Restricted {
		if spec, err = spec.Asking(asked); err != nil {
			return err
		}
		return a.runInsideRun(ctx, target, options, spec)
	}

	run, err := a.beginRun(ctx, target, options, asked, spec)
	if err != nil {
		return err
	}
	spec = spec.Under(*run.Policy)
	if spec.Env, spec.Owner = nil, run.Owner; spec.Owner {
		spec.ReadOnly = nil // it is there to keep a shell's files in sight of a confined one
	}
	spec.Session, spec.Mount, spec.Socket = run.Session, string(run.Mount), string(run.Socket)
	spec.Hidden, spec.ReadOnly = plainPaths(run.HiddenDirs), append(spec.ReadOnly, plainPaths(run.ReadOnlyDirs)...)
	untilStopped, stopWaiting := target.untilStopped(ctx)
	result, err := a.supervise(untilStopped, target, options, spec)
	if stopWaiting(); errors.Is(context.Cause(untilStopped), errStopped) {
		a.warnf("the run was stopped from outside; what it had written is still staged")
		result, err = sandbox.Result{ExitCode: 128 + int(syscall.SIGTERM)}, nil
	}
	report, endErr := target.EndRunWithReport(ctx, control.EndRunParams{Keep: options.keep && err == nil})
	// A command that has just lost its view may still exit with 0.
	if errors.Is(endErr, control.ErrDisconnected) && usesMount(spec) {
		return target.daemonEnded(typed, spec)
	}
	if err != nil {
		return err
	}
	if report.Network != nil {
		for _, note := range report.Network.Notes {
			a.warnf("%s", note)
		}
	}
	if endErr == nil {
		endErr = a.summarizeRun(ctx, target, run.Session)
	}
	if endErr != nil {
		a.complain(explain(endErr)) // the exit status stays the command's
	}
	return endLike(result)
}

func (a *app) beginRun(ctx context.Context, target *target, options runOptions, asked control.PolicyParams, spec sandbox.Spec) (control.Run, error) {
	params := control.BeginRunParams{Session: target.session, New: options.fresh, Label: runLabel(spec.Argv), Owner: spec.Owner}
	params.Policy, params.Argv, params.Env = &asked, wirePaths(spec.Argv), wirePaths(spec.Env)
	params.From, params.Branch = options.from, options.branch
	if options.fresh {
		params.Session = a.session
	}
	run, err := target.BeginRun(ctx, params)
	if err != nil {
		return run, err
	}
	if options.fresh {
		a.hintSession = run.Session
		a.warnf("new session %s", run.Session)
	}
	if run.OtherRuns > 0 {
		a.warnf("session %s is also in use by %s; --new gives a run a session of its own", run.Session, count(run.OtherRuns, "other run"))
	}
	for _, dir := range run.ReadOnlyDirs {
		a.warnf("the git directory %s lies outside the project and cannot be staged, so it is read-only", dir.Display())
	}
	if run.Network != nil {
		for _, port := range run.Network.Ports {
			a.warnf("%v", port)
		}
	}
	return run, nil
}

// runInsideRun stays in the enclosing run's session, the only one that its socket allows.
func (a *app) runInsideRun(ctx context.Context, target *target, options runOptions, spec sandbox.Spec) error {
	if options.fresh || options.from+options.branch != "" || target.session != target.Offers.Session {
		return control.NewError(control.Rejected,
			fmt.Sprintf("this process runs in session %s, and cannot start a run in another", target.Offers.Session),
			"Leave out -s, --new and --from. Or leave this run and start from `stagefs shell`, which reaches every session.")
	}
	spec.Session, spec.Mount, spec.Socket, spec.Owner = target.session, os.Getenv("STAGEFS_MOUNT"), target.place.RunSocket, false
	if spec.Mount == "" {
		return control.NewError(control.Failed, "STAGEFS_MOUNT has been unset, so the view of this run cannot be found",
			"Run the command by itself: its writes are staged already.")
	}
	result, err := a.supervise(ctx, target, options, spec)
	if errors.Is(err, control.ErrDisconnected) {
		return target.daemonEnded(options, spec)
	}
	if err != nil {
		return err
	}
	return endLike(result)
}

func (a *app) supervise(ctx context.Context, target *target, options runOptions, spec sandbox.Spec) (sandbox.Result, error) {
	ctx, stopWatching := target.whileDaemonLives(ctx, spec)
	defer stopWatching()
	if options.forEditor {
		return a.relayToEditor(ctx, target, spec)
	}
	if !options.withoutHooks {
		spec.Argv = withPromptHooks(spec.Argv)
	}
	process, err := startSandbox(ctx, spec)
	if err != nil {
		return sandbox.Result{}, err
	}
	result, err := process.Wait()
	if len(result.Ended) > 0 && !errors.Is(err, control.ErrDisconnected) {
		a.warnf("ended what the command left running: %s; --keep leaves it", listSome(result.Ended))
	}
	return result, err
}

func startSandbox(ctx context.Context, spec sandbox.Spec) (*sandbox.Process, error) {
	process, err := sandbox.Start(ctx, spec)
	if errors.Is(err, errors.ErrUnsupported) {
		err = control.NewError(control.Unsupported, err.Error(), "docs/safety.md says what each protection needs from the kernel, and how to allow it.")
	}
	return process, err
}

// endLike ends stagefs as the command ended. A shell goes on with its loop after Ctrl-C or Ctrl-\
// unless the program died of it. For other signals it goes by the status alone.
func endLike(result sandbox.Result) error {
	if result.Signal == syscall.SIGINT || result.Signal == syscall.SIGQUIT {
		return &interruption{signal: result.Signal}
	}
	return exitStatus(result.ExitCode)
}

// atProjectPath renames a path in a lasting mount to what it is called under run.
func (t *target) atProjectPath(path string) string {
	if below, err := filepath.Rel(t.place.Top, path); err == nil && filepath.IsLocal(below) {
		return filepath.Join(t.place.Root, below)
	}
	return path
}

// splitAtExisting splits off the end of -C's argument that may exist only in the view.
func splitAtExisting(dir string) (existing, rest string) {
	for existing = dir; existing != "" && existing != filepath.Dir(existing); existing = filepath.Dir(existing) {
		if _, err := os.Lstat(existing); !errors.Is(err, os.ErrNotExist) {
			break
		}
		existing = filepath.Clean(existing)
		rest = filepath.Join(filepath.Base(existing), rest)
	}
	if rest == "" {
		return dir, ""
	}
	// A mistyped project must not turn the directory above it into a workspace.
	place, err := daemon.Find(existing)
	if err == nil && place.RunSocket == "" {
		_, err = os.Stat(place.StateDir)
	}
	if err != nil {
		return dir, ""
	}
	return existing, rest
}

// runLabel is the start of a command line, for the session's log.
func runLabel(argv []string) string {
	return fmt.Sprintf("%.80s", strings.Join(strings.Fields(strings.Join(argv, " ")), " "))
}

func plainPaths(paths []control.Path) []string {
	plain := make([]string, len(paths))
	for i, path := range paths {
		plain[i] = string(path)
	}
	return plain
}
