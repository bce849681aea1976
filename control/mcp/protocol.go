package mcp

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// dropNullArguments takes null for an argument that is left out. Some models fill in every one.
func dropNullArguments(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (_ sdk.Result, err error) {
		var arguments map[string]json.RawMessage
		if call, ok := request.(*sdk.CallToolRequest); ok && call.Params != nil && json.Unmarshal(call.Params.Arguments, &arguments) == nil {
			maps.DeleteFunc(arguments, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
			if call.Params.Arguments = nil; len(arguments) > 0 {
				call.Params.Arguments, err = json.Marshal(arguments)
			}
		}
		if err != nil {
			return nil, err
		}
		return next(ctx, method, request)
	}
}

// quietTransport sends no reply to a call that the client has cancelled, as the protocol asks. The SDK would.
type quietTransport struct{ sdk.Transport }

func (t quietTransport) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	return &quietConnection{Connection: conn, cancelled: map[jsonrpc.ID]bool{}}, err
}

type quietConnection struct {
	sdk.Connection

	mu sync.Mutex // guards cancelled
	// cancelled has an entry for each call under way.
	cancelled map[jsonrpc.ID]bool
}

func (c *quietConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	request, ok := message.(*jsonrpc.Request)
	if !ok {
		return message, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var params sdk.CancelledParams
	if request.IsCall() {
		c.cancelled[request.ID] = false
	} else if request.Method == "notifications/cancelled" && json.Unmarshal(request.Params, &params) == nil {
		id, _ := jsonrpc.MakeID(params.RequestID) // no call has an invalid one
		if _, underWay := c.cancelled[id]; underWay {
			c.cancelled[id] = true
		}
	}
	return message, err
}

func (c *quietConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		c.mu.Lock()
		cancelled := c.cancelled[response.ID]
		delete(c.cancelled, response.ID)
		c.mu.Unlock()
		if cancelled {
			return nil
		}
	}
	return c.Connection.Write(ctx, message)
}
