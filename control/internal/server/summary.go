package server

import (
	"context"

	"stagefs/control"
)

func summaryMethods() []method {
	return []method{handle("session.summary", (*conn).summary).readOnly()}
}

func (c *conn) summary(ctx context.Context, params control.SessionParams) (control.Summary, error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.Summary{Session: control.DefaultSession, Mode: control.Staged}, err
	}
	summary, err := session.Summary(ctx)
	return control.Summary{
		Session: session.Name(), Mode: modeName(session.Immediate()), Changes: summary.Changes, Ignored: summary.Ignored,
		TotalBytesPending: summary.BytesPending, HidesNewer: wirePaths(summary.HidesNewer), GitPending: summary.GitPending,
	}, err
}
