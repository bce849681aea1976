package server

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/agent"
	"stagefs/control/sandbox"
	"stagefs/overlaystore"
)

func agentMethods() []method {
	return []method{
		handle("agent.status", (*conn).agentStatus).
			asksIf(control.ActionExec, holds(func(p control.AgentStatusParams) bool { return p.Command != "" || len(p.Args) > 0 })),
		handle("agent.run", (*conn).runAgent).asks(control.ActionExec).asksIf(control.ActionCommit, holds(turnCommits)),
		handle("agent.resume", (*conn).resumeAgent).asks(control.ActionExec).asksIf(control.ActionCommit, holds(turnCommits)),
		handle("agent.message", (*conn).messageAgent),
		handle("agent.stop", (*conn).stopAgent),
		handle("skills.update", (*conn).updateSkills).inOrder().unaudited(),
	}
}

func turnCommits(params control.AgentParams) bool { return params.Commit != nil && *params.Commit }

func (c *conn) agentCaller(entries []control.Path) (caller agent.Caller, err error) {
	if caller.Env, err = c.callerEnv(entries); err == nil {
		caller.Settings, err = c.loadSettings(caller.Env)
	}
	return caller, err
}

func (c *conn) agentStatus(ctx context.Context, params control.AgentStatusParams) (status control.AgentStatus, err error) {
	caller, err := c.agentCaller(params.Env)
	if err != nil {
		return status, err
	}
	return c.agents.Status(ctx, params, caller, c.probe)
}

// probe implements agent.Prober.
func (s *Server) probe(ctx context.Context, bounds control.Policy, use func(agent.Executor) error) error {
	return s.store.WithThrowaway(ctx, func(session *overlaystore.Session) error {
		view, err := s.borrowView(ctx, session)
		if err != nil {
			return err
		}
		defer view.drop(ctx)
		view.Policy = &bounds
		if err := s.enforce(ctx, view.run, session.Name(), "agent status", view.Policy); err != nil {
			return err
		}
		return use(view.executeKeepingStderr)
	})
}

func (c *conn) runAgent(ctx context.Context, params control.AgentParams) (control.AgentResult, error) {
	return c.takeTurn(ctx, params, func(_ string, caller agent.Caller) (*agent.Turn, error) { return c.agents.Plan(params, caller) })
}

func (c *conn) resumeAgent(ctx context.Context, params control.AgentParams) (control.AgentResult, error) {
	return c.takeTurn(ctx, params, func(session string, caller agent.Caller) (*agent.Turn, error) {
		return c.agents.PlanResume(session, params, caller)
	})
}

func (c *conn) takeTurn(
	ctx context.Context, params control.AgentParams, plan func(session string, caller agent.Caller) (*agent.Turn, error),
) (none control.AgentResult, err error) {
	if callID(ctx) == nil {
		return none, invalidf("a turn needs a call with an id") // later calls would wait for a notification
	}
	name, err := c.sessionName(params.Session)
	if err != nil {
		return none, err
	}
	caller, err := c.agentCaller(params.Env)
	if err != nil {
		return none, err
	}
	caller.Tools = c.toolsOf(ctx, name, jrpc2.InboundRequest(ctx).Method())
	turn, err := plan(name, caller)
	if err != nil {
		return none, err
	}
	if err := c.startFrom(ctx, name, params.From, params.Branch); err != nil {
		return none, err
	}
	return c.agents.Run(ctx, name, turn, turnHost{conn: c, name: name, env: caller.Env, mayCommit: params.Commit != nil})
}

func (c *conn) messageAgent(_ context.Context, params control.AgentMessageParams) (turn control.AgentTurn, err error) {
	if turn.Session, err = c.sessionName(params.Session); err == nil {
		turn.Turn, err = c.agents.Message(turn.Session, params.Text, cmp.Or(params.Mode, control.FinishStep))
	}
	return turn, err
}

func (c *conn) stopAgent(_ context.Context, params control.AgentTurn) (turn control.AgentTurn, err error) {
	if turn.Session, err = c.sessionName(params.Session); err == nil {
		turn.Turn, err = c.agents.Stop(turn.Session, params.Turn)
	}
	return turn, err
}

// turnHost lends the daemon to one turn in the session name.
type turnHost struct {
	*conn
	name string
	// env is the caller's, whose identity a git commit gets.
	env []string
	// mayCommit says that the client's permission was asked with the call, as its parameters showed a commit.
	mayCommit bool
}

var _ agent.Host = turnHost{}

func (h turnHost) Enter(ctx context.Context, label string, bounds control.Policy) (agent.View, error) {
	refuse := func(session *overlaystore.Session) error { return refuseImmediate(session, "run an agent") }
	session, err := h.store.Ensure(h.name)
	if err == nil {
		err = refuse(session)
	}
	if err != nil {
		return agent.View{}, err
	}
	view, err := h.enterView(ctx, h.name, label, bounds)
	if err != nil {
		return agent.View{}, err
	}
	// Only now, with the view in use, can the mode no longer be switched.
	if err := refuse(view.run.lease.Session); err != nil {
		view.leave()
		return agent.View{}, err
	}
	return agent.View{Run: view.Run, Session: view.run.lease.Session, Execute: view.executeKeepingStderr, Leave: view.leave, Traffic: view.run.traffic}, nil
}

func (v *inView) executeKeepingStderr(ctx context.Context, spec sandbox.Spec) (sandbox.Result, string, error) {
	stderr := &tail{limit: maxCheckOutput}
	spec.Stderr = io.MultiWriter(stderr, cmp.Or(spec.Stderr, io.Discard))
	result, err := v.execute(ctx, spec)
	return result, stderr.String(), err
}

// Commit is recorded, and asked about, as the session.commit that it amounts to.
func (h turnHost) Commit(ctx context.Context, session *overlaystore.Session, landing agent.Landing) (result control.CommitResult, err error) {
	params, err := json.Marshal(control.CommitParams{Session: h.name, DryRun: landing.DryRun})
	if err == nil && !h.mayCommit {
		err = h.askPermission(ctx, "session.commit", params)
	}
	if err != nil {
		return result, err
	}
	options := overlaystore.CommitOptions{DryRun: landing.DryRun}
	if session.Branch() != nil {
		options.Message, options.Env = landing.Message, h.env
	}
	if landing.Check != "" {
		options.Check = func(ctx context.Context, merged *overlaystore.Session) error {
			return h.check(ctx, merged, commitCheck{
				command: landing.Check, timeout: landing.Timeout, dryRun: landing.DryRun,
				session: h.name, request: landing.Request, defaults: landing.Defaults,
			})
		}
	}
	result, err = commitSession(ctx, session, options)
	h.recordCall("session.commit", params, result, err)
	return result, err
}

func (h turnHost) Explain(err error) *control.Error { return h.explain(err) }

func (h turnHost) Emit(event control.AgentEvent) { h.events.Publish(h.name, event) }
