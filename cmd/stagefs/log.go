package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) logCommand() *cobra.Command {
	var audit bool
	command := &cobra.Command{
		Use:     "log",
		Short:   "List the session's checkpoints, and what undo can take back",
		Example: "  stagefs log",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			if audit {
				return a.showAudit(command.Context(), t)
			}
			history, err := t.Log(command.Context(), control.SessionParams{Session: t.session})
			if err != nil {
				return err
			}
			return a.report(history, func(p *page) { describeLog(p, t.session, history.Entries) })
		},
	}
	command.Flags().BoolVar(&audit, "audit", false, "list the calls that could change the session instead")
	return command
}

func describeLog(p *page, session string, entries []control.HistoryEntry) {
	if len(entries) == 0 {
		p.linef("Session %s has no history.", session)
		return
	}
	rows := [][]string{{"ID", "TIME", "KIND", "CHANGES", "NAME"}}
	for _, entry := range entries {
		rows = append(rows, []string{
			decimal(entry.ID), entry.Time.Local().Format(time.DateTime), entry.Kind, decimal(entry.Changes), cmp.Or(entry.Name, runsAround(entry)),
		})
	}
	p.table(rows)
}

// runsAround says which runs an automatic checkpoint lies between.
func runsAround(entry control.HistoryEntry) string {
	var parts []string
	if entry.Label != "" {
		parts = append(parts, "(before "+entry.Label+")")
	}
	if entry.After != "" {
		parts = append(parts, "(after "+entry.After+")")
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}
