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

// askPermission asks the host before a call that it wants to be asked about. It goes by what the
// method declares, so that no handler can forget it.
func (c *conn) askPermission(ctx context.Context, method string, params json.RawMessage) error {
	askBefore := c.wishes().askBefore
	if len(askBefore) == 0 {
		return nil
	}
	if len(params) == 0 {
		params = json.RawMessage("{}")
	}
	var about subject
	_ = json.Unmarshal(params, &about) // it skips a field that has another type in this method
	for _, asked := range c.methods[method].permissions {
		if !slices.Contains(askBefore, asked.action) || !asked.applies(params) {
			continue
		}
		session, err := c.sessionName(about.Session)
		if err != nil {
			return err
		}
		request := control.PermissionRequest{Action: asked.action, Session: session, ID: callID(ctx), Method: method, Params: withoutCredentials(params)}
		if err := c.requestPermission(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) requestPermission(ctx context.Context, request control.PermissionRequest) error {
	answer, err := askHost[control.Permission](ctx, c, "session.request_permission", request)
	reason := cmp.Or(answer.Reason, "it gave no reason")
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		reason = err.Error()
	case answer.Allowed:
		return nil
	}
	return control.NewError(control.Rejected,
		fmt.Sprintf("the host did not permit %s: %.1000s; nothing was changed", request.Method, reason), "")
}

// askHost is callHost with the time limit for a call that a person may have to answer. Its errors are for people.
func askHost[Result, Params any](ctx context.Context, c *conn, method string, params Params) (Result, error) {
	patient, cancel := context.WithTimeout(ctx, c.settings.permission)
	defer cancel()
	result, err := callHost[Result](patient, c, method, params)
	if reply, ok := errors.AsType[*jrpc2.Error](err); ok {
		err = errors.New(reply.Message)
	} else if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("it did not answer within %v", c.settings.permission)
	}
	return result, err
}
