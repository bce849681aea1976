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
	asked := request{id: message.ID(), method: method, conversation: acpwire.Field[string](params, "sessionId")}
	switch {
	case method == sdk.AgentMethodSessionCancel:
		r.cancelCommand(asked.conversation)
	case method == sdk.AgentMethodInitialize:
		acpwire.With(message.Object, "params", withoutTerminalLogin(params))
		r.expectAnswer()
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
	}
	return true
}

// expectAnswer ends the relay unless the agent says something in time.
func (r *relay) expectAnswer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.silence == nil {
		r.silence = time.AfterFunc(acpwire.StartPatience, func() {
			r.end(fmt.Errorf("the agent did not answer initialize within %v; it may need an option such as --acp", acpwire.StartPatience))
		})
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
	for _, dir := range append([]string{acpwire.Field[string](params, "cwd")}, acpwire.Field[[]string](params, "additionalDirectories")...) {
		if !filepath.IsAbs(dir) || !workspace.Contains(r.Workspace, workspace.Resolve(dir)) {
			return fmt.Sprintf("the conversation is refused: its directory %.300q is not the workspace %q, so its changes would not be staged. "+
				"Start stagefs acp in that project, or name the project with -C.", dir, r.Workspace)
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
