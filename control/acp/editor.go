package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"stagefs/control/internal/acpwire"
	"stagefs/control/internal/workspace"
)

// maxPromptRunes is more than the daemon keeps of a prompt.
const maxPromptRunes = 4000

// openers are the requests that give a conversation its directory.
var openers = []string{sdk.AgentMethodSessionNew, sdk.AgentMethodSessionLoad, sdk.AgentMethodSessionResume, sdk.AgentMethodSessionFork}

// readEditor returns when the editor's output has ended.
func (r *relay) readEditor(ctx context.Context, editor *acpwire.Reader) {
	for {
		message, err := editor.Next()
		if bad, ok := errors.AsType[*acpwire.BadLine](err); ok {
			r.refuseLine(bad)
		} else if err != nil {
			return
		} else if r.admit(ctx, message) {
			r.agent.Send(message)
		}
	}
}

// refuseLine answers whichever side is waiting for the line to be understood.
func (r *relay) refuseLine(bad *acpwire.BadLine) {
	problem := fmt.Sprintf("the editor sent %v", bad)
	r.Warn(problem)
	id, isResponse := bad.Salvage()
	if isResponse && id != nil {
		r.agent.Send(acpwire.Errorf(id, bad.Code, "stagefs: %s", problem))
		id = nil
	}
	r.editor.Send(acpwire.Errorf(id, bad.Code, "stagefs: %s", problem))
}

// admit reports whether a message of the editor's goes on to the agent. If not, it has been seen to.
func (r *relay) admit(ctx context.Context, message acpwire.Message) bool {
	method, params := message.Method(), message.Params()
	asked := &request{id: message.ID(), method: method, conversation: acpwire.Field[string](params, "sessionId")}
	switch {
	case method == sdk.AgentMethodSessionCancel:
		r.cancelCommand(asked.conversation)
		r.expectEndOfPrompt(asked.conversation)
	case method == sdk.AgentMethodInitialize:
		acpwire.With(message.Object, "params", withoutTerminalLogin(params))
	case slices.Contains(openers, method):
		if problem := r.checkDirectories(params); problem != "" {
			r.Warn(problem)
			r.editor.Send(acpwire.Errorf(asked.id, acpwire.InvalidParams, "stagefs: %s", problem))
			return false
		}
	case method == sdk.AgentMethodSessionPrompt && message.IsRequest():
		blocks := acpwire.Field[[]promptBlock](params, "prompt")
		if isCommand(blocks) {
			r.startCommand(ctx, asked, blocks)
			return false
		}
		r.NotePrompt(promptLabel(blocks))
	}
	if message.IsRequest() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.waiting[message.Key()] = asked
		switch method {
		case sdk.AgentMethodInitialize:
			r.expectAnswer(message.Key(), acpwire.StartPatience, "initialize; it may need an option such as --acp")
		case sdk.AgentMethodSessionNew:
			r.expectAnswer(message.Key(), acpwire.StartPatience, method)
		}
	}
	return true
}

// expectAnswer ends the relay if a request is still waiting after a while. It needs r.mu.
func (r *relay) expectAnswer(key string, patience time.Duration, what string) {
	asked := r.waiting[key]
	time.AfterFunc(patience, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.waiting[key] == asked && !asked.answered {
			r.end(fmt.Errorf("within %v the agent did not answer %s", patience, what))
		}
	})
}

// expectEndOfPrompt is the user's way out of a prompt that the agent would never answer.
func (r *relay) expectEndOfPrompt(conversation string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, asked := range r.waiting {
		if asked.method == sdk.AgentMethodSessionPrompt && asked.conversation == conversation {
			r.expectAnswer(key, cancelPatience, "the prompt that was cancelled")
		}
	}
}

// withoutTerminalLogin withdraws the editor's offer to run a login command, which the agent would choose.
func withoutTerminalLogin(params acpwire.Object) acpwire.Object {
	offers := acpwire.Field[acpwire.Object](params, "clientCapabilities")
	for field, offer := range map[string]string{"auth": "terminal", "_meta": "terminal-auth"} {
		if part := acpwire.Field[acpwire.Object](offers, field); part[offer] != nil {
			delete(part, offer)
			acpwire.With(params, "clientCapabilities", acpwire.With(offers, field, part))
		}
	}
	return params
}

// checkDirectories says why a conversation cannot be staged, if it cannot.
func (r *relay) checkDirectories(params acpwire.Object) (problem string) {
	cwd := acpwire.Field[string](params, "cwd")
	if !filepath.IsAbs(cwd) || !slices.Contains([]string{r.Workspace, r.StartDir}, workspace.Resolve(cwd)) {
		return fmt.Sprintf("the conversation is refused: its directory %.300q is not the workspace %q. "+
			"Start stagefs acp in that directory, or name it with -C.", cwd, r.Workspace)
	}
	for _, dir := range acpwire.Field[[]string](params, "additionalDirectories") {
		holdsIt := func(root string) bool { return workspace.Contains(root, workspace.Resolve(dir)) }
		if !filepath.IsAbs(dir) || !holdsIt(r.Workspace) && !slices.ContainsFunc(r.Also, holdsIt) {
			return fmt.Sprintf("the conversation is refused: its additional directory %.300q is not the workspace, so its changes would not be staged. "+
				"Give it to stagefs acp with --also.", dir)
		}
	}
	return ""
}

// promptBlock is a part of a prompt. Only one of type "text" has Text.
type promptBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func promptLabel(blocks []promptBlock) string {
	var words []string
	for _, block := range blocks {
		if block.Text != "" {
			words = append(words, fmt.Sprintf("%.*s", maxPromptRunes, block.Text))
		}
	}
	return fmt.Sprintf("%.*s", maxPromptRunes, cmp.Or(strings.TrimSpace(strings.Join(words, " ")), "(a prompt without text)"))
}
