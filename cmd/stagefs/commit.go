package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/hint"
)

func (a *app) commitCommand() *cobra.Command {
	var params control.CommitParams
	var patch bool
	command := &cobra.Command{
		Use:   "commit [PATH...]",
		Short: "Apply the session's changes to the real tree, all or nothing",
		Example: `  stagefs commit
  stagefs commit -p
  stagefs commit src --check 'go test ./...'
  stagefs commit --branch fix-parser
  stagefs -s retry commit -m 'Retry uploads'    # a branch session
  stagefs commit --branch fix-parser -m 'Fix the parser'`,
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			if params.Paths, err = t.paths(args); err != nil {
				return err
			}
			retry := a.reader()
			retry.CommitArgs = commitArgs(params, patch)
			if patch {
				params.Select, err = a.pick(command.Context(), t, "commit", params.Paths, func(change control.Change, named bool) bool {
					return named || !change.Guarded && (params.Ignored || !change.Ignored)
				})
				if err != nil {
					return err
				}
				if len(params.Select) == 0 {
					return a.report(control.CommitResult{}, func(p *page) { p.linef("Nothing to commit.") })
				}
				params.Paths, params.Ignored = nil, false
			}
			params.Env = environment()
			result, err := t.Commit(command.Context(), params)
			if failure, ok := errors.AsType[*control.Error](err); ok {
				failure.Remedy = retry.Complete(failure.Remedy)
			}
			if err != nil {
				return err
			}
			describe := describeCommit
			if params.Branch != "" && params.Message == "" && result.Landed == nil {
				describe = describePublished
			}
			return a.report(result, func(p *page) { describe(p, result, params.DryRun) })
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&patch, "patch", "p", false, "choose hunk by hunk; the rest stays staged")
	flags.BoolVar(&params.Ignored, "ignored", false, "also commit what git ignores")
	flags.BoolVar(&params.DryRun, "dry-run", false, "say what would be committed, and its digest; write nothing")
	flags.BoolVar(&params.Force, "force", false, "take the session's side in a conflict; land git commits that hold what was taken back")
	flags.BoolVar(&params.NoGit, "no-git", false, "land the files, and leave the git commits, refs and index staged")
	flags.StringVar(&params.Expect, "expect", "", "refuse unless the changes have this `DIGEST`")
	flags.StringVar(&params.Check, "check", "", "refuse unless the shell command `CMD` passes on the merged result")
	flags.StringVar(&params.Branch, "branch", "", "put the session's git commits on the branch `NAME` instead")
	flags.StringVarP(&params.Message, "message", "m", "", "with --branch or in a branch session, make a git commit with this `MESSAGE`")
	command.MarkFlagsMutuallyExclusive("branch", "patch")
	return command
}

// commitArgs returns what limits or guards a commit, in the form of its command line.
func commitArgs(params control.CommitParams, patch bool) (args []string) {
	for flag, given := range map[string]bool{"--patch": patch, "--ignored": params.Ignored, "--no-git": params.NoGit} {
		if given {
			args = append(args, flag)
		}
	}
	slices.Sort(args)
	if params.Branch != "" {
		args = append(args, "--branch", hint.Word(params.Branch))
	}
	if params.Message != "" {
		args = append(args, "--message="+hint.Word(params.Message))
	}
	if params.Check != "" {
		args = append(args, "--check="+hint.Word(params.Check))
	}
	for _, path := range params.Paths {
		args = append(args, hint.Path(string(path)))
	}
	return args
}

func describeCommit(p *page, result control.CommitResult, dryRun bool) {
	if result.Landed != nil {
		describeLanding(p, result, dryRun)
		return
	}
	changes := count(len(result.CommittedPaths), "change")
	switch {
	case result.Commit != "":
		p.linef("Wrote %s as commit %.12s on the new branch %s. The real tree and the session are as they were.",
			count(len(result.CommittedPaths), "path"), result.Commit, result.Branch)
	case len(result.CommittedPaths) == 0 && len(result.Notes) == 0:
		p.linef("Nothing to commit.")
	case dryRun:
		p.linef("Would commit %s:", changes)
		p.allPaths(result.CommittedPaths)
	case len(result.CommittedPaths) > 0:
		p.linef("Committed %s; `stagefs undo` takes that back.", changes)
	}
	p.section("Merged with edits to the real tree:", result.MergedPaths)
	p.section("Edited in the real tree after the session read them; check that those edits are still there:", result.EditedMeanwhilePaths)
	p.section("Deleted with their directory:", result.WentAlongPaths)
	if len(result.Skipped) > 0 {
		p.linef("Still staged:")
		p.reasons(result.Skipped)
	}
	for _, repository := range result.Git {
		describeCommits(p, repository, !dryRun)
	}
	if dryRun && len(result.Notes) > 0 {
		p.linef("The commit would then report:")
	}
	p.notes(result.Notes)
	if dryRun {
		p.linef("Digest: %s", result.Digest)
	}
}
