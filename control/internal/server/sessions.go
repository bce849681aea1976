package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"stagefs/control"
	"stagefs/control/internal/homes"
	"stagefs/control/internal/views"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func sessionMethods() []method {
	return []method{
		handle("session.use", (*conn).useSession).inOrder().unaudited(),
		handle("session.create", (*conn).createSession),
		handle("session.fork", (*conn).forkSession),
		handle("session.remove", (*conn).removeSession).countsRuns(),
		handle("session.mount", (*conn).mount).countsRuns(),
		handle("session.unmount", (*conn).unmount).countsRuns(),
	}
}

// sessionName returns the session that a call means, if this socket may reach it.
func (c *conn) sessionName(requested string) (string, error) {
	c.stateMu.Lock()
	name := cmp.Or(requested, c.defaultSession)
	c.stateMu.Unlock()
	if c.restricted() && name != c.endpoint.onlySession {
		return "", control.NewError(control.Rejected,
			fmt.Sprintf("a run in session %s cannot reach session %.80q", c.endpoint.onlySession, name), "")
	}
	return name, overlaystore.CheckName(name)
}

// session returns the session that a call means. Only the default one need not exist yet: acting on
// a mistyped name should not pass for acting on an empty session.
func (c *conn) session(requested string) (*overlaystore.Session, error) {
	session, err := c.sessionToRead(requested)
	if session == nil && err == nil {
		return c.store.Ensure(control.DefaultSession)
	}
	return session, err
}

// sessionToRead is like session, but gives nil for a default session that does not exist.
func (c *conn) sessionToRead(requested string) (*overlaystore.Session, error) {
	name, err := c.sessionName(requested)
	if err != nil {
		return nil, err
	}
	session, err := c.store.Session(name)
	if name == control.DefaultSession && errors.Is(err, overlaystore.ErrNotFound) {
		return nil, nil
	}
	return session, err
}

func (s *Server) ensuring(name string) views.Opener {
	return func() (*overlaystore.Session, error) { return s.store.Ensure(name) }
}

func (c *conn) useSession(_ context.Context, params control.SessionParams) (control.None, error) {
	name, err := c.sessionName(params.Session)
	if err == nil {
		c.stateMu.Lock()
		defer c.stateMu.Unlock()
		c.defaultSession = name
	}
	return control.None{}, err
}

func (c *conn) listSessions() (control.Sessions, error) {
	infos, err := c.store.Sessions()
	mounts := map[string]control.Mount{}
	for _, mount := range c.views.List() {
		mounts[mount.Session] = mount
	}
	return control.Sessions{Sessions: convert(infos, func(info overlaystore.SessionInfo) control.Session {
		mount := mounts[info.Name]
		var historyBytes int64
		if session, err := c.store.Session(info.Name); err == nil { // a damaged one is listed too
			historyBytes = session.HistoryBytes()
		}
		if home, _ := c.homes.Of(info.Name); home != nil {
			info.DiskBytes += home.DiskBytes()
		}
		branch := cmp.Or(info.Branch, &overlaystore.BranchSpec{})
		return control.Session{
			Branch: branch.Branch, From: gitctl.ShortRef(branch.From),
			Name: info.Name, Created: info.Created, DiskBytes: info.DiskBytes, Runs: c.views.Runs(info.Name), Mount: mount.Path,
			MountLasts: mount.Lasting, Mode: modeName(info.Immediate), HistoryBytes: historyBytes,
		}
	})}, err
}

func (c *conn) createSession(ctx context.Context, params control.CreateParams) (control.SessionResult, error) {
	name, err := c.sessionName(params.Session)
	if params.Session = name; err == nil {
		err = c.makeSession(ctx, params)
	}
	return control.SessionResult{Session: name}, err
}

func (c *conn) forkSession(ctx context.Context, params control.ForkParams) (control.SessionResult, error) {
	from, err := c.session(params.From)
	if err == nil && from.Branch() != nil {
		err = c.refuseBranchOfAnother(params.To)
	}
	if err == nil {
		err = c.store.Fork(ctx, from.Name(), params.To)
	}
	if err != nil {
		return control.SessionResult{}, err
	}
	home, err := c.homes.Of(from.Name())
	if home != nil {
		err = home.Home.Fork(ctx, from.Name(), params.To)
	}
	return control.SessionResult{Session: params.To}, err
}

func (c *conn) removeSession(ctx context.Context, params control.RemoveParams) (result control.RemoveResult, err error) {
	name, err := c.sessionName(params.Session)
	if err != nil {
		return result, err
	}
	if result.Session = name; params.DryRun {
		losses, err := c.losses(ctx, name)
		result.Losses = &losses
		return result, err
	}
	if !params.Force {
		if err := c.refuseMountedWork(ctx, name); err != nil {
			return result, err
		}
	}
	// Once so that a refusal keeps the mount, and again when no program can write any more.
	if err := c.refuseOtherLosses(ctx, name, params.Expect); err != nil {
		return result, err
	}
	return result, c.views.WithoutMount(ctx, name, func() error {
		return c.views.WithoutMount(ctx, views.HomeOf(name), func() error {
			if err := c.refuseOtherLosses(ctx, name, params.Expect); err != nil {
				return err
			}
			var agentsErr error
			err := c.homes.Follow(ctx, homes.Move{From: name}, func() error {
				if err := c.store.Remove(ctx, name, params.Force); err != nil {
					return err
				}
				c.activity.Forget(name)
				agentsErr = c.agents.Forget(name)
				return nil
			})
			return errors.Join(err, agentsErr)
		})
	})
}

// refuseMountedWork anticipates the store's refusal, which would come too late to keep the mount.
func (s *Server) refuseMountedWork(ctx context.Context, name string) error {
	if !slices.ContainsFunc(s.views.List(), func(mount control.Mount) bool { return mount.Session == name && mount.Lasting }) {
		return nil
	}
	session, err := s.store.Session(name)
	if err != nil {
		return err
	}
	status, err := session.Status(ctx, false)
	if status.GitPending || slices.ContainsFunc(status.Changes, func(change overlaystore.Change) bool { return !change.Ignored }) {
		return control.NewError(control.Rejected, fmt.Sprintf("session %s has pending changes; nothing was removed", name),
			"Commit or discard them, or remove them with the session by adding --force.")
	}
	return err
}

func (c *conn) mount(ctx context.Context, params control.MountParams) (control.MountResult, error) {
	name, err := c.sessionName(params.Session)
	if err == nil {
		err = c.startFrom(ctx, name, params.From, params.Branch)
	}
	if err != nil {
		return control.MountResult{}, err
	}
	mounted, err := c.views.Mount(ctx, name, c.ensuring(name), string(params.Dir), params.AllowOther)
	if err != nil {
		return control.MountResult{}, err
	}
	if session, err := c.ensuring(name)(); err == nil {
		session.Settle()
	}
	lost, err := c.git.LostIncludes(ctx, string(mounted.Path))
	if err != nil {
		slog.Warn("cannot tell which of git's includes a mount loses", "error", err) // the mount works all the same
	}
	return control.MountResult{
		Mount: mounted, UnstagedDirs: wirePaths(c.unstagedDirs(name)),
		LostIncludes: convert(lost, func(include gitctl.Include) control.GitInclude {
			return control.GitInclude{Condition: include.Condition, File: control.Path(include.File)}
		}),
	}, nil
}

func (c *conn) unmount(ctx context.Context, params control.SessionParams) (control.UnmountResult, error) {
	session, err := c.sessionToRead(params.Session)
	if session == nil {
		return control.UnmountResult{Session: control.DefaultSession}, err
	}
	dir, err := c.views.Unmount(ctx, session.Name())
	if err == nil {
		_, err = c.views.Unmount(ctx, views.HomeOf(session.Name()))
	}
	return control.UnmountResult{Session: session.Name(), Path: control.Path(dir)}, err
}
