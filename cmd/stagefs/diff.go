package main

import (
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) diffCommand() *cobra.Command {
	var params control.DiffParams
	command := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show the session's changes as a patch that git apply takes",
		Example: `  stagefs diff --stat
  stagefs diff src > change.patch`,
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			if params.Paths, err = t.paths(args); err != nil {
				return err
			}
			diff, err := t.Diff(command.Context(), params)
			if err != nil {
				return err
			}
			if a.json || params.Stat {
				return a.report(diff, func(p *page) { describeStat(p, diff.Files) })
			}
			return a.printPatch(diff)
		},
	}
	command.Flags().BoolVar(&params.Stat, "stat", false, "count the changed lines of each file instead")
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "include what git ignores")
	return command
}

// printPatch writes the patch byte for byte, except to a terminal.
func (a *app) printPatch(diff control.Diff) error {
	patch, err := diff.Bytes()
	if err != nil {
		return err
	}
	if isTerminal(a.stdout) {
		_, err = io.WriteString(a.stdout, harmless(string(patch)))
	} else {
		_, err = a.stdout.Write(patch)
	}
	return err
}

func describeStat(p *page, files []control.FileStat) {
	if len(files) == 0 {
		return
	}
	names := make([]string, len(files))
	width, added, removed := 0, 0, 0
	for i, file := range files {
		names[i] = file.Path.Display()
		if file.OldPath != "" && file.OldPath != file.Path {
			names[i] = file.OldPath.Display() + " => " + names[i]
		}
		width = max(width, min(widestColumn, utf8.RuneCountInString(names[i])))
		added += file.LinesAdded
		removed += file.LinesRemoved
	}
	for i, file := range files {
		size := fmt.Sprintf("+%d -%d", file.LinesAdded, file.LinesRemoved)
		if file.Binary {
			size = "binary"
		}
		p.linef(" %-*s | %s", width, names[i], size)
	}
	p.linef(" %s changed, %s(+), %s(-)", count(len(files), "file"), count(added, "insertion"), count(removed, "deletion"))
}
