package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/autorun"
)

func (a *app) openCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:   "open",
		Short: "Open the session's view in your editor",
		Long: `Mount the session's view, and start $VISUAL or $EDITOR on it. What you save is
staged in the session. The mount stays until "stagefs unmount".

Your editor is not confined. So this refuses while the session has changes that
an editor or its git would run, such as editor tasks and git's hooks.`,
		Example: "  stagefs -s retry open\n  VISUAL=code stagefs open",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			status, err := t.Status(command.Context(), control.StatusParams{Session: t.session, All: true})
			switch {
			case err != nil:
			case status.Mode == control.Immediate:
				err = control.NewError(control.Rejected,
					fmt.Sprintf("session %s is in immediate mode, so what you save would not be staged; nothing was opened", t.session),
					"Open the project itself, or switch with `stagefs session mode staged`.")
			case !force:
				err = refuseWhatWouldRun(status, t.hooksPath())
			}
			if err != nil {
				return err
			}
			mounted, err := a.mount(command.Context(), t, control.MountParams{Session: t.session})
			if err != nil {
				return err
			}
			a.warnf("session %s is at %s until `stagefs unmount`; what you save there is staged", t.session, mounted.Path.Display())
			if mounted.Runs > 0 && !force {
				a.warnf("warning: something is running in the session, and what it writes from now on has not been checked")
			}
			return a.runEditor(string(mounted.Path))
		},
	}
	command.Flags().BoolVar(&force, "force", false, "also when an editor or its git would run staged changes")
	return command
}

// hooksPath is git's core.hooksPath, which can give the directory of hooks any name. It is empty if that is not set.
func (t *target) hooksPath() control.Path {
	query := exec.Command("git", "config", "--get", "core.hooksPath")
	query.Dir = t.place.Root
	answer, err := query.Output()
	if err != nil {
		return ""
	}
	return control.Path(path.Clean(strings.TrimSuffix(string(answer), "\n")))
}

func refuseWhatWouldRun(status control.Status, hooksPath control.Path) error {
	const remedy = "Read them with `stagefs review`, and discard them. If you trust them, run `stagefs open --force`."
	if status.GitFailure != "" {
		return control.NewError(control.Rejected, "git failed, so what an editor would run is not known; nothing was opened: "+status.GitFailure, remedy)
	}
	found := autorun.OnOpen(status.Changes)
	for _, change := range status.Changes {
		isHook := hooksPath != "" && covers(hooksPath, change) && change.Kind != control.Deleted
		if rule, _ := autorun.Of(change); isHook && !rule.OnOpen {
			found = append(found, control.PathReason{Path: change.Path, Reason: "git hooks"})
		}
	}
	if len(found) == 0 {
		return nil
	}
	refusal := control.NewError(control.Rejected,
		fmt.Sprintf("session %s has %s that an editor or its git would run; nothing was opened", status.Session, count(len(found), "change")), remedy)
	refusal.FailedPaths = found
	return refusal
}

// runEditor gives the editor the mount's own path. At the project's path, one that hands the directory
// to a window which is open already would edit the real files.
func (a *app) runEditor(mount string) error {
	name := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	editor := exec.Command("/bin/sh", "-c", name+` "$@"`, name, mount)
	editor.Dir, editor.Stdin, editor.Stdout, editor.Stderr = mount, os.Stdin, a.stdout, a.stderr
	// Ctrl-C is for the editor.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(interrupts)
	err := editor.Run()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return control.NewError(control.Failed, fmt.Sprintf("the editor %q failed: %v", name, err), "Set VISUAL to the command that starts yours, such as code.")
	}
	return err
}
