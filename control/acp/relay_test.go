package acp

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

type recorder struct{ bytes.Buffer }

func (*recorder) Close() error { return nil }

// The clock is synctest's, so these wait for no real time.
func TestAnAgentsSilenceEndsTheRelay(t *testing.T) {
	const prompt = `{"id":1,"method":"session/prompt","params":{"sessionId":"s"}}` + "\n"
	for editorSays, want := range map[string]string{
		`{"id":1,"method":"initialize"}` + "\n":                                  "within 1m0s the agent did not answer initialize",
		`{"id":1,"method":"session/new","params":{"cwd":"/"}}` + "\n":            "within 1m0s the agent did not answer session/new",
		prompt + `{"method":"session/cancel","params":{"sessionId":"s"}}` + "\n": "within 15s the agent did not answer the prompt",
		prompt + `{"method":"session/cancel","params":{"sessionId":"t"}}` + "\n": "deadline exceeded", // a prompt may take any time
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 24*time.Hour)
			defer cancel()
			silence, end := io.Pipe()
			defer end.Close()
			toEditor := &recorder{}
			err := Relay(ctx, Streams{io.MultiReader(strings.NewReader(editorSays), silence), toEditor}, Streams{silence, &recorder{}},
				Session{Workspace: "/", NotePrompt: func(string) {}, AwaitAgent: func() error { return io.EOF }})
			if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(toEditor.String(), want) {
				t.Errorf("after %s: got %v and %s, want %q in both", editorSays, err, toEditor, want)
			}
		})
	}
}
