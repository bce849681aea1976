package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"stagefs/control/internal/acpwire"
)

// questions are the agent's requests that only ask the user something.
var questions = []string{sdk.ClientMethodSessionRequestPermission, sdk.ClientMethodElicitationCreate}

// readAgent returns why the agent can be read no further.
func (r *relay) readAgent(ctx context.Context, agent *acpwire.Reader) error {
	for {
		message, err := agent.Next()
		if bad, ok := errors.AsType[*acpwire.BadLine](err); ok {
			return fmt.Errorf("the agent sent %v, and was ended", bad)
		} else if err != nil {
			return r.AwaitAgent()
		}
		switch method := message.Method(); {
		case method == "":
			r.passResponse(ctx, message)
		case message.IsRequest() && !slices.Contains(questions, method):
			r.Warn(fmt.Sprintf("refused the agent's request %.80q", method))
			r.agent.Send(acpwire.Refusal(message))
		case actsOutside(method):
			r.Warn(fmt.Sprintf("dropped the agent's notification %.80q", method))
		default:
			r.addCommands(message)
			r.editor.Send(message)
		}
	}
}

// actsOutside finds the methods that an editor may carry out even when they come without an id.
func actsOutside(method string) bool {
	family, _, _ := strings.Cut(strings.ToLower(method), "/")
	return slices.Contains([]string{"fs", "terminal", "mcp"}, family)
}

func (r *relay) passResponse(ctx context.Context, response acpwire.Message) {
	r.mu.Lock()
	asked, expected := r.waiting[response.Key()]
	if expected {
		asked.answered = true
	}
	r.mu.Unlock()
	if !expected {
		r.Warn(fmt.Sprintf("dropped the agent's answer to the request %.80s, which it was not sent", response.ID()))
		return
	}
	result := acpwire.Field[acpwire.Object](response.Object, "result")
	switch asked.method {
	case sdk.AgentMethodInitialize:
		if logins := acpwire.Field[[]acpwire.Object](result, "authMethods"); slices.ContainsFunc(logins, isTerminalLogin) {
			acpwire.With(response.Object, "result", acpwire.With(result, "authMethods", slices.DeleteFunc(logins, isTerminalLogin)))
		}
	case sdk.AgentMethodSessionPrompt:
		r.endPrompt()
		r.sayWhatIsStaged(ctx, asked.conversation)
	}
	if !r.claim(response.Key()) {
		return
	}
	r.editor.Send(response)
	if slices.Contains(openers, asked.method) && response.Failure() == nil {
		r.offerCommands(cmp.Or(acpwire.Field[string](result, "sessionId"), asked.conversation))
	}
}

// claim reports whether a request is still to be answered. The end of the relay answers it otherwise.
func (r *relay) claim(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, waits := r.waiting[key]
	delete(r.waiting, key)
	return waits
}

// endPrompt closes the group of steps, unless another conversation's prompt is still under way.
func (r *relay) endPrompt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	prompts := 0
	for _, each := range r.waiting {
		if each.method == sdk.AgentMethodSessionPrompt {
			prompts++
		}
	}
	if prompts == 1 {
		r.NotePrompt("")
	}
}

// isTerminalLogin finds a way to log in for which the editor would run the agent's command, outside the session.
func isTerminalLogin(login acpwire.Object) bool {
	return acpwire.Field[string](login, "type") == "terminal" || acpwire.Field[acpwire.Object](login, "_meta")["terminal-auth"] != nil
}
