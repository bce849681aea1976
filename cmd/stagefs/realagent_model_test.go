//go:build agents

package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A reply is one answer of the scripted model: words, a tool call, both, or an HTTP failure.
type reply struct {
	say string
	// shell is a command for the CLI's shell tool.
	shell string
	// create is a new file for the CLI's own editing tool, with one line of content.
	create, content string
	// tool is any other tool, with input as JSON. Codex has those of an MCP server in a namespace.
	tool, input, namespace string
	status                 int
	// after holds the reply back until it is closed.
	after chan struct{}
}

// A modelServer stands in for Anthropic's, OpenAI's and Google's APIs. A request gets the next reply of the
// script whose cue it mentions last, so one server can hold several conversations.
type modelServer struct {
	url string

	mu       sync.Mutex // guards what follows
	scripts  map[string][]reply
	requests map[string][]string
	sent     int
}

func newModelServer(t *testing.T) *modelServer {
	m := &modelServer{scripts: map[string][]reply{}, requests: map[string][]string{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", m.handler(streamMessage))
	mux.HandleFunc("POST /v1/responses", m.handler(streamResponse))
	mux.HandleFunc("POST /v1beta/models/{method}", m.handler(streamCandidate))
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.url = server.URL
	return m
}

func (m *modelServer) script(cue string, replies ...reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts[cue] = replies
}

// received returns the bodies of the requests that a script has answered.
func (m *modelServer) received(cue string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests[cue])
}

func (m *modelServer) next(body string) (_ reply, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sent++
	id = fmt.Sprint(m.sent)
	var request struct{ Tools []json.RawMessage }
	cue, latest := "", -1
	for candidate := range m.scripts {
		if at := strings.LastIndex(body, candidate); at > latest {
			cue, latest = candidate, at
		}
	}
	// A request without tools is the CLI's own, such as for a title.
	if json.Unmarshal([]byte(body), &request) != nil || len(request.Tools) == 0 || cue == "" {
		return reply{say: "unscripted"}, id
	}
	m.requests[cue] = append(m.requests[cue], body)
	replies := m.scripts[cue]
	if len(replies) == 0 {
		return reply{say: "past the end of the script"}, id
	}
	if replies[0].status == 0 { // a failure lasts through the CLI's retries
		m.scripts[cue] = replies[1:]
	}
	return replies[0], id
}

type object = map[string]any

func (m *modelServer) handler(stream func(r reply, id string, send func(string, object))) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r, id := m.next(string(body))
		if r.after != nil {
			select {
			case <-r.after:
			case <-request.Context().Done():
				return
			}
		}
		if r.status != 0 {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(r.status)
			_ = json.NewEncoder(w).Encode(object{"type": "error", "error": object{"type": "invalid_request_error", "message": r.say}})
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		stream(r, id, func(kind string, event object) {
			if kind != "" {
				event["type"] = kind
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			fmt.Fprintf(w, "data: %s\n\n", asJSON(event))
			w.(http.Flusher).Flush()
		})
	}
}

func asJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// Each reply counts as this many tokens.
const scriptedInputTokens, scriptedOutputTokens = 100, 7

func streamMessage(r reply, id string, send func(string, object)) {
	switch {
	case r.shell != "":
		r.tool, r.input = "Bash", asJSON(object{"command": r.shell})
	case r.create != "":
		r.tool, r.input = "Write", asJSON(object{"file_path": r.create, "content": r.content + "\n"})
	}
	send("message_start", object{"message": object{
		"id": "msg_" + id, "type": "message", "role": "assistant", "model": "scripted", "content": []object{},
		"usage": object{"input_tokens": scriptedInputTokens, "output_tokens": 0},
	}})
	index, stop := 0, "end_turn"
	if r.say != "" {
		send("content_block_start", object{"index": index, "content_block": object{"type": "text", "text": ""}})
		for _, word := range strings.SplitAfter(r.say, " ") {
			send("content_block_delta", object{"index": index, "delta": object{"type": "text_delta", "text": word}})
		}
		send("content_block_stop", object{"index": index})
		index++
	}
	if r.tool != "" {
		send("content_block_start", object{"index": index, "content_block": object{"type": "tool_use", "id": "toolu_" + id, "name": r.tool, "input": object{}}})
		send("content_block_delta", object{"index": index, "delta": object{"type": "input_json_delta", "partial_json": r.input}})
		send("content_block_stop", object{"index": index})
		stop = "tool_use"
	}
	send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": scriptedOutputTokens}})
	send("message_stop", object{})
}

func streamResponse(r reply, id string, send func(string, object)) {
	if r.create != "" {
		r.shell = fmt.Sprintf("apply_patch <<'END'\n*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\nEND\n", r.create, r.content)
	}
	if r.shell != "" {
		r.tool, r.input = "exec_command", asJSON(object{"cmd": r.shell, "login": false, "yield_time_ms": 30000})
	}
	send("response.created", object{"response": object{"id": "resp_" + id}})
	if r.say != "" {
		send("response.output_item.done", object{"item": object{
			"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{{"type": "output_text", "text": r.say}},
		}})
	}
	if r.tool != "" {
		call := object{"type": "function_call", "call_id": "call_" + id, "name": r.tool, "arguments": r.input}
		if r.namespace != "" {
			call["namespace"] = r.namespace
		}
		send("response.output_item.done", object{"item": call})
	}
	send("response.completed", object{"response": object{"id": "resp_" + id, "usage": object{
		"input_tokens": scriptedInputTokens, "output_tokens": scriptedOutputTokens, "total_tokens": scriptedInputTokens + scriptedOutputTokens,
	}}})
}

func streamCandidate(r reply, _ string, send func(string, object)) {
	switch {
	case r.shell != "":
		r.tool, r.input = "run_shell_command", asJSON(object{"command": r.shell})
	case r.create != "":
		r.tool, r.input = "write_file", asJSON(object{"file_path": r.create, "content": r.content + "\n"})
	}
	var parts []object
	if r.say != "" {
		parts = append(parts, object{"text": r.say})
	}
	if r.tool != "" {
		parts = append(parts, object{"functionCall": object{"name": r.tool, "args": json.RawMessage(r.input)}})
	}
	send("", object{
		"candidates":    []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": scriptedInputTokens, "candidatesTokenCount": scriptedOutputTokens},
	})
}
