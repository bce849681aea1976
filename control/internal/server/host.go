package server

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/agent/hosttools"
)

func hostMethods() []method {
	return []method{handle("host.configure", (*conn).configureHost).inOrder().unaudited()}
}

// hostWishes are what a connection has set with host.configure. The slices are never changed.
type hostWishes struct {
	notifications []string
	askBefore     []control.Action
	env           []string
	tools         []control.HostTool
}

func (c *conn) configureHost(ctx context.Context, params control.HostParams) (control.None, error) {
	for _, name := range params.Notifications {
		if !slices.Contains([]string{"progress", "log", "output"}, name) {
			return control.None{}, invalidf("there is no notification %.80q; there are progress, log and output", name)
		}
	}
	for _, action := range params.RequestPermission {
		if !slices.Contains([]control.Action{control.ActionCommit, control.ActionPush, control.ActionExec, control.ActionTool}, action) {
			return control.None{}, invalidf("permission cannot be requested for %.80q, only for commit, push, exec and tool", action)
		}
	}
	if err := hosttools.Check(params.Tools); err != nil {
		return control.None{}, err
	}
	env, err := environment(params.Env)
	if err != nil {
		return control.None{}, err
	}
	c.stateMu.Lock()
	if params.Notifications != nil {
		c.host.notifications = params.Notifications
	}
	if params.RequestPermission != nil {
		c.host.askBefore = params.RequestPermission
	}
	if params.Tools != nil {
		c.host.tools = params.Tools
	}
	if params.Env != nil {
		c.host.env = env
	}
	c.stateMu.Unlock()
	if params.Skills {
		c.skills.offers.Add(1)
	}
	if params.CancelAtEnd != nil {
		c.lines.cancelAtEnd.Store(*params.CancelAtEnd)
	}
	if slices.Contains(params.Notifications, "log") {
		pending, _ := c.daemonNotices(ctx, control.None{})
		for _, notice := range pending.Notices {
			c.tell(ctx, "warning", "%s", notice)
		}
	}
	return control.None{}, nil
}

func (c *conn) wishes() hostWishes {
	c.stateMu.Lock()
	defer c.stateMu.Unlock()
	return c.host
}

func (c *conn) wants(notification string) bool {
	return slices.Contains(c.wishes().notifications, notification)
}

// callerEnv returns a call's own environment, else its connection's, else the daemon's.
func (c *conn) callerEnv(entries []control.Path) ([]string, error) {
	if entries != nil {
		return environment(entries)
	}
	if env := c.wishes().env; env != nil {
		return slices.Clone(env), nil
	}
	return os.Environ(), nil
}

// tell sends a log notification, if the client wants them.
func (c *conn) tell(ctx context.Context, level, format string, args ...any) {
	if c.wants("log") {
		_ = push(ctx, c, "", "log", control.LogMessage{Level: level, Message: fmt.Sprintf(format, args...)})
	}
}

// callID returns the ID of the call that ctx belongs to, or nil in a notification.
func callID(ctx context.Context) json.RawMessage {
	if request := jrpc2.InboundRequest(ctx); request != nil && !request.IsNotification() {
		return json.RawMessage(request.ID())
	}
	return nil
}
