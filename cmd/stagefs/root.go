package main

import (
	"io"
	"slices"

	"github.com/spf13/cobra"

	"stagefs/control/daemon"
)

// app is one invocation: the global flags, and where output goes.
type app struct {
	dir, session   string
	json           bool
	stdout, stderr io.Writer
	// understood is set once cobra has accepted the command line. An earlier error is wrong usage.
	understood bool
	// ownsSignals is set for a command that sees to signals and to its terminal itself.
	ownsSignals bool
	// place is set once it has been found, and hintSession once the command has made a session.
	place       *daemon.Place
	hintSession string
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.startCommand(),
		a.dashboardCommand(),
		a.openCommand(),
		a.runCommand(),
		a.shellCommand(),
		a.agentCommand(),
		a.acpCommand(),
		a.netCommand(),
		a.mountCommand(),
		a.unmountCommand(),
		a.statusCommand(),
		a.diffCommand(),
		a.compareCommand(),
		a.reviewCommand(),
		a.commentCommand(),
		a.commentsCommand(),
		a.commitCommand(),
		a.discardCommand(),
		a.syncCommand(),
		a.undoCommand(),
		a.checkpointCommand(),
		a.logCommand(),
		a.restoreCommand(),
		a.stepsCommand(),
		a.showCommand(),
		a.blameCommand(),
		a.rewindCommand(),
		a.revertCommand(),
		a.sessionCommand(),
		a.callCommand(),
		a.eventsCommand(),
		a.serveCommand(),
		a.mcpCommand(),
		a.daemonCommand(),
		a.doctorCommand(),
		a.gcCommand(),
		a.fsckCommand(),
		a.versionCommand(),
		a.hookCommand(),
	}
}

// execute runs a command line and returns its exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err != nil && !a.understood {
		err = usageError(command, err.Error())
	}
	return a.finish(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "stagefs",
		Short: "Stage every write to a project, then commit or discard it",
		Example: `  stagefs start retry -- claude    # an agent, on a branch of its own
  stagefs dashboard                # follow, review and land all tasks

  stagefs run -- make fmt          # any command, on your own checkout
  stagefs diff
  stagefs commit`,
		Version:       thisRelease().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := refuseEmptyFlags(command); err != nil {
				return err
			}
			// cobra would check these only after this hook.
			if err := command.ValidateFlagGroups(); err != nil {
				return err
			}
			a.understood = true
			a.ownsSignals = slices.Contains([]string{"agent", "dashboard", "events", "review"}, command.Name())
			return nil
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", "", "work as if started in `DIR`")
	flags.StringVarP(&a.session, "session", "s", "", "use the session `NAME` (default $STAGEFS_SESSION, else \"default\")")
	flags.BoolVar(&a.json, "json", false, "report in JSON")
	addInGroups(root, a.commands())
	a.addCompletions(root)
	addSuggestions(root)
	return root
}
