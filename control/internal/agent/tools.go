package agent

import (
	"context"
	"fmt"
	"path/filepath"

	"stagefs/control"
	"stagefs/control/internal/agent/hosttools"
)

// HostTools is what a turn's host has to do with the agent's tools. Each function takes the name of the turn.
type HostTools struct {
	// Supplied are the host's own, which Call carries out.
	Supplied []control.HostTool
	Call     func(context.Context, string, control.ToolCall) (control.ToolResult, error)
	// Permit is nil unless the host wants to be asked before each call.
	Permit func(context.Context, string, control.ToolCall) control.Permission
}

// checkTools refuses a turn in which the host would not be asked as it wants to be.
func (t *Turn) checkTools() error {
	if t.tools.Permit == nil || !t.cli.NeverAsks {
		return nil
	}
	return control.NewError(control.Unsupported, fmt.Sprintf("%s cannot ask before a tool call in a headless turn, so it was not started", t.cli.Title),
		"Run its ACP adapter as the agent acp, or leave tool out of request_permission.")
}

// serveTools offers the host's tools, if it has any, until stop.
func (r *running) serveTools() (stop func(), err error) {
	if len(r.tools.Supplied) == 0 {
		return func() {}, nil
	}
	r.toolServer, stop, err = hosttools.Serve(filepath.Join(r.filesDir, "tools.sock"), r.tools.Supplied,
		func(ctx context.Context, call control.ToolCall) (control.ToolResult, error) {
			return r.tools.Call(ctx, r.name, call)
		})
	return stop, err
}

func (r *running) permitTool(ctx context.Context, call control.ToolCall) control.Permission {
	verdict := r.tools.Permit(ctx, r.name, call)
	if !verdict.Allowed && ctx.Err() == nil {
		r.notef("the host refused %s: %s", oneLine(call.Name, 200), oneLine(verdict.Reason, maxRemark))
	}
	return verdict
}
