package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/acp"
	"stagefs/control/sandbox"
)

func (a *app) acpCommand() *cobra.Command {
	options := runOptions{forEditor: true}
	command := &cobra.Command{
		Use:   "acp [flags] [--] PROGRAM [ARG...]",
		Short: "Stand in for an editor's agent, and stage what that writes",
		Long: `Relay the Agent Client Protocol between an editor and an agent in the session.

Have the editor start this in the project, in the place of its agent. After each
turn it is told what is staged. Its prompt takes /stagefs-status, /stagefs-diff,
/stagefs-commit, /stagefs-discard and /stagefs-rewind. The flags are those of run.`,
		Example: `  stagefs acp -- gemini --acp
  stagefs -s editor acp --confine --hide-secrets -- claude-agent-acp`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("acp needs the command of an agent")
			}
			return nil
		},
		RunE: func(command *cobra.Command, argv []string) error {
			a.json = false // standard output carries the protocol alone
			return a.runInView(command.Context(), options, sandbox.Spec{Argv: argv, Env: os.Environ(), SpeaksACP: true})
		},
	}
	options.addFlags(command)
	command.Flags().SetInterspersed(false) // what follows PROGRAM is PROGRAM's
	return command
}

var errRelayEnded = errors.New("the relay has ended")

// relayToEditor is supervise for an agent that speaks to the editor on our standard streams.
func (a *app) relayToEditor(ctx context.Context, t *target, spec sandbox.Spec) (none sandbox.Result, err error) {
	// An editor that has gone must not end this process before the run is wound up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	relaying, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer release()
	context.AfterFunc(relaying, release) // a second signal is for when the editor does not read
	stdin, toAgent, err := os.Pipe()
	if err != nil {
		return none, err
	}
	defer stdin.Close()
	fromAgent, stdout, err := os.Pipe()
	if err != nil {
		return none, err
	}
	defer fromAgent.Close()
	spec.Stdin, spec.Stdout, spec.Attach = stdin, stdout, sandbox.Detached
	life, dismiss := context.WithCancelCause(ctx)
	defer dismiss(nil)
	process, err := startSandbox(life, spec)
	if stdout.Close(); err != nil {
		return none, err
	}
	wait := sync.OnceValues(process.Wait)
	go func() {
		_, _ = wait()
		stdin.Close() // or a write to an agent that has gone could wait for ever
	}()

	err = acp.Relay(relaying, acp.Streams{From: os.Stdin, To: os.Stdout}, acp.Streams{From: fromAgent, To: toAgent}, acp.Session{
		Workspace: spec.Workspace, StartDir: spec.Dir, Also: t.otherRoots(ctx, spec.Session),
		NotePrompt: func(prompt string) {
			_ = t.Input(ctx, control.InputParams{Session: spec.Session, Prompt: prompt}) // the loss of the daemon ends the relay
		},
		Run: func(ctx context.Context, args []string, output io.Writer) error {
			return runInSession(ctx, spec, args, output)
		},
		AwaitAgent: func() error {
			result, err := wait()
			if err == nil && (result.ExitCode == 126 || result.ExitCode == 127) {
				err = fmt.Errorf("the agent %q is not installed, or cannot be run", spec.Argv[0])
			} else if err == nil {
				err = fmt.Errorf("the agent exited with status %d", result.ExitCode)
			}
			return err
		},
		Warn: func(message string) { a.warnf("%s", message) },
	})
	dismiss(errRelayEnded)
	_, _ = wait()
	return none, err
}

// otherRoots returns the directories that the session stages beside the project.
func (t *target) otherRoots(ctx context.Context, session string) (dirs []string) {
	status, _ := t.Status(ctx, control.StatusParams{Session: session}) // without them, more is refused
	for _, root := range status.Roots {
		dirs = append(dirs, string(root.Dir))
	}
	return dirs
}

// runInSession runs a command of this program as a process of its own, so that it takes all its flags.
func runInSession(ctx context.Context, spec sandbox.Spec, args []string, output io.Writer) error {
	command := exec.CommandContext(ctx, "/proc/self/exe", append([]string{"-C", spec.Workspace, "-s", spec.Session}, args...)...)
	command.Args[0], command.Stdout, command.Stderr = "stagefs", output, output
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}                      // any terminal is the editor's
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) } // it then says whether it took effect
	return command.Run()
}
