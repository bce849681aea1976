package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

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
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			status, err := t.Status(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(status, func(p *page) { describeStatus(p, status) })
		},
	}
	command.Flags().BoolVar(&params.All, "all", false, "list each file of an ignored tree")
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
	describeChanges(p, "Can run code; committed only when named:", guarded)
	describeChanges(p, "Ignored by git; committed only when named, or with --ignored:", ignored)
	for _, repository := range status.Git {
		describeRepository(p, repository)
	}
	if slices.ContainsFunc(plain, func(change control.Change) bool { return change.Conflict }) {
		p.linef("Resolve conflicts in the session, where `stagefs sync` marks them, or take its side with `stagefs commit --force`.")
	}
}

func describeChanges(p *page, heading string, changes []control.Change) {
	if heading != "" && len(changes) > 0 {
		p.linef("%s", heading)
	}
	for _, change := range changes {
		name := change.Path.Display()
		if change.Directory {
			name += "/"
		}
		if change.OldPath != "" {
			name = change.OldPath.Display() + " -> " + name
		}
		if remarks := remarksOn(change); len(remarks) > 0 {
			name += "  (" + strings.Join(remarks, "; ") + ")"
		}
		p.linef("  %-10s  %s", change.Kind, name)
	}
}

func remarksOn(change control.Change) []string {
	var remarks []string
	if change.FoldedFiles > 0 {
		remarks = append(remarks, count(change.FoldedFiles, "file"))
	}
	if change.Conflict {
		remarks = append(remarks, "conflict: "+change.ConflictReason)
	}
	if change.EditedMeanwhile {
		remarks = append(remarks, "edited in the real tree after the session read it")
	}
	if change.HidesNewer {
		remarks = append(remarks, "hides a newer real file")
	}
	return remarks
}

func describeRepository(p *page, repository control.Repository) {
	name := "git"
	if repository.Path != "." {
		name = fmt.Sprintf("git in %s", repository.Path.Display())
	}
	if repository.NewCommits > 0 {
		p.linef("%s: %s on %s", name, count(repository.NewCommits, "new commit"), cmp.Or(repository.Branch, "a detached HEAD"))
	}
	if repository.HeadMoved {
		p.linef("%s: the real HEAD has moved past the session's", name)
	}
	if repository.SwitchedTo != "" {
		p.linef("%s: the real tree has switched from %s to %s; commit refuses until `stagefs sync` accepts that",
			name, repository.SwitchedFrom, repository.SwitchedTo)
	}
}
