package main_test

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestBatchesAndNullIDsAreAnsweredAsJSONRPCAsks(t *testing.T) {
	t.Parallel()
	client := dialRaw(t, newProject(t).ownerSocket())
	const list = `"jsonrpc":"2.0","method":"session.list"`
	for line, want := range map[string]string{
		`[1]`:     "null -32600 invalid",
		`[1,2,3]`: "null -32600 invalid|null -32600 invalid|null -32600 invalid",
		`[{"foo":"boo"},{` + list + `,"id":"a"},{` + list + `},{"id":4},{` + list + `,"id":null},{` + list + `,"id":null}]`://
		`null -32600 invalid|"a" 0 |4 -32600 invalid|null 0 |null 0 `,
	} {
		client.send(line + "\n")
		text, err := client.replies.ReadBytes('\n')
		noError(t, err)
		var replies []rawReply
		noError(t, json.Unmarshal(text, &replies))
		var got []string
		for _, reply := range replies {
			got = append(got, reply.failure())
		}
		wantEqual(t, line, strings.Join(got, "|"), want)
	}

	client.send(`{` + list + "}\n{" + list + `,"id":null}` + "\n")
	reply := client.receive()
	wantEqual(t, "the reply to a null id", string(reply.ID)+" "+string(reply.Result), `null {"sessions":[]}`)
	client.send(`{"jsonrpc":"2.0","id":null,"method":"nothing"}` + "\n")
	wantEqual(t, "the error for a null id", client.receive().failure(), "null -32601 unsupported")
}
