package server

import (
	"context"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"

	"stagefs/control"
)

// method is one entry of the control API. All that the daemon knows of it is declared where it is
// registered, with the functions below. By default it is the owner's alone, and is audited.
type method struct {
	name   string
	invoke func(c *conn, ctx context.Context, params json.RawMessage) (any, error)
	schema func(*jsonschema.ForOptions) (*jsonschema.Schema, error)

	inRuns, ordered                 bool
	changesNothing, onlyAdds        bool
	skipsAudit                      bool
	hasBulkyReplies, excludesEvents bool
	permissions                     []permission
	// tool is nil unless the method is offered to models.
	tool *tool
}

// permission is an action that a host can ask to approve, and the calls that amount to it.
type permission struct {
	action  control.Action
	applies func(params json.RawMessage) bool
}

// alsoInRuns permits it on the restricted socket of a run.
func (m method) alsoInRuns() method {
	m.inRuns = true
	return m
}

// inOrder makes a quick method finish before the client's next call begins.
func (m method) inOrder() method {
	m.ordered = true
	return m
}

// readOnly says that it changes nothing, and runs nothing that the caller names.
func (m method) readOnly() method {
	m.changesNothing = true
	return m.unaudited()
}

// additive says that it replaces and deletes nothing.
func (m method) additive() method {
	m.onlyAdds = true
	return m
}

// unaudited keeps it out of the audit journal: it concerns only its connection, or carries keystrokes.
func (m method) unaudited() method {
	m.skipsAudit = true
	return m
}

// bulky says that a short call can get megabytes, so that calls wait for room in the backlog.
func (m method) bulky() method {
	m.hasBulkyReplies = true
	return m
}

// countsRuns says that it refuses, or reports, the runs of a session. A view that is borrowed to
// work out an event must not pass for one.
func (m method) countsRuns() method {
	m.excludesEvents = true
	return m
}

// asks makes every call wait for a host that wants to be asked about the action.
func (m method) asks(action control.Action) method {
	return m.asksIf(action, func(json.RawMessage) bool { return true })
}

// asksIf is asks for some calls only.
func (m method) asksIf(action control.Action, applies func(params json.RawMessage) bool) method {
	m.permissions = append(m.permissions, permission{action, applies})
	return m
}

// holds turns a condition on a method's parameters into one for asksIf.
func holds[Params any](condition func(Params) bool) func(json.RawMessage) bool {
	return func(encoded json.RawMessage) bool {
		var params Params
		return json.Unmarshal(encoded, &params) != nil || condition(params)
	}
}

// asTool offers it over MCP. params names those that a model may give; a required one ends in "!".
func (m method) asTool(name, params, description string) method {
	m.tool = &tool{name: name, params: params, description: description}
	return m
}
