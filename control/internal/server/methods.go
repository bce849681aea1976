package server

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/creachadair/jrpc2"
	"github.com/google/jsonschema-go/jsonschema"

	"stagefs/control"
)

func allMethods() map[string]method {
	table := map[string]method{}
	for _, m := range slices.Concat(
		generalMethods(), sessionMethods(), statusMethods(), summaryMethods(), commitMethods(), historyMethods(), runMethods(), storeMethods(),
		startMethods(), overviewMethods(), upkeepMethods(),
		stepMethods(), commentMethods(), debugMethods(),
		gitMethods(),
		settingsMethods(),
		eventMethods(), fileMethods(), modeMethods(),
		hostMethods(), execMethods(), ptyMethods(),
		agentMethods(),
		networkMethods(),
	) {
		table[m.name] = m
	}
	return table
}

// handle makes a method that only the owner may call.
func handle[Params, Result any](name string, handler func(*conn, context.Context, Params) (Result, error)) method {
	return method{name: name, schema: jsonschema.For[Params], invoke: func(c *conn, ctx context.Context, encoded json.RawMessage) (any, error) {
		var params Params
		if escape := loneSurrogate(encoded); escape != nil {
			return nil, control.NewError(control.Invalid,
				fmt.Sprintf("bad parameters for %s: %s is half of a surrogate pair, and no character", name, escape),
				"Send content that is not UTF-8 in base64, and such a path in git's C-style quoting.")
		}
		if len(encoded) > 0 {
			decoder := json.NewDecoder(bytes.NewReader(encoded))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&params); err != nil {
				return nil, c.paramsError(name, err)
			}
		}
		if err := c.askPermission(ctx, name, encoded); err != nil {
			return nil, err
		}
		ctx, stopProgress := c.reportProgress(ctx)
		defer stopProgress()
		return handler(c, ctx, params)
	}}
}

func (c *conn) paramsError(name string, err error) error {
	problem := strings.TrimPrefix(err.Error(), "json: ")
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		problem = "they must be an object"
		if mismatch.Field != "" {
			problem = fmt.Sprintf("%s cannot be a JSON %s", mismatch.Field, mismatch.Value)
		}
	}
	return control.NewError(control.Invalid, fmt.Sprintf("bad parameters for %s: %.300s", name, problem), c.upgradeHint())
}

func (s *Server) upgradeHint() string {
	return fmt.Sprintf("If stagefs is newer than this daemon (%s), run `stagefs daemon stop` and try again.", s.version)
}

func (c *conn) restricted() bool { return c.endpoint.onlySession != "" }

func (c *conn) permits(m method) bool { return m.inRuns || !c.restricted() }

// dispatch is the one way to every method.
func (c *conn) dispatch(ctx context.Context, request *jrpc2.Request) (any, error) {
	name, params := request.Method(), json.RawMessage(request.ParamString())
	if name == refusedMethod {
		return nil, refuseMember(request)
	}
	m, known := c.methods[name]
	if !c.permits(m) {
		refusal := control.NewError(control.Rejected,
			fmt.Sprintf("%.80s is not permitted inside a run; nothing was changed", name),
			"Only the owner can do that: outside the run, or in a shell that stagefs started without confining it.")
		if known {
			c.recordCall(name, params, nil, refusal)
		}
		return nil, rpcError(refusal)
	}
	if !known {
		reply := rpcError(control.NewError(control.Unsupported, fmt.Sprintf("there is no method %.80q", name),
			"`stagefs call capabilities` lists the methods. "+c.upgradeHint()))
		reply.Code = jrpc2.MethodNotFound
		return nil, reply
	}
	if !c.beginCall() {
		return nil, rpcError(c.explain(context.Canceled))
	}
	defer c.calls.Done()
	if m.excludesEvents {
		defer c.borrowing.exclude()()
	}
	logEnd := logCall(ctx, name, c.restricted())
	result, err := c.lines.backlog.serve(ctx, m, func() (any, error) { return m.invoke(c, ctx, params) })
	logEnd(err)
	c.recordCall(name, params, result, err)
	if err == nil {
		c.completeNotes(params, result)
		return control.SplitRoots(result), nil
	}
	failure := new(*c.explain(err))
	failure.Remedy = c.readerOf(params).Complete(failure.Remedy)
	if failure.Kind == control.Failed {
		slog.Error("a call failed", "method", name, "error", err)
	}
	return nil, rpcError(failure)
}

func (s *Server) beginCall() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.calls.Add(1)
	return true
}
