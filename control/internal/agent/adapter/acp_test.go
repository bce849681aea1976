package adapter

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
)

// The clock is synctest's, so these wait for no real time.
func TestAnACPAgentThatDoesNotBeginFails(t *testing.T) {
	const greeting = `{"id":1,"result":{"protocolVersion":1}}` + "\n"
	for agentSays, want := range map[string]string{
		"":                                       "within 1m0s it did not answer initialize",
		greeting:                                 "within 1m0s it did not answer session/new",
		greeting + `{"id":2,"result":{}}` + "\n": "has no usable sessionId",
		`{"id":1,"result":{"protocolVersion":2}}` + "\n": "it speaks version 2",
	} {
		synctest.Test(t, func(t *testing.T) {
			silence, end := io.Pipe()
			var last Event
			talkACP(t.Context(), Call{Prompt: "hi"}, Link{
				To: io.Discard, From: io.MultiReader(strings.NewReader(agentSays), silence),
				Abort: func(err error) { end.CloseWithError(err) }, Report: func(event Event) { last = event },
			})
			if last.Kind != Failed || !strings.Contains(last.Text, want) {
				t.Errorf("after %q: got %+v, want a failure with %q", agentSays, last, want)
			}
		})
	}
}
