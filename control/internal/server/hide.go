package server

import (
	"context"
	"time"

	"stagefs/control"
)

// orphanedRunLife outlasts a supervisor's ending of a command whose caller died: its grace, and then
// its wait for what it has killed.
const orphanedRunLife = 10 * time.Second

// hide keeps what a policy hides in any root out of the run's session, until the run ends.
func (s *Server) hide(ctx context.Context, r *run, bounds control.Policy) error {
	session := r.lease.Session
	roots, byPath := session.Roots(), map[string]bool{}
	for _, hidden := range bounds.HiddenPaths {
		if path, found := inRoot(roots, string(hidden)); found {
			byPath[path] = true
		}
	}
	if len(bounds.Hide)+len(bounds.HideUntracked)+len(byPath) == 0 {
		return nil
	}
	if err := refuseImmediate(session, "hide paths from a run"); err != nil {
		return err
	}
	session.Settle()
	rule, err := s.git.HidingRuleOver(ctx, session.Tree(), roots, bounds.Hide, bounds.HideUntracked)
	if err == nil {
		r.reveal = session.Hide(func(path string, isDir bool) bool {
			return rule(path, isDir) || len(byPath) > 0 && (byPath[path] || liesInAny(byPath, path))
		})
	}
	return err
}

// stopHiding waits, with keep, for the last process that could look.
func (r *run) stopHiding(keep bool) {
	switch {
	case r.reveal == nil:
	case keep:
		go func() {
			<-r.lease.Gone()
			r.reveal()
		}()
	default:
		r.reveal()
	}
}

// abandonRun ends the run of a client that has gone, whose command may still be running.
func (c *conn) abandonRun() {
	c.stateMu.Lock()
	if r := c.run; r != nil && r.reveal != nil {
		time.AfterFunc(orphanedRunLife, r.reveal)
		r.reveal = nil
	}
	if r := c.run; r != nil && r.home != nil {
		// An agent saves its own files as it ends, and may have emptied one already.
		for _, stop := range []func(){r.home.endPass, r.home.reveal} {
			if stop != nil {
				time.AfterFunc(orphanedRunLife, stop)
			}
		}
		r.home.endPass, r.home.reveal = nil, nil
	}
	c.stateMu.Unlock()
	c.finishRun(c.life, false)
}
