package main

import (
	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) fsckCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fsck",
		Short:   "Check the store, and say what is damaged and what can be saved",
		Example: "  stagefs fsck",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.Fsck(command.Context())
			if err != nil {
				return err
			}
			if err := a.report(result, func(p *page) { describeFsck(p, result) }); err != nil {
				return err
			}
			if len(result.Problems) > 0 {
				return exitStatus(exitFailed)
			}
			return nil
		},
	}
}

func describeFsck(p *page, result control.FsckResult) {
	for _, problem := range result.Problems {
		where := ""
		if problem.Session != "" {
			where = "session " + problem.Session + ": "
		}
		if problem.Path != "" {
			where += problem.Path.Display() + ": "
		}
		p.linef("%s%s", where, problem.What)
		if problem.Remedy != "" {
			reader := p.reader
			reader.Session = problem.Session
			p.linef("  %s", reader.Complete(problem.Remedy))
		}
	}
	p.linef("Checked %s and %s: %s.", count(result.Sessions, "session"), count(result.Bodies, "body"), count(len(result.Problems), "problem"))
}
