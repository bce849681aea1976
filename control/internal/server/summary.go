package server

import (
	"context"

	"stagefs/control"
	"stagefs/overlaystore"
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
	var inHome overlaystore.Summary
	if home, _ := c.homes.Of(session.Name()); home != nil && err == nil { // status reports damage
		inHome, err = home.Summary(ctx)
	}
	return control.Summary{
		HomeChanges: inHome.Changes + inHome.Ignored,
		Session:     session.Name(), Mode: modeName(session.Immediate()), Changes: summary.Changes, Ignored: summary.Ignored,
		TotalBytesPending: summary.BytesPending, HidesNewer: wirePaths(summary.HidesNewer), GitPending: summary.GitPending,
	}, err
}
