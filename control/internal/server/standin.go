package server

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
)

// jrpc2 takes a request whose id is null for a notification, and gives the error for a malformed member
// of a batch no kind. So such requests are rewritten on their way in, with names that no client can know.
var (
	standInMark = rand.Text()
	// refusedMethod is answered with the problem that it has for parameters.
	refusedMethod = "refused-" + standInMark
	standInID     = regexp.MustCompile(`"` + standInMark + `-\d+"`)
)

// standIns are the IDs that one connection's calls have been given in the place of null.
type standIns struct{ count atomic.Uint64 }

func (s *standIns) next() string { return fmt.Sprintf(`"%s-%d"`, standInMark, s.count.Add(1)) }

// restore puts null back in a message that goes out.
func (s *standIns) restore(message []byte) []byte {
	if s.count.Load() == 0 {
		return message
	}
	return standInID.ReplaceAllLiteral(message, []byte("null"))
}

// rewrite changes the requests that need it, and returns the line that has them all.
func (s *standIns) rewrite(line []byte, requests []*jrpc2.ParsedRequest) []byte {
	nullIDs, changed := haveNullIDs(line, requests), false
	for i, request := range requests {
		problem := problemOf(request)
		if problem != "" {
			request.Method = refusedMethod
			request.Params, _ = json.Marshal([]string{problem}) // strings always encode
		}
		if request.ID == "" && (problem != "" || nullIDs[i]) {
			request.ID = s.next()
		}
		changed = changed || problem != "" || nullIDs[i]
	}
	if !changed {
		return line
	}
	var members []string
	for _, request := range requests {
		member, _ := json.Marshal(struct { // all of it has been parsed
			Version string          `json:"jsonrpc"`
			ID      json.RawMessage `json:"id,omitempty"`
			Method  string          `json:"method"`
			Params  json.RawMessage `json:"params,omitempty"`
		}{jrpc2.Version, json.RawMessage(request.ID), request.Method, request.Params})
		members = append(members, string(member))
	}
	if requests[0].Batch {
		return []byte("[" + strings.Join(members, ",") + "]")
	}
	return []byte(members[0])
}

// haveNullIDs tells, for each request, an id that is null from none.
func haveNullIDs(line []byte, requests []*jrpc2.ParsedRequest) []bool {
	found := make([]bool, len(requests))
	if !requests[0].Batch && requests[0].ID != "" {
		return found
	}
	members := make([]struct{ ID json.RawMessage }, len(requests))
	if requests[0].Batch {
		_ = json.Unmarshal(line, &members) // it skips a member that is no object
	} else {
		_ = json.Unmarshal(line, &members[0])
	}
	for i, member := range members {
		found[i] = string(member.ID) == "null"
	}
	return found
}

// problemOf is empty for a well-formed request.
func problemOf(request *jrpc2.ParsedRequest) string {
	switch {
	case request.Error != nil:
		return request.Error.Message
	case request.Method == "":
		return "the request has no method"
	}
	return ""
}

func malformedError(code jrpc2.Code, problem string) *jrpc2.Error {
	reply := rpcError(control.NewError(control.Invalid, problem, "Send one JSON-RPC 2.0 request a line."))
	reply.Code = code
	return reply
}

// refuseMember answers a call of refusedMethod.
func refuseMember(request *jrpc2.Request) error {
	var problem [1]string
	_ = request.UnmarshalParams(&problem) // rewrite has encoded it
	return malformedError(jrpc2.InvalidRequest, problem[0])
}
