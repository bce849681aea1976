package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) statusCommand() *cobra.Command {
	var params control.StatusParams
	command := &cobra.Command{
		Use:   "status",
		Short: "List the session's pending changes",
		Example: `  stagefs status
  stagefs status --json | jq -r '.changes[].path'`,
		Args: cobra.NoArgs,
	}
	look := addListingFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		t, err := a.connect(command.Context())
		if err != nil {
			return err
		}
		params.Session = t.session
		status, err := t.Status(command.Context(), params)
		var diff control.Diff
		if err == nil && look.stat && !a.json {
			diff, err = t.Diff(command.Context(), control.DiffParams{Session: t.session, Stat: true})
		}
		if err != nil {
			return err
		}
		if status.GitFailure != "" {
			a.warnf("git failed, so ignored files and git's state may be listed wrongly, and commit must wait: %s", status.GitFailure)
		}
		err = reportPaged(a, t, look, status, func(p *page) {
			if look.nameOnly {
				for _, change := range status.Changes {
					p.linef("%s", change.Path.Display())
				}
				return
			}
			describeStatus(p, status)
			describeHome(p, status.Home, params.All)
			describeStat(p, diff.Files)
			describeOthers(p, othersWithWork(command.Context(), t, status))
		})
		notIgnored := func(change control.Change) bool { return !change.Ignored }
		return look.finish(err, status.GitPending || slices.ContainsFunc(status.Changes, notIgnored))
	}
	command.Flags().Lookup("stat").Usage = "also count the changed lines of each file"
	command.Flags().BoolVar(&params.All, "all", false, "list each file of an ignored tree, and of the home")
	return command
}

func describeStatus(p *page, status control.Status) {
	var plain, guarded, ignored []control.Change
	for _, change := range status.Changes {
		switch {
		case change.Guarded:
			guarded = append(guarded, change)
		case change.Ignored:
			ignored = append(ignored, change)
		default:
			plain = append(plain, change)
		}
	}
	switch {
	case status.Mode == control.Immediate:
		describeMode(p, status.Session, status.Mode)
	case len(plain) > 0:
		p.linef("Session %s: %s to commit", status.Session, count(len(plain), "change"))
	case status.GitPending:
		p.linef("Session %s: git state to commit, and no files", status.Session)
	case len(status.Changes) > 0:
		p.linef("Session %s: nothing to commit", status.Session)
	default:
		p.linef("Session %s: no changes", status.Session)
	}
	describeChanges(p, "", plain)
	describeAutoruns(p, status.Changes)
	if status.Branch != nil {
		describeChanges(p, "Git's hooks and configuration; they stay in the session:", guarded)
		describeChanges(p, "Ignored by git; they stay in the session:", ignored)
		describeGit(p, status)
		describeBranch(p, status.Branch)
		return
	}
	describeChanges(p, "Can run code; committed only when named:", guarded)
	describeChanges(p, "Ignored by git; committed only when named, or with --ignored:", ignored)
	describeGit(p, status)
	if slices.ContainsFunc(plain, func(change control.Change) bool { return change.Conflict }) {
		p.linef("Resolve conflicts in the session, where `stagefs sync` marks them, or take its side with `stagefs commit --force`.")
	}
}

func describeChanges(p *page, heading string, changes []control.Change) {
	if heading != "" && len(changes) > 0 {
		p.linef("%s", heading)
	}
	for _, change := range changes {
		name, remarks := display.Name(change), display.Warnings(change)
		if change.FoldedFiles > 0 {
			remarks = slices.Insert(remarks, 0, count(change.FoldedFiles, "file"))
		}
		if len(remarks) > 0 {
			name += "  (" + strings.Join(remarks, "; ") + ")"
		}
		p.styledLine(display.StyleOf(change), fmt.Sprintf("  %-10s  %s", change.Kind, name))
	}
}

// describeHome sums up, unless all is set. Only what touches a file that exists is named.
func describeHome(p *page, home *control.HomeChanges, all bool) {
	if home == nil {
		return
	}
	if all {
		describeChanges(p, "In the home; each is committed only by its own name:", home.Changes)
		return
	}
	var edited, added []string
	files := 0
	for _, change := range home.Changes {
		name := display.Name(change)
		switch change.Kind {
		case control.Added:
			added, files = append(added, name), files+max(1, change.FoldedFiles)
		case control.Modified:
			edited = append(edited, name)
		default:
			edited = append(edited, fmt.Sprintf("%s (%s)", name, change.Kind))
		}
	}
	if edited != nil {
		p.linef("In the home, changed, and committed only when named: %s", listSome(edited))
	}
	if added != nil {
		p.linef("In the home, %s: %s", count(files, "new file"), listSome(added))
	}
}

// describeAutoruns leaves out the guarded changes, which have a heading that says as much.
func describeAutoruns(p *page, changes []control.Change) {
	var autoruns []control.PathReason
	for _, change := range changes {
		if change.Autorun != "" && !change.Guarded {
			autoruns = append(autoruns, control.PathReason{Path: change.Path, Reason: change.Autorun})
		}
	}
	if autoruns != nil {
		p.linef("Will run by themselves once landed; read them first:")
		p.reasons(autoruns)
	}
}

func describeGit(p *page, status control.Status) {
	for _, repository := range status.Git {
		describeRepository(p, repository)
	}
	if len(status.GitObstacles) > 0 {
		p.linef("Commit refuses to land half of a git operation; `stagefs commit --dry-run` says what to do:")
		p.reasons(status.GitObstacles)
	}
}

func describeRepository(p *page, repository control.Repository) {
	name := repositoryName(repository)
	describeCommits(p, repository, false)
	describeOutlook(p, repository)
	if repository.HeadMoved {
		p.linef("%s: the real HEAD has moved past the session's", name)
	}
	if repository.SwitchedTo != "" {
		p.linef("%s: the real tree has switched from %s to %s; commit refuses until `stagefs sync` accepts that",
			name, repository.SwitchedFrom, repository.SwitchedTo)
	}
}
