// Package mcp offers one session to a model, as the tools of a Model Context Protocol server.
//
// A tool is a method of the control API with some of its parameters, as the daemon lists them. The
// daemon checks rights as for any client; the SDK holds a call to the tool's schema, which lacks the
// choices that are the owner's, such as the session, confinement and a commit's check.
//
// Each call has a connection of its own. So the daemon may idle or be restarted between two, and a
// call that is abandoned ends its processes.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"stagefs/control"
	"stagefs/control/internal/agent/hosttools"
)

const instructions = `These tools work on a staged view of one project. Whatever you change stays in a session, ` +
	`and reaches the real files only when it is committed. Paths are relative to the top of the project.`

// Options say what a server offers.
type Options struct {
	Version string
	// Connect returns a new connection, whose default session is the one to work in.
	Connect func(context.Context) (*control.Client, error)
	// Methods are those that the socket permits.
	Methods     []string
	AllowCommit bool
	// Caveat is added to what the model is told, for it to pass on. Clients seldom show a server's standard error.
	Caveat string
}

// Serve speaks MCP on standard input and output, until the input or ctx ends.
func Serve(ctx context.Context, options Options) error {
	server := sdk.NewServer(&sdk.Implementation{Name: "stagefs", Version: options.Version},
		&sdk.ServerOptions{Instructions: strings.TrimSpace(instructions + " " + options.Caveat)})
	server.AddReceivingMiddleware(dropNullArguments)
	outputs := &pager{}
	tools, err := listTools(ctx, options.Connect)
	if err != nil {
		return err
	}
	for _, t := range tools {
		if !slices.Contains(options.Methods, t.Method) || t.Method == "session.commit" && !options.AllowCommit {
			continue
		}
		description := &sdk.Tool{
			Name: t.Name, Description: t.Description, InputSchema: t.InputSchema,
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: t.ReadOnly, DestructiveHint: &t.Destructive},
		}
		sdk.AddTool(server, description,
			func(ctx context.Context, _ *sdk.CallToolRequest, arguments json.RawMessage) (*sdk.CallToolResult, any, error) {
				text, err := call(ctx, options.Connect, t.Method, arguments)
				if err != nil {
					text = describeFailure(err)
				}
				return textResult(outputs.firstPage(text), err != nil), nil, nil
			})
	}
	sdk.AddTool(server, &sdk.Tool{
		Name: "more", Description: "Read on in a tool's output that was cut. The note at the cut gives the arguments.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, DestructiveHint: new(false)},
	}, func(_ context.Context, _ *sdk.CallToolRequest, at position) (*sdk.CallToolResult, any, error) {
		text, err := outputs.page(at)
		return textResult(text, false), nil, err
	})
	return server.Run(ctx, quietTransport{&sdk.StdioTransport{}})
}

// JoinHostTools is the MCP server that the agent of a turn starts for the tools of the turn's host. The
// daemon serves them, at socket.
func JoinHostTools(ctx context.Context, socket string) error { return hosttools.Join(ctx, socket) }

func listTools(ctx context.Context, connect func(context.Context) (*control.Client, error)) ([]control.Tool, error) {
	client, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Tools(ctx)
}

func call(ctx context.Context, connect func(context.Context) (*control.Client, error), method string, arguments json.RawMessage) (string, error) {
	client, err := connect(ctx)
	if err != nil {
		return "", err
	}
	defer client.Close()
	if method == "exec.run" {
		// Or a model could name a script "claude", and get that agent's login and hosts.
		var params control.ExecParams
		err := json.Unmarshal(arguments, &params)
		if params.Profile = control.NoProfile; err == nil {
			arguments, err = json.Marshal(params)
		}
		if err != nil {
			return "", err
		}
	}
	result, err := client.Call(ctx, method, arguments)
	if err != nil {
		return "", err
	}
	return render(method, result)
}

func textResult(text string, failed bool) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: failed}
}

func describeFailure(err error) string {
	failure, ok := errors.AsType[*control.Error](err)
	if !ok {
		return err.Error()
	}
	lines := []string{fmt.Sprintf("%s: %s", failure.Kind, failure.Message)}
	for _, failed := range failure.FailedPaths {
		lines = append(lines, fmt.Sprintf("  %s: %s", failed.Path.Display(), failed.Reason))
	}
	return strings.TrimSpace(strings.Join(append(lines, failure.Remedy, failure.Output), "\n"))
}
