package main

import (
	"io"

	"github.com/spf13/cobra"

	"stagefs/control"
)

// listing has the flags that diff and status share with git.
type listing struct {
	nameOnly, stat, exitCode bool
	colour                   colourWhen
}

func addListingFlags(command *cobra.Command) *listing {
	l := &listing{colour: colourAuto}
	flags := command.Flags()
	flags.BoolVar(&l.nameOnly, "name-only", false, "list only the changed paths")
	flags.BoolVar(&l.stat, "stat", false, "count the changed lines of each file instead")
	flags.BoolVar(&l.exitCode, "exit-code", false, "exit 1 if there are changes")
	flags.Var(&l.colour, "color", "`WHEN` to use colour: auto, always or never")
	flags.Lookup("color").NoOptDefVal = string(colourAlways)
	command.MarkFlagsMutuallyExclusive("name-only", "stat")
	return l
}

// reportPaged is report with colour and the pager.
func reportPaged[Result control.Status | control.Diff | control.Steps | control.Blame](a *app, t *target, l *listing, result Result, describe func(*page)) error {
	if a.json {
		return a.printJSON(result)
	}
	text := a.newPage()
	text.colour = l.colour.appliesTo(a.stdout)
	describe(text)
	if text.Len() == 0 {
		return nil
	}
	return a.paged(t, func(out io.Writer) error {
		_, err := text.WriteTo(out)
		return err
	})
}

// finish applies --exit-code.
func (l *listing) finish(err error, changed bool) error {
	if err == nil && l.exitCode && changed {
		return exitStatus(exitFailed)
	}
	return err
}
