package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"stagefs/control"
	"stagefs/control/internal/policy"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func startMethods() []method {
	return []method{
		handle("session.start", (*conn).startSession).countsRuns(),
		handle("session.policy", (*conn).sessionPolicy).readOnly(),
	}
}

func (c *conn) startSession(ctx context.Context, params control.StartParams) (started control.Started, err error) {
	if started.Session, err = c.sessionName(params.Session); err != nil {
		return started, err
	}
	env, err := c.callerEnv(params.Env)
	if err != nil {
		return started, err
	}
	loaded, err := c.loadSettings(env)
	if err != nil {
		return started, err
	}
	if started.Argv = params.Argv; len(started.Argv) == 0 {
		started.Argv = wirePaths(loaded.Start.Command)
	}
	argv, defaults := convert(started.Argv, func(word control.Path) string { return string(word) }), loaded.ForRun()

	existing, err := c.store.Session(started.Session)
	if started.Created = errors.Is(err, overlaystore.ErrNotFound); err != nil && !started.Created {
		return started, err
	}
	flags := params.Policy
	if existing != nil {
		if flags, err = resumedFlags(existing, params, policy.IsAgent(argv, defaults)); err != nil {
			return started, err
		}
	}
	// A flag that is wrong must leave no session behind, and must not be remembered.
	started.Policy = policy.Safe(flags, defaults)
	bounds, err := policy.Resolve(policy.Request{PolicyParams: started.Policy, Root: c.workspace.Root, Argv: argv, Env: env}, defaults)
	if err != nil {
		return started, err
	}
	started.Agents, started.SettingsHosts = policy.Agents(bounds.Profiles, defaults), defaults.Net

	create := control.CreateParams{Session: started.Session, From: params.From, Branch: params.Branch, Reuse: !params.New}
	if asksForBranch := params.From != "" || params.Branch != ""; asksForBranch && len(flags.Also) > 0 {
		return started, control.NewError(control.Invalid, "a branch holds no other directory, so --also goes with neither --from nor --branch", "")
	} else if started.Created && !asksForBranch {
		if started.WhyLive, err = c.whyLive(ctx, bounds); err != nil {
			return started, err
		} else if started.WhyLive == "" {
			create.From = "HEAD"
		}
	}
	if err := c.makeSession(ctx, create); err != nil {
		return started, err
	}
	session, err := c.store.Session(started.Session)
	if err != nil {
		return started, err
	}
	started.Created = session != existing // an empty live session gives its name up to --from
	branch := cmp.Or(session.Branch(), &overlaystore.BranchSpec{})
	started.Branch, started.From = branch.Branch, gitctl.ShortRef(branch.From)
	if err := c.checkHiding(ctx, session, bounds); err != nil {
		if session.Policy() == nil { // it keeps the safe choices all the same
			err = errors.Join(err, remember(ctx, session, control.PolicyParams{}))
		}
		return started, err
	}
	return started, remember(ctx, session, flags)
}

// resumedFlags are those of a start in a session that exists.
func resumedFlags(session *overlaystore.Session, params control.StartParams, isAgent bool) (control.PolicyParams, error) {
	if err := refuseImmediate(session, "start a task"); err != nil || params.Reset {
		return params.Policy, err
	}
	remembered, _, err := recall(session)
	if isAgent {
		remembered.Profile = "" // one agent must not get the credentials of another
	}
	return policy.Resume(remembered, params.Policy), err
}

// whyLive is empty if a session can start from HEAD.
func (s *Server) whyLive(ctx context.Context, bounds control.Policy) (string, error) {
	if len(bounds.Also) > 0 {
		return "a branch cannot hold changes to another directory", nil
	}
	if _, err := s.git.StartBranch(ctx, "HEAD", ""); !errors.Is(err, overlaystore.ErrInvalid) {
		return "", err
	}
	if _, err := os.Lstat(filepath.Join(s.workspace.Root, ".git")); err != nil {
		return "this is not a git repository", nil
	}
	return "the repository has no commit yet", nil
}

// checkHiding refuses now what the run would refuse, such as a pattern that matches a tracked file.
func (s *Server) checkHiding(ctx context.Context, session *overlaystore.Session, bounds control.Policy) (err error) {
	if len(bounds.Hide) > 0 {
		_, err = s.git.HidingRule(ctx, session.Tree(), bounds.Hide, nil)
	}
	return err
}

func remember(ctx context.Context, session *overlaystore.Session, flags control.PolicyParams) error {
	flags.Also = nil // the session keeps its roots itself
	encoded, err := json.Marshal(flags)
	if err != nil {
		return err
	}
	return session.SetPolicy(ctx, encoded)
}

// recall returns the flags that start has been given in a session.
func recall(session *overlaystore.Session) (flags control.PolicyParams, started bool, err error) {
	encoded := session.Policy()
	if encoded == nil {
		return flags, false, nil
	}
	if err := json.Unmarshal(encoded, &flags); err != nil {
		return flags, true, control.NewError(control.Failed, fmt.Sprintf("cannot read the limits of session %s: %v", session.Name(), err),
			fmt.Sprintf("Give them again with `stagefs start --reset %q`.", session.Name()))
	}
	return flags, true, nil
}

// policyOfSession is nil for a session that start has not been given.
func policyOfSession(session *overlaystore.Session, defaults policy.Defaults) (*control.PolicyParams, error) {
	flags, started, err := recall(session)
	if !started || err != nil {
		return nil, err
	}
	return new(policy.Safe(flags, defaults)), nil
}

func (c *conn) sessionPolicy(_ context.Context, params control.SessionPolicyParams) (result control.SessionPolicy, err error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.SessionPolicy{Session: control.DefaultSession}, err
	}
	env, err := c.callerEnv(params.Env)
	if err != nil {
		return result, err
	}
	loaded, err := c.loadSettings(env)
	if err != nil {
		return result, err
	}
	result.Session = session.Name()
	result.Policy, err = policyOfSession(session, loaded.ForRun())
	return result, err
}
