// Package acpwire reads and writes the Agent Client Protocol: JSON-RPC, one message a line.
//
// The SDK's own connection does not do for a relay or for an agent that is not trusted. It skips a
// malformed line in silence, drops the fields that it does not know, and hangs up on a burst of
// notifications. So its types are used, on this framing.
package acpwire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"
)

// The codes of errors.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603
	AuthRequired   = -32000
	NotFound       = -32002
)

// Object is a JSON object of which some fields are read or changed, and the rest pass as they are.
type Object map[string]json.RawMessage

// Field returns a field, or the zero value if it is missing or of another type.
func Field[T any](o Object, name string) (value T) {
	if json.Unmarshal(o[name], &value) != nil {
		return *new(T)
	}
	return value
}

// With sets a field, and returns the object, which may have been nil.
func With[T any](o Object, name string, value T) Object {
	if o == nil {
		o = Object{}
	}
	o[name] = encode(value)
	return o
}

// encode is for values that hold only strings, numbers and JSON that has been parsed, which cannot fail.
func encode[T any](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

// Message is a request, a notification or a response.
type Message struct{ Object }

// ID is nil in a notification.
func (m Message) ID() json.RawMessage { return m.Object["id"] }

// Key is the same for two IDs that are equal, however they are spelled.
func (m Message) Key() string { return fmt.Sprintf("%#v", Field[any](m.Object, "id")) }

// Method is empty in a response.
func (m Message) Method() string { return Field[string](m.Object, "method") }

// IsRequest reports whether the message waits for a response.
func (m Message) IsRequest() bool { return m.ID() != nil && m.Method() != "" }

// Params returns a copy of the parameters.
func (m Message) Params() Object { return Field[Object](m.Object, "params") }

// Failure is nil unless the message is an error response.
func (m Message) Failure() *acp.RequestError { return Field[*acp.RequestError](m.Object, "error") }

func newMessage[T any](name string, value T) Object {
	return With(With(nil, "jsonrpc", "2.0"), name, value)
}

// Notification makes one.
func Notification[T any](method string, params T) Message {
	return Message{With(newMessage("method", method), "params", params)}
}

// Request makes one.
func Request[T any](id int, method string, params T) Message {
	return Message{With(Notification(method, params).Object, "id", id)}
}

// Response makes one that has a result.
func Response[T any](id json.RawMessage, result T) Message {
	return Message{With(newMessage("id", id), "result", result)}
}

// Errorf makes an error response. A nil id is sent as null.
func Errorf(id json.RawMessage, code int, format string, args ...any) Message {
	return Message{With(newMessage("id", id), "error", acp.RequestError{Code: code, Message: fmt.Sprintf(format, args...)})}
}

// Refusal answers a request that is not passed on.
func Refusal(request Message) Message {
	return Errorf(request.ID(), MethodNotFound, "stagefs does not permit the request %.80q", request.Method())
}

// parse returns a message, or what is wrong with the line.
func parse(line []byte) (m Message, code int, problem string) {
	if !utf8.Valid(line) {
		return m, ParseError, "is not UTF-8"
	}
	if err := json.Unmarshal(line, &m.Object); err != nil && !json.Valid(line) {
		return m, ParseError, "is not JSON"
	}
	_, hasResult := m.Object["result"]
	_, hasMethod := m.Object["method"]
	isResponse := !hasMethod && m.ID() != nil && (hasResult || m.Failure() != nil)
	if !isResponse && m.Method() == "" || m.hasLookalike() {
		return m, InvalidRequest, "is not a JSON-RPC message"
	}
	return m, 0, ""
}

// hasLookalike finds a field such as "Method". A reader that ignores case would see another message than we do.
func (m Message) hasLookalike() bool {
	for name := range m.Object {
		if slices.ContainsFunc([]string{"id", "method", "params", "result", "error"}, func(known string) bool {
			return name != known && strings.EqualFold(name, known)
		}) {
			return true
		}
	}
	return false
}

// Fenced puts text in a Markdown code block that nothing in the text can end.
func Fenced(language, text string) string {
	longest, run := 2, 0
	for _, each := range []byte(text) {
		if run++; each != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence + "\n"
}
