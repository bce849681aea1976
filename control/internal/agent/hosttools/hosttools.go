// Package hosttools shows a host's tools to an agent, as an MCP server on a socket that lasts for one turn.
//
// Agents start their MCP servers themselves, so each is given a command that joins its streams to the socket.
package hosttools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"stagefs/control"
	"stagefs/control/internal/unixsocket"
)

const maxTools = 128

// toolName is what the APIs of models take, less the room for a prefix.
var toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)

// Check says what is wrong with a host's list.
func Check(tools []control.HostTool) error {
	if len(tools) > maxTools {
		return control.NewError(control.TooLarge, fmt.Sprintf("a host can supply at most %d tools", maxTools), "")
	}
	listed := map[string]bool{}
	for _, tool := range tools {
		_, err := describe(tool)
		if err == nil && (listed[tool.Name] || !toolName.MatchString(tool.Name)) {
			err = fmt.Errorf("it needs a name of its own, of up to 48 letters, digits, _ and -")
		}
		if listed[tool.Name] = true; err != nil {
			return control.NewError(control.Invalid, fmt.Sprintf("the tool %.80q: %v", tool.Name, err), "")
		}
	}
	return nil
}

func describe(tool control.HostTool) (*mcp.Tool, error) {
	schema := &jsonschema.Schema{Type: "object"}
	if len(tool.InputSchema) > 0 && string(tool.InputSchema) != "null" {
		if err := json.Unmarshal(tool.InputSchema, schema); err != nil {
			return nil, fmt.Errorf("its input_schema is no JSON Schema: %w", err)
		}
	}
	if schema.Type != "object" {
		return nil, fmt.Errorf(`its input_schema must have the type "object"`)
	}
	return &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: schema}, nil
}

// Caller takes a call to the host. Its error is shown to the model.
type Caller func(context.Context, control.ToolCall) (control.ToolResult, error)

// Serve offers tools that have passed Check at socket, until stop. argv is the command for the agent.
func Serve(socket string, tools []control.HostTool, call Caller) (argv []string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	listener, err := unixsocket.Listen(socket)
	if err != nil {
		return nil, nil, err
	}
	turn, endTurn := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { serveAgent(turn, conn, tools, call) })
		}
	})
	return []string{self, "mcp", "--host-tools", socket}, func() {
		listener.Close()
		endTurn()
		serving.Wait()
	}, nil
}

func serveAgent(turn context.Context, conn net.Conn, tools []control.HostTool, call Caller) {
	// The SDK would wait for the calls of an agent that has gone.
	present, leave := context.WithCancel(turn)
	defer leave()
	context.AfterFunc(present, func() { conn.Close() })
	input, feed := io.Pipe()
	go func() {
		_, _ = io.Copy(feed, conn)
		feed.Close()
		leave()
	}()
	server := mcp.NewServer(&mcp.Implementation{Name: "host", Version: "1"}, nil)
	for _, tool := range tools {
		description, _ := describe(tool)
		server.AddTool(description, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(present, cancel)()
			result, err := call(ctx, control.ToolCall{Name: tool.Name, Input: request.Params.Arguments})
			if err != nil {
				result = control.ToolResult{Content: err.Error(), IsError: true}
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: result.Content}}, IsError: result.IsError}, nil
		})
	}
	_ = server.Run(present, &mcp.IOTransport{Reader: input, Writer: conn}) // the error is the agent's going away
}

// Join connects standard input and output to the socket of Serve, until either ends.
func Join(ctx context.Context, socket string) error {
	conn, err := unixsocket.Dial(ctx, socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	_, err = io.Copy(os.Stdout, conn)
	return err
}
