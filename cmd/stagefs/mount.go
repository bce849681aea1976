package main

import (
	"context"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) mountCommand() *cobra.Command {
	var params control.MountParams
	command := &cobra.Command{
		Use:   "mount [DIR]",
		Short: "Mount the session's view until it is unmounted, and print its path",
		Example: `  code "$(stagefs mount)"
  stagefs -s review mount ~/review`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && args[0] == "" {
				return usageError(command, "an empty string is not a directory")
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			if len(args) == 1 {
				params.Dir = control.Path(t.place.Absolute(args[0]))
			}
			mounted, err := a.mount(command.Context(), t, params)
			if err != nil {
				return err
			}
			if !a.json && !isTerminal(a.stdout) {
				// A script needs the very bytes.
				_, err := a.stdout.Write([]byte(mounted.Path + "\n"))
				return err
			}
			return a.report(mounted, func(p *page) { p.linef("%s", mounted.Path.Display()) })
		},
	}
	addFromFlags(command, &params.From, &params.Branch)
	command.Flags().BoolVar(&params.AllowOther, "allow-other", false, "let other users in, such as a container's")
	return command
}

// mount also warns of what git does differently there.
func (a *app) mount(ctx context.Context, t *target, params control.MountParams) (control.MountResult, error) {
	mounted, err := t.Mount(ctx, params)
	for _, dir := range mounted.UnstagedDirs {
		a.warnf("warning: the git directory %s lies outside the workspace, so git's writes to it are not staged", dir.Display())
	}
	for _, include := range mounted.LostIncludes {
		a.warnf("warning: git does not read %s in the mount, because its includeIf asks for %q; to have it read, run `git config --global --add %q %q`",
			include.File.Display(), include.Condition, "includeIf.gitdir:"+string(mounted.Path)+"/.path", string(include.File))
	}
	return mounted, err
}
