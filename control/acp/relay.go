// Package acp relays the Agent Client Protocol between an editor and an agent that runs in a session.
//
// The editor is the owner's, and would carry out on the real tree whatever it is asked. So only the
// requests that put a question to the user reach it. The agent's files and terminals are served inside
// its sandbox: see sandbox.Spec.SpeaksACP. All else passes, unknown fields included.
//
// Trap: nothing that comes from the agent's side is to be trusted, and none of it may reach Session.Run.
package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/control/internal/acpwire"
)

const (
	// partingTime is how long an agent may take to exit once its input has ended.
	partingTime = 2 * time.Second
	// cancelPatience is how long it may take to end a prompt that has been cancelled.
	cancelPatience = 15 * time.Second
)

// Streams are one side's end of the protocol.
type Streams struct {
	From io.Reader
	To   io.WriteCloser
}

// Session is the stagefs session that the agent works in.
type Session struct {
	// Workspace is the real tree, free of symbolic links.
	Workspace string
	// StartDir is where in the workspace the editor started the relay.
	StartDir string
	// Also are the other directories that are staged.
	Also []string
	// NotePrompt puts the steps from now on under a prompt; if it is empty, under none.
	NotePrompt func(prompt string)
	// Run carries out a command of stagefs in the session, and writes all that it prints to output.
	Run func(ctx context.Context, args []string, output io.Writer) error
	// AwaitAgent returns how the agent ended, once its output has.
	AwaitAgent func() error
	// Warn tells the editor's log.
	Warn func(message string)
}

type relay struct {
	Session
	editor, agent *acpwire.Writer
	// end stops the relay. Its first cause counts.
	end context.CancelCauseFunc
	// commands counts the slash commands under way.
	commands sync.WaitGroup

	mu sync.Mutex // guards what follows
	// waiting has the editor's requests that the agent has yet to answer, by their keys.
	waiting       map[string]*request
	conversations map[string]*conversation
	ended         bool
}

// request is what is kept of one of the editor's.
type request struct {
	id                   json.RawMessage
	method, conversation string
	// answered says that the answer has come, and is about to be passed on.
	answered bool
}

var errEditorLeft = errors.New("the editor has closed the connection")

// Relay returns when either side has ended or broken the protocol, or ctx has ended. By then each request
// of the editor's has an answer. The caller ends the agent.
func Relay(ctx context.Context, editor, agent Streams, session Session) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	r := &relay{
		Session: session, editor: acpwire.NewWriter(editor.To), agent: acpwire.NewWriter(agent.To), end: end,
		waiting: map[string]*request{}, conversations: map[string]*conversation{},
	}
	editorLeft := make(chan struct{})
	go func() {
		r.readEditor(ctx, acpwire.NewReader(editor.From))
		close(editorLeft)
		agent.To.Close()
		time.AfterFunc(partingTime, func() { end(errEditorLeft) })
	}()
	go func() {
		err := r.readAgent(ctx, acpwire.NewReader(agent.From))
		select {
		case <-editorLeft:
			end(errEditorLeft)
		default:
			end(err)
		}
	}()
	<-ctx.Done()
	return r.finish(context.Cause(ctx))
}

func (r *relay) finish(cause error) error {
	r.mu.Lock()
	unanswered := r.waiting
	r.waiting, r.ended = map[string]*request{}, true
	r.mu.Unlock()
	r.commands.Wait()
	for _, each := range unanswered {
		r.editor.Send(acpwire.Errorf(each.id, acpwire.InternalError, "stagefs: %v; the work so far is still staged", cause))
	}
	switch {
	case errors.Is(cause, errEditorLeft) && len(unanswered) == 0:
		return nil
	case errors.Is(cause, errEditorLeft):
		cause = fmt.Errorf("%w before the agent had answered", cause)
	case errors.Is(cause, control.ErrDisconnected):
		return cause
	}
	return control.NewError(control.Failed, cause.Error()+"; the work so far is still staged", "`stagefs status` shows it.")
}
