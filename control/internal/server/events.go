package server

import (
	"context"
	"sync"

	"stagefs/control"
	"stagefs/control/internal/events"
	"stagefs/overlaystore"
)

func eventMethods() []method {
	return []method{
		handle("events.subscribe", (*conn).subscribe).readOnly(),
		handle("session.audit", (*conn).auditEntries).readOnly(),
	}
}

func (s *Server) newHub() *events.Hub {
	return events.New(events.Config{Ignorer: s.git, Summaries: []events.Summary{
		{Type: control.SessionPending{}.EventType(), Describe: describePending},
		{Type: control.GitChanged{}.EventType(), Describe: s.describeGit},
	}})
}

func describePending(ctx context.Context, session *overlaystore.Session) (control.EventBody, error) {
	summary, err := session.Summary(ctx)
	return control.SessionPending{Count: summary.Changes + summary.Ignored, Bytes: summary.BytesPending}, err
}

func (s *Server) describeGit(ctx context.Context, session *overlaystore.Session) (body control.EventBody, err error) {
	err = s.borrowing.borrow(ctx, func(ctx context.Context) error {
		view, release := s.gitView(ctx, session)
		defer release()
		status, err := readGitStatus(ctx, view, ".")
		if status.IsRepo {
			body = control.GitChanged{Head: status.Head, Branch: status.Branch, Dirty: len(status.Files) > 0, Ahead: status.Ahead, Behind: status.Behind}
		}
		return err
	})
	return body, err
}

// subscriptions are those of one connection.
type subscriptions struct {
	mu    sync.Mutex        // guards stops
	stops map[string]func() // by session
}

func (c *conn) subscribe(ctx context.Context, params control.SubscribeParams) (control.Subscribed, error) {
	const maxTypes = 64
	if params.Types != nil && (len(params.Types) == 0 || len(params.Types) > maxTypes) {
		return control.Subscribed{}, invalidf("types holds from 1 to %d names; leave it out to mean every event", maxTypes)
	}
	session, err := c.sessionToWrite(params.Session)
	if err != nil {
		return control.Subscribed{}, err
	}
	result, stop, err := c.events.Subscribe(ctx, session, params.Types, c.lines.Send)
	if err == nil {
		c.subscriptions.replace(session.Name(), stop)
	}
	return result, err
}

// sessionToWrite returns the session that a call means, and creates it if need be.
func (c *conn) sessionToWrite(requested string) (*overlaystore.Session, error) {
	name, err := c.sessionName(requested)
	if err != nil {
		return nil, err
	}
	return c.store.Ensure(name)
}

func (s *subscriptions) replace(session string, stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.stops[session]; earlier != nil {
		earlier()
	} else if s.stops == nil {
		s.stops = map[string]func(){}
	}
	s.stops[session] = stop
}

func (s *subscriptions) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stop := range s.stops {
		stop()
	}
}
