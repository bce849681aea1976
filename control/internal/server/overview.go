package server

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"stagefs/control"
	"stagefs/control/internal/overview"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

// parallelLooks is how many sessions one call looks at at a time.
const parallelLooks = 4

func overviewMethods() []method {
	return []method{
		handle("session.list", (*conn).listWithFacts).readOnly(),
		handle("session.watch", (*conn).watchSessions).readOnly(),
		handle("session.with_work", (*conn).sessionsWithWork).readOnly(),
	}
}

func (c *conn) listWithFacts(ctx context.Context, params control.ListSessionsParams) (control.Sessions, error) {
	release := c.borrowing.exclude() // for the count of runs
	list, err := c.listSessions()
	release()
	if err != nil || params.Brief {
		return list, err
	}
	names := convert(list.Sessions, func(session control.Session) string { return session.Name })
	works := lookAtEach(ctx, c.Server, names, overview.Work{Facts: control.SessionFacts{HasWork: true, Problem: "its commit is being checked"}},
		func(ctx context.Context, name string) overview.Work { return c.lookAtWork(ctx, name, overview.Work{}) })
	overlaps := overview.Overlaps(works)
	for i, name := range names {
		facts := c.describeSession(name, works[name]).SessionFacts
		facts.Overlaps = overlaps[name]
		list.Sessions[i].SessionFacts = &facts
	}
	return list, ctx.Err()
}

func (c *conn) sessionsWithWork(ctx context.Context, _ control.None) (found control.SessionNames, err error) {
	names := c.store.SessionNames()
	hasWork := lookAtEach(ctx, c.Server, names, true, func(ctx context.Context, name string) bool {
		summary, _ := c.summary(ctx, control.SessionParams{Session: name}) // its own status reports damage
		return summary.Changes > 0 || summary.GitPending
	})
	for _, name := range names {
		if hasWork[name] {
			found.Sessions = append(found.Sessions, name)
		}
	}
	return found, ctx.Err()
}

// lookAtEach does not wait for a session that a check holds, which may take hours. That one gets ifHeld.
func lookAtEach[Result any](ctx context.Context, s *Server, names []string, ifHeld Result, look func(context.Context, string) Result) map[string]Result {
	var mu sync.Mutex
	results := map[string]Result{}
	var looks errgroup.Group
	looks.SetLimit(parallelLooks)
	for _, name := range names {
		looks.Go(func() error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			giveUpIfHeld := func() {
				if s.activity.IsHeld(name) {
					cancel()
				}
			}
			defer s.observers.add(giveUpIfHeld)()
			giveUpIfHeld()
			result := look(ctx, name)
			mu.Lock()
			defer mu.Unlock()
			if results[name] = result; ctx.Err() != nil {
				results[name] = ifHeld
			}
			return nil
		})
	}
	_ = looks.Wait() // none fails
	return results
}

// lookAtWork gives an error as the Problem, so that one damaged session does not hide the others.
func (c *conn) lookAtWork(ctx context.Context, name string, earlier overview.Work) overview.Work {
	failed := func(work overview.Work, err error) overview.Work {
		work.Facts.Problem, work.Facts.HasWork, work.Digest = c.explain(err).Message, true, ""
		return work
	}
	session, err := c.store.Session(name)
	if err != nil {
		return failed(overview.Work{}, err)
	}
	status, err := c.status(ctx, control.StatusParams{Session: name})
	if err != nil {
		return failed(overview.Work{}, err)
	}
	work := overview.FromStatus(status)
	facts := &work.Facts
	var diffErr, stashErr error
	switch {
	case !facts.HasWork && session.Branch() != nil:
		facts.HasWork, _, stashErr = session.HasUnlandedWork(ctx)
	case facts.Changes == 0 || facts.Problem != "":
	case work.Digest == earlier.Digest && facts.Changes == earlier.Facts.Changes:
		facts.LinesAdded, facts.LinesRemoved = earlier.Facts.LinesAdded, earlier.Facts.LinesRemoved
	default:
		facts.LinesAdded, facts.LinesRemoved, diffErr = c.countLines(ctx, session)
	}
	steps, err := session.Steps(ctx, overlaystore.StepQuery{}, 1)
	if len(steps) > 0 {
		step := wireStep(steps[0])
		facts.LatestStep = &control.LatestStep{ID: step.ID, Command: step.Command, Time: step.Time}
	}
	if err := errors.Join(diffErr, stashErr, err); err != nil {
		return failed(work, err)
	}
	return work
}

func (s *Server) countLines(ctx context.Context, session *overlaystore.Session) (added, removed int, err error) {
	ctx, releaseContent := context.WithCancel(ctx)
	defer releaseContent()
	files, err := session.DiffToCommit(ctx, overlaystore.Selection{})
	if err != nil {
		return 0, 0, err
	}
	patch, err := s.git.Patch(ctx, files, gitctl.PatchOptions{StatOnly: true})
	for _, file := range patch.Files {
		added, removed = added+file.Added, removed+file.Removed
	}
	return added, removed, err
}

// describeSession adds to a session's work what the daemon knows without looking.
func (s *Server) describeSession(name string, work overview.Work) control.WatchedSession {
	described := control.WatchedSession{Name: name, Mode: control.Staged, SessionFacts: work.Facts}
	if session, err := s.store.Session(name); err == nil {
		branch := cmp.Or(session.Branch(), &overlaystore.BranchSpec{})
		described.Mode, described.Branch, described.From = modeName(session.Immediate()), branch.Branch, gitctl.ShortRef(branch.From)
		described.Started = session.Policy() != nil
	}
	described.Running, described.Refusals = s.activity.Running(name), s.activity.Refusals(name)
	for _, gateway := range s.gateways.of(name) {
		described.Ports = append(described.Ports, gateway.Report().Ports...)
	}
	return described
}

func (c *conn) watchSessions(ctx context.Context, _ control.None) (control.WatchedSessions, error) {
	if callID(ctx) == nil {
		return control.WatchedSessions{}, invalidf("watching needs a call with an id") // later calls would wait for it
	}
	c.stateMu.Lock()
	if c.watcher == nil {
		watcher := overview.Watch(c.life, overview.Config{Store: c.store, Hub: c.events, Look: c.lookAtWork, Describe: c.describeSession})
		stopWaking := c.observers.add(watcher.Wake)
		c.watcher = watcher
		c.subscriptions.replace("", func() {
			stopWaking()
			watcher.Close()
		})
	}
	watcher := c.watcher
	c.stateMu.Unlock()
	return watcher.Next(ctx)
}

// observers are told when sessions come and go, and when what runs in them changes. They must be quick.
type observers struct {
	mu  sync.Mutex // guards all
	all map[*func()]bool
}

func (o *observers) add(observer func()) (remove func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.all == nil {
		o.all = map[*func()]bool{}
	}
	o.all[&observer] = true
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.all, &observer)
	}
}

func (o *observers) tell() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for observer := range o.all {
		(*observer)()
	}
}
