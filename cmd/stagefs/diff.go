package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) diffCommand() *cobra.Command {
	var params control.DiffParams
	var root string
	command := &cobra.Command{
		Use:   "diff [PATH...]",
		Short: "Show the session's changes as a patch that git apply takes",
		Example: `  stagefs diff --stat
  stagefs diff --commits
  stagefs diff --from before-refactor
  stagefs diff --from @3 --to @7
  stagefs diff --root ../client | git -C ../client apply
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
		if params.Root = control.Path(root); root != "" && root != "~" {
			params.Root = control.Path(t.atProjectPath(t.place.Absolute(root)))
		}
		return a.reportDiff(command.Context(), t, look, func(ctx context.Context, stream bool) (control.Diff, error) {
			params.Stream = stream
			diff, err := t.Diff(ctx, params)
			a.warnOfNotKept(diff)
			return diff, err
		})
	}
	command.Flags().BoolVar(&params.Ignored, "ignored", false, "include what git ignores")
	command.Flags().StringVar(&params.From, "from", "", "show what changed since the checkpoint or step `ID`")
	command.Flags().StringVar(&params.To, "to", "", "compare with the checkpoint or step `ID`, not with the view as it is")
	command.Flags().BoolVar(&params.Commits, "commits", false, "show the git commits that arrive, with their patches, instead")
	command.Flags().StringVar(&root, "root", "", "show only the root `DIR`, with the paths that its files have in it")
	command.MarkFlagsMutuallyExclusive("commits", "root")
	command.MarkFlagsMutuallyExclusive("commits", "from")
	command.MarkFlagsMutuallyExclusive("commits", "to")
	command.MarkFlagsMutuallyExclusive("commits", "ignored")
	return command
}

// diffCall asks the daemon for a patch.
type diffCall func(ctx context.Context, stream bool) (control.Diff, error)

func (a *app) reportDiff(ctx context.Context, t *target, look *listing, call diffCall) error {
	if !look.nameOnly && !look.stat {
		changed, err := a.printPatch(ctx, t, look, call)
		return look.finish(err, changed)
	}
	diff, err := call(ctx, false)
	if err != nil {
		return err
	}
	err = reportPaged(a, t, look, diff, func(p *page) {
		if look.stat {
			describeStat(p, diff.Files)
			return
		}
		for _, file := range diff.Files {
			p.linef("%s", file.Path.Display())
		}
	})
	return look.finish(err, len(diff.Files) > 0)
}

// printPatch writes the patch byte for byte as it comes, unless it is JSON or for people to read.
func (a *app) printPatch(ctx context.Context, t *target, look *listing, call diffCall) (changed bool, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sink := &patchSink{out: a.stdout, stop: stop}
	var spool *os.File
	if a.json || look.colour.appliesTo(a.stdout) || isTerminal(a.stdout) {
		if spool, err = newSpool(); err != nil {
			return false, err
		}
		defer spool.Close()
		sink.out = spool
	}
	t.patch.Store(sink)
	diff, err := call(ctx, t.Offers.StreamedPatches)
	if err == nil && diff.Patch != "" {
		sink.take(control.PatchPart{Data: diff.Patch, Encoding: diff.Encoding})
	}
	if err = cmp.Or(sink.err, err); err == nil && spool != nil {
		err = a.printSpooled(t, look, spool, sink, diff)
	}
	return len(diff.Files) > 0 || sink.bytes > 0, err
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
