package server

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
)

func generalMethods() []method {
	return []method{
		handle("capabilities", (*conn).capabilities).alsoInRuns().readOnly(),
		handle("cancel", (*conn).cancel).alsoInRuns().unaudited(),
		handle("daemon.status", (*conn).daemonStatus).readOnly(),
		handle("daemon.stop", (*conn).daemonStop).countsRuns(),
		handle("daemon.notices", (*conn).daemonNotices).unaudited(),
	}
}

func (c *conn) capabilities(_ context.Context, params control.CapabilitiesParams) (control.Capabilities, error) {
	session, err := c.sessionName("")
	offers := control.Capabilities{
		Version: c.version, Workspace: control.Path(c.workspace.Root), Session: session, Restricted: c.restricted(),
		Limits: control.Limits{MaxLineBytes: control.MaxLineBytes, MaxCheckOutputBytes: maxCheckOutput, MaxExecOutputBytes: maxExecOutput},
	}
	for name, m := range c.methods {
		if c.permits(m) {
			offers.Methods = append(offers.Methods, name)
		}
	}
	slices.Sort(offers.Methods)
	offers.ReadOnlyMethods = slices.DeleteFunc(slices.Clone(offers.Methods), func(name string) bool { return !c.methods[name].changesNothing })
	c.describeMachine(&offers)
	offers.StreamedPatches = true
	if params.Tools && err == nil {
		offers.Tools, err = c.describeTools(offers.Methods)
	}
	return offers, err
}

func (c *conn) cancel(ctx context.Context, params control.CancelParams) (control.None, error) {
	if len(params.ID) == 0 {
		return control.None{}, invalidf("cancel needs the id of a call")
	}
	jrpc2.ServerFromContext(ctx).CancelRequest(string(params.ID))
	return control.None{}, nil
}

func (c *conn) daemonStatus(context.Context, control.None) (control.DaemonStatus, error) {
	return control.DaemonStatus{
		PID: os.Getpid(), Socket: control.Path(c.ownerSocket()), Version: c.version, Started: c.started,
		Workspace: control.Path(c.workspace.Root), StateDir: control.Path(c.workspace.StateDir),
		Log: control.Path(c.workspace.Log()), Mounts: c.views.List(),
	}, nil
}

func (c *conn) daemonStop(ctx context.Context, params control.StopParams) (control.None, error) {
	if !params.Force {
		err := c.views.UnmountAll(ctx)
		if inUse, ok := errors.AsType[*control.Error](err); ok {
			inUse.Message = "the daemon keeps running: " + inUse.Message
			inUse.Remedy += " `stagefs daemon stop --force` takes the view away instead; staged work is safe."
		}
		if err != nil {
			return control.None{}, err
		}
	}
	c.stop()
	return control.None{}, nil
}

func (c *conn) daemonNotices(context.Context, control.None) (control.Notices, error) {
	c.mu.Lock()
	notices := c.notices
	c.notices = nil
	c.mu.Unlock()
	notices = append(notices, c.store.Notices()...)
	for _, home := range c.homes.All() {
		for _, notice := range home.Notices() {
			notices = append(notices, "In the home: "+notice)
		}
	}
	for _, notice := range notices {
		slog.Info("told the owner", "notice", notice)
	}
	return control.Notices{Notices: notices}, nil
}
