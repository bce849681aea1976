package main

import (
	"context"
	"time"

	"stagefs/control"
)

func (a *app) showAudit(ctx context.Context, t *target) error {
	audit, err := t.Audit(ctx, control.AuditParams{Session: t.session})
	if err != nil {
		return err
	}
	return a.report(audit, func(p *page) {
		if len(audit.Entries) == 0 {
			p.linef("The audit journal has nothing on session %s.", t.session)
			return
		}
		rows := [][]string{{"TIME", "METHOD", "OUTCOME", "CALLER", "PATHS"}}
		for _, entry := range audit.Entries {
			caller := "owner"
			if entry.InRun {
				caller = "run"
			}
			names := make([]string, len(entry.Paths)+entry.MorePaths)
			for i, path := range entry.Paths {
				names[i] = path.Display()
			}
			rows = append(rows, []string{entry.Time.Local().Format(time.DateTime), entry.Method, entry.Outcome, caller, listSome(names)})
		}
		p.table(rows)
	})
}
