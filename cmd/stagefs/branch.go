package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"stagefs/control"
)

// addFromFlags adds the flags that ask for a branch session.
func addFromFlags(command *cobra.Command, from, branch *string) {
	command.Flags().StringVar(from, "from", "", "work on a branch of the session's own, which starts from the git `REVISION`")
	command.Flags().StringVar(branch, "branch", "", "call that branch `NAME`, and continue it if it exists (default: the session's name)")
}

// describeBranch says how a branch session stands to the real repository.
func describeBranch(p *page, branch *control.BranchStatus) {
	if branch == nil {
		return
	}
	switch {
	case branch.FromGone:
		p.linef("On branch %q, from %q, which has been deleted.", branch.Name, branch.From)
	case branch.Behind == 0:
		p.linef("On branch %q, up to date with %q.", branch.Name, branch.From)
	case len(branch.RebaseConflicts) == 0:
		p.linef("On branch %q, %s behind %q. `stagefs sync` would rebase it with no conflict.", branch.Name, count(branch.Behind, "commit"), branch.From)
	default:
		p.linef("On branch %q, %s behind %q. A rebase with `stagefs sync` would conflict in:", branch.Name, count(branch.Behind, "commit"), branch.From)
		p.allPaths(branch.RebaseConflicts)
	}
	if branch.Obstacle != "" {
		p.linef("It cannot be committed now: %s.", branch.Obstacle)
		p.notes([]string{branch.Remedy})
	} else if len(branch.UncommittedPaths) > 0 {
		p.section("Not in a git commit yet, so committing needs a message (-m):", branch.UncommittedPaths)
	}
}

// describeLanding reports the commit of a branch session. It ends with what to type next.
func describeLanding(p *page, result control.CommitResult, dryRun bool) {
	landed := result.Landed
	changes := count(len(result.CommittedPaths), "change")
	switch {
	case dryRun && landed.Created:
		p.linef("Would create the branch %q, with %s:", landed.Name, changes)
	case dryRun:
		p.linef("Would move the branch %q, with %s:", landed.Name, changes)
	case landed.Created:
		p.linef("Created the branch %q at %.12s, with %s; `stagefs undo` takes that back.", landed.Name, result.Commit, changes)
	default:
		p.linef("Moved the branch %q to %.12s, with %s; `stagefs undo` takes that back.", landed.Name, result.Commit, changes)
	}
	if dryRun {
		p.allPaths(result.CommittedPaths)
	}
	for _, repository := range result.Git {
		describeCommits(p, repository, false)
	}
	if dryRun && landed.MadeCommit {
		p.linef("The work that is not in a git commit would become one, and needs a message (-m).")
	}
	if len(result.Skipped) > 0 {
		p.linef("Still staged:")
		p.reasons(result.Skipped)
	}
	p.notes(append(result.Notes, cmp.Or(landed.Next, "Digest: "+result.Digest)))
}
