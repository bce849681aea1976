package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
)

// askPermission asks the host before a call that it wants to be asked about. It goes by the method's
// name, so that no handler can forget it.
func (c *conn) askPermission(ctx context.Context, method string, params json.RawMessage) error {
	askBefore := c.wishes().askBefore
	if len(askBefore) == 0 {
		return nil
	}
	if len(params) == 0 {
		params = json.RawMessage("{}")
	}
	var facts callFacts
	_ = json.Unmarshal(params, &facts) // it skips a field that has another type in this method
	for _, action := range facts.actions(method) {
		if !slices.Contains(askBefore, action) {
			continue
		}
		session, err := c.sessionName(facts.Session)
		if err != nil {
			return err
		}
		request := control.PermissionRequest{Action: action, Session: session, ID: callID(ctx), Method: method, Params: withoutCredentials(params)}
		if err := c.requestPermission(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// callFacts are the parameters, of several methods, that decide what a call would do.
type callFacts struct {
	Session string `json:"session"`
	DryRun  bool   `json:"dry_run"`
	Check   string `json:"check"`
	Commit  bool   `json:"commit"`
	Command string `json:"command"`
	Remote  string `json:"remote"`
}

func (f callFacts) actions(method string) []control.Action {
	var actions []control.Action
	add := func(action control.Action, applies bool) {
		if applies {
			actions = append(actions, action)
		}
	}
	agentTurn := method == "agent.run" || method == "agent.resume"
	add(control.ActionExec, method == "exec.run" || method == "pty.open" || agentTurn || method == "session.commit" && f.Check != "")
	add(control.ActionExec, method == "agent.status" && f.Command != "")
	add(control.ActionCommit, method == "session.commit" && !f.DryRun || agentTurn && f.Commit)
	add(control.ActionPush, method == "git.push" || method == "git.delete_branch" && f.Remote != "")
	return actions
}

func (c *conn) requestPermission(ctx context.Context, request control.PermissionRequest) error {
	patient, cancel := context.WithTimeout(ctx, c.settings.permission)
	defer cancel()
	answer, err := callHost[control.Permission](patient, c, "session.request_permission", request)
	reason := cmp.Or(answer.Reason, "it gave no reason")
	if reply, ok := errors.AsType[*jrpc2.Error](err); ok {
		reason = reply.Message
	} else if ctx.Err() != nil {
		return ctx.Err()
	} else if errors.Is(err, context.DeadlineExceeded) {
		reason = fmt.Sprintf("it did not answer within %v", c.settings.permission)
	} else if err != nil {
		reason = err.Error()
	} else if answer.Allowed {
		return nil
	}
	return control.NewError(control.Rejected,
		fmt.Sprintf("the host did not permit %s: %.1000s; nothing was changed", request.Method, reason), "")
}
