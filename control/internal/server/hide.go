package server

import (
	"context"
	"time"
)

// orphanedRunLife outlasts a supervisor's ending of a command whose caller died: its grace, and then
// its wait for what it has killed.
const orphanedRunLife = 10 * time.Second

// hide keeps what the patterns match out of the run's session, until the run ends.
func (s *Server) hide(ctx context.Context, r *run, patterns, untracked []string) error {
	if len(patterns)+len(untracked) == 0 {
		return nil
	}
	session := r.lease.Session
	if err := refuseImmediate(session, "hide paths from a run"); err != nil {
		return err
	}
	session.Settle()
	rule, err := s.git.HidingRule(ctx, session.Tree(), patterns, untracked)
	if err == nil {
		r.reveal = session.Hide(rule)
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
	c.stateMu.Unlock()
	c.finishRun(c.life, false)
}
