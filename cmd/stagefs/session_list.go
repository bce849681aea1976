package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) sessionListCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the sessions, with their changes, conflicts and what is running",
		Example: `  stagefs session list
  stagefs session list --json | jq -r '.sessions[] | select(.conflicts > 0) | .name'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			list, err := t.Sessions(command.Context())
			if err != nil {
				return err
			}
			return a.report(list, func(p *page) { describeSessions(p, list.Sessions) })
		},
	}
}

// describeSessions gives the counts in a table, and below each row what needs words.
func describeSessions(p *page, sessions []control.Session) {
	if len(sessions) == 0 {
		p.linef("No sessions. `stagefs start my-task` makes one, as does any run.")
		return
	}
	rows := [][]string{{"SESSION", "BRANCH", "CHANGES", "COMMITS", "LINES", "CONFLICTS", "RUNS", "DISK", "HISTORY"}}
	var facts [][]display.Fact
	for _, session := range sessions {
		known := *cmp.Or(session.SessionFacts, &control.SessionFacts{Problem: "the daemon is of an earlier version, and counts no changes"})
		rows = append(rows, []string{
			session.Name, describeOrigin(session), decimal(known.Changes), decimal(known.Commits), cmp.Or(display.LineCounts(known), "-"),
			decimal(known.Conflicts), decimal(session.Runs), size(session.DiskBytes), size(session.HistoryBytes),
		})
		below := display.Facts(known, session.From)
		if session.MountLasts {
			below = append(below, display.Fact{Label: "mount", Text: session.Mount.Display()})
		}
		facts = append(facts, below)
	}
	var table page
	table.table(rows)
	for i, row := range slices.Collect(strings.Lines(table.String())) {
		if p.WriteString(row); i > 0 {
			for _, fact := range facts[i-1] {
				p.linef("  %-10s %s", fact.Label, fact.Text)
			}
		}
	}
}

// describeOrigin says where a session's work comes from and goes to.
func describeOrigin(session control.Session) string {
	switch {
	case session.Mode == control.Immediate:
		return session.Mode
	case session.Branch == "":
		return "(live)"
	}
	origin := control.Path(session.Branch).Display() + " from " + control.Path(session.From).Display()
	if session.SessionFacts != nil && session.Behind > 0 {
		origin += fmt.Sprintf(", %d behind", session.Behind)
	}
	return origin
}

// othersWithWork names them for the status of a session that has nothing to commit itself.
func othersWithWork(ctx context.Context, t *target, status control.Status) []string {
	hasWork := status.GitPending || slices.ContainsFunc(status.Changes, func(change control.Change) bool { return !change.Ignored })
	if hasWork || !slices.Contains(t.Offers.Methods, "session.with_work") {
		return nil
	}
	found, _ := t.SessionsWithWork(ctx) // the status is right without them
	return slices.DeleteFunc(found.Sessions, func(name string) bool { return name == status.Session })
}

func describeOthers(p *page, others []string) {
	switch len(others) {
	case 0:
	case 1:
		p.linef("Session %s has work: see `stagefs -s %q status`.", others[0], others[0])
	default:
		p.linef("These sessions have work: %s. See `stagefs dashboard`, or `stagefs -s %q status`.", listSome(others), others[0])
	}
}
