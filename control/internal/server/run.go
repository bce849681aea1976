package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"stagefs/control"
	"stagefs/control/internal/activity"
	"stagefs/control/internal/gateway"
	"stagefs/control/internal/policy"
	"stagefs/control/internal/views"
	"stagefs/overlaystore"
)

// maxLabelRunes keeps a long script that was given as an argument out of the history.
const maxLabelRunes = 200

func runMethods() []method {
	return []method{
		handle("run.begin", (*conn).beginRun).countsRuns(),
		handle("run.end", (*conn).endRun),
		handle("run.await_stop", (*conn).awaitStop).readOnly(),
	}
}

// run is what a connection holds between run.begin and run.end.
type run struct {
	lease *views.Lease
	// command is nil for the daemon's own use of a view, such as git's.
	command *activity.Command
	// socket is nil if the run has the owner's.
	socket *endpoint
	// reveal is nil if the run hides nothing.
	reveal func()
	// home is nil unless the run has the home staged.
	home *homeUse
	// gateway is nil unless the run has a proxy or ports. closeGateway also takes it off the list.
	gateway      *gateway.Gateway
	closeGateway func()
	// releaseCheckpoint lets the checkpoint before the run be thinned. It is nil if there is none.
	releaseCheckpoint func()
	// label is empty if the run took no checkpoint. revision is the session's just before that.
	label    string
	revision uint64
}

func (c *conn) beginRun(ctx context.Context, params control.BeginRunParams) (control.Run, error) {
	bounds, err := c.policyOfRun(params)
	if err != nil {
		return control.Run{}, err
	}
	name, err := c.sessionForRun(ctx, params)
	if err != nil {
		return control.Run{}, err
	}
	lease, err := c.views.Use(ctx, name, c.ensuring(name))
	if err != nil {
		return control.Run{}, err
	}
	r := &run{lease: lease}
	result, err := c.prepareRun(ctx, r, params, bounds)
	if err == nil {
		err = c.adoptRun(r)
	}
	if err != nil {
		r.end(false)
	}
	return result, err
}

func (c *conn) sessionForRun(ctx context.Context, params control.BeginRunParams) (string, error) {
	if params.New && params.Session == "" {
		taken := c.store.SessionNames()
		for number := 1; ; number++ {
			name := fmt.Sprintf("run-%d", number)
			if _, isTaken := slices.BinarySearch(taken, name); isTaken {
				continue
			}
			// A made-up name must not continue the branch that an earlier session of that name left.
			err := c.makeSession(ctx, control.CreateParams{Session: name, From: params.From, Branch: params.Branch, NewBranch: params.Branch == ""})
			if !errors.Is(err, overlaystore.ErrExists) {
				return name, err
			}
		}
	}
	name, err := c.sessionName(params.Session)
	if err == nil && params.New {
		err = c.makeSession(ctx, control.CreateParams{Session: name, From: params.From, Branch: params.Branch})
	} else if err == nil {
		err = c.startFrom(ctx, name, params.From, params.Branch)
	}
	return name, err
}

// policyOfRun gives nil to a caller that arranges its own sandbox.
func (c *conn) policyOfRun(params control.BeginRunParams) (*control.Policy, error) {
	if params.Policy == nil {
		return nil, nil
	}
	env, err := c.callerEnv(params.Env)
	if err != nil {
		return nil, err
	}
	asked := *params.Policy
	asked.Hide = slices.Concat(params.Hide, asked.Hide)
	bounds, err := c.commandPolicy(asked, convert(params.Argv, func(word control.Path) string { return string(word) }), env)
	bounds.HideUntracked = append(bounds.HideUntracked, params.HideUntracked...)
	return &bounds, err
}

// prepareRun takes bounds, unless it is nil, in the place of the parameters that hide.
func (s *Server) prepareRun(ctx context.Context, r *run, params control.BeginRunParams, bounds *control.Policy) (control.Run, error) {
	session := r.lease.Session
	label := fmt.Sprintf("%.*s", maxLabelRunes, params.Label)
	enforced := cmp.Or(bounds, &control.Policy{Hide: params.Hide, HideUntracked: params.HideUntracked})
	params.Owner = params.Owner && (bounds == nil || policy.KeepsOwnerRights(*bounds))
	if err := s.enforce(ctx, r, session.Name(), label, enforced); err != nil {
		return control.Run{}, err
	}
	staged := enforced.Roots
	if bounds == nil { // its sandbox knows of no roots
		staged = nil
	}
	var before overlaystore.HistoryEntry
	var unstaged []string
	var err error
	if !session.Immediate() {
		r.revision = session.Revision()
		before, err = session.Checkpoint(ctx, overlaystore.CheckpointOptions{Label: label, Automatic: true})
	}
	if !session.Immediate() && session.Branch() == nil {
		unstaged = s.unstagedBeside(staged)
	}
	if err != nil {
		return control.Run{}, err
	}
	r.releaseCheckpoint = session.Spare(before.ID)
	result := control.Run{
		Session: session.Name(), Workspace: control.Path(s.workspace.Root), Mount: control.Path(r.lease.Dir),
		Socket: control.Path(s.ownerSocket()), ReadOnlyDirs: wirePaths(unstaged), Roots: enforced.Roots,
		OtherRuns: r.lease.Others, Checkpoint: before.ID, Owner: params.Owner, Policy: bounds, Network: r.traffic(),
	}
	if !params.Owner {
		path := filepath.Join(s.workspace.RuntimeDir(), fmt.Sprintf("run-%d.sock", s.runNumber.Add(1)))
		if r.socket, err = s.listen(path, session.Name()); err != nil {
			return control.Run{}, err
		}
		result.Socket, result.HiddenDirs = control.Path(path), wirePaths(s.workspace.PrivateDirs())
	}
	if !session.Immediate() {
		r.label = cmp.Or(label, "a run")
	}
	session.Settle()
	r.command = s.activity.Begin(session.Name(), cmp.Or(label, "a run"), false)
	return result, nil
}

func (c *conn) adoptRun(r *run) error {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	if c.run != nil {
		return invalidf("this connection has a run already; end it, or use another connection")
	}
	c.run = r
	return nil
}

func (c *conn) endRun(ctx context.Context, params control.EndRunParams) (control.RunReport, error) {
	r := c.finishRun(ctx, params.Keep)
	if r == nil {
		return control.RunReport{}, invalidf("this connection has no run")
	}
	return control.RunReport{Network: r.traffic()}, nil
}

// awaitStop tells the client to end its run's command, which only the client can do.
func (c *conn) awaitStop(ctx context.Context, _ control.None) (control.None, error) {
	c.stateMu.Lock()
	r := c.run
	c.stateMu.Unlock()
	if r == nil || callID(ctx) == nil {
		return control.None{}, invalidf("waiting needs a run, and a call with an id")
	}
	<-r.command.UntilStopped(ctx).Done()
	if !r.command.Stopped() {
		return control.None{}, context.Canceled
	}
	return control.None{}, nil
}

// finishRun ends the connection's run, and returns it; nil if there is none.
func (c *conn) finishRun(ctx context.Context, keep bool) *run {
	c.stateMu.Lock()
	r := c.run
	c.run = nil
	c.stateMu.Unlock()
	if r != nil {
		r.end(keep)
		r.storeSteps(ctx)
		c.checkpointAfter(ctx, r)
	}
	return r
}

// checkpointAfter saves what a run has left, since its mount stays within reach of other programs.
func (s *Server) checkpointAfter(ctx context.Context, r *run) {
	session := r.lease.Session
	if r.label == "" || session.Revision() == r.revision {
		return
	}
	_, err := session.Checkpoint(ctx, overlaystore.CheckpointOptions{After: r.label, Automatic: true})
	if err != nil && ctx.Err() == nil && !errors.Is(err, overlaystore.ErrNotFound) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.notices = append(s.notices, fmt.Sprintf("the work of a run in session %s is staged, but has no checkpoint: %s", session.Name(), s.explain(err).Message))
	}
}

func (r *run) end(keep bool) {
	if r.releaseCheckpoint != nil {
		r.releaseCheckpoint()
	}
	r.stopHiding(keep)
	r.stopNetwork(keep)
	r.leaveHome(keep)
	r.lease.Release(keep)
	r.command.End()
	switch {
	case r.socket == nil:
	case keep:
		go func() {
			<-r.lease.Gone()
			r.socket.revoke()
		}()
	default:
		r.socket.revoke()
	}
}
