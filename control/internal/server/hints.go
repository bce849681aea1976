package server

import (
	"encoding/json"

	"stagefs/control"
	"stagefs/control/hint"
)

// readerOf gives the hints in the answer to a call that call's session. The CLI, which knows where
// its user is, adds the rest.
func (c *conn) readerOf(params json.RawMessage) hint.Reader {
	var about subject
	_ = json.Unmarshal(params, &about) // bad parameters are the call's failure
	name, err := c.sessionName(about.Session)
	if err != nil || name == control.DefaultSession {
		return hint.Reader{}
	}
	return hint.Reader{Session: name}
}

// completeNotes completes the hints of a result that has notes, in place.
func (c *conn) completeNotes(params json.RawMessage, result any) {
	var notes []string
	switch result := result.(type) {
	case control.CommitResult:
		notes = result.Notes
	case control.SyncResult:
		notes = result.Notes
	case control.AgentResult:
		if result.Commit != nil {
			notes = result.Commit.Notes
		}
	}
	for i, note := range notes {
		notes[i] = c.readerOf(params).Complete(note)
	}
}
