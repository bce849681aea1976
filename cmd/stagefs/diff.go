package main

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) diffCommand() *cobra.Command {
	var params control.DiffParams
	command := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show the session's changes as a patch that git apply takes",
		Example: `  stagefs diff --stat
  stagefs diff --commits
  stagefs diff --from before-refactor
  stagefs diff src > change.patch`,
	}
	look := addListingFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		t, err := a.connect(command.Context())
		if err != nil {
			return err
		}
		params.Session, params.Stat = t.session, look.stat || look.nameOnly
		if params.Paths, err = t.paths(args); err != nil {
			return err
		}
		diff, err := t.Diff(command.Context(), params)
		if err != nil {
			return err
		}
		return a.reportDiff(t, look, diff)
	}
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "include what git ignores")
	command.Flags().StringVar(&params.From, "from", "", "show what changed since the checkpoint `ID` or name")
	command.Flags().BoolVar(&params.Commits, "commits", false, "show the git commits that arrive, with their patches, instead")
	command.MarkFlagsMutuallyExclusive("commits", "from")
	command.MarkFlagsMutuallyExclusive("commits", "ignored")
	return command
}

func (a *app) reportDiff(t *target, look *listing, diff control.Diff) (err error) {
	switch {
	case look.nameOnly:
		err = reportPaged(a, t, look, diff, func(p *page) {
			for _, file := range diff.Files {
				p.linef("%s", file.Path.Display())
			}
		})
	case look.stat || a.json:
		err = reportPaged(a, t, look, diff, func(p *page) { describeStat(p, diff.Files) })
	default:
		err = a.printPatch(t, diff, look.colour.appliesTo(a.stdout))
	}
	return look.finish(err, len(diff.Files) > 0 || diff.Patch != "")
}

// printPatch writes the patch byte for byte, unless it is for people to read.
func (a *app) printPatch(t *target, diff control.Diff, colour bool) error {
	patch, err := diff.Bytes()
	if err != nil || len(patch) == 0 {
		return err
	}
	if !colour && !isTerminal(a.stdout) {
		_, err = a.stdout.Write(patch)
		return err
	}
	return a.paged(t, func(out io.Writer) error { return display.WritePatch(out, string(patch), colour) })
}

func describeStat(p *page, files []control.FileStat) {
	if len(files) == 0 {
		return
	}
	const widestBar = 24
	names := make([]string, len(files))
	width, added, removed, most := 0, 0, 0, widestBar
	for i, file := range files {
		names[i] = file.Path.Display()
		if file.OldPath != "" && file.OldPath != file.Path {
			names[i] = file.OldPath.Display() + " => " + names[i]
		}
		width = max(width, min(widestColumn, utf8.RuneCountInString(names[i])))
		added += file.LinesAdded
		removed += file.LinesRemoved
		most = max(most, file.LinesAdded+file.LinesRemoved)
	}
	bar := func(style display.Style, sign string, lines int) string {
		return style.If(p.colour).Apply(strings.Repeat(sign, (lines*widestBar+most-1)/most))
	}
	for i, file := range files {
		amount := fmt.Sprintf("%*d %s%s", len(decimal(most)), file.LinesAdded+file.LinesRemoved,
			bar(display.Green, "+", file.LinesAdded), bar(display.Red, "-", file.LinesRemoved))
		if file.Binary {
			amount = "binary"
		}
		fmt.Fprintf(p, " %-*s | %s\n", width, names[i], strings.TrimSuffix(amount, " "))
	}
	p.linef(" %s changed, %s(+), %s(-)", count(len(files), "file"), count(added, "insertion"), count(removed, "deletion"))
}
