package acp

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/kballard/go-shellquote"

	"stagefs/control/internal/acpwire"
)

const (
	commandPrefix = "stagefs-"
	// The editor is shown this much of a command's output, and of the status after a turn.
	maxOutputBytes, maxStatusBytes = 256 << 10, 4 << 10
)

// command is a slash command. It runs the command of stagefs that has its name.
type command struct {
	name, description, hint string
	changes                 bool
	// bare are its arguments if the user gives none.
	bare []string
}

var commands = []command{
	{name: "status", description: "List the staged changes"},
	{name: "diff", description: "Show the staged changes", hint: "paths (optional)"},
	{name: "commit", description: "Apply the staged changes to the real files", hint: "paths (optional)", changes: true},
	{name: "discard", description: "Drop the staged changes", hint: "paths (optional)", changes: true},
	{name: "rewind", description: "Go back to before the last prompt", hint: "a step or a prompt (optional)", changes: true, bare: []string{"--prompt"}},
}

// conversation is what the relay knows of one of the editor's.
type conversation struct {
	// agentCommands is the agent's latest list. Each list that the editor gets replaces the one before.
	agentCommands []acpwire.Object
	// cancel ends its slash command. It is nil if it has had none.
	cancel context.CancelFunc
}

// conversation needs r.mu.
func (r *relay) conversation(id string) *conversation {
	if r.conversations[id] == nil {
		r.conversations[id] = &conversation{}
	}
	return r.conversations[id]
}

// addCommands puts ours in an agent's list of slash commands, in the place of any that have such names.
func (r *relay) addCommands(message acpwire.Message) {
	params := message.Params()
	update := acpwire.Field[acpwire.Object](params, "update")
	if message.Method() != sdk.ClientMethodSessionUpdate || acpwire.Field[string](update, "sessionUpdate") != "available_commands_update" {
		return
	}
	listed := slices.DeleteFunc(acpwire.Field[[]acpwire.Object](update, "availableCommands"), func(each acpwire.Object) bool {
		return strings.HasPrefix(strings.TrimLeft(acpwire.Field[string](each, "name"), "/ "), commandPrefix)
	})
	r.mu.Lock()
	r.conversation(acpwire.Field[string](params, "sessionId")).agentCommands = listed
	r.mu.Unlock()
	acpwire.With(message.Object, "params", acpwire.With(params, "update", withCommands(update, listed)))
}

// offerCommands is for a conversation that has just been opened, since its agent may never send a list.
func (r *relay) offerCommands(conversation string) {
	r.mu.Lock()
	listed := r.conversation(conversation).agentCommands
	r.mu.Unlock()
	update := withCommands(acpwire.With(nil, "sessionUpdate", "available_commands_update"), listed)
	r.editor.Send(acpwire.Notification(sdk.ClientMethodSessionUpdate, acpwire.With(acpwire.With(nil, "sessionId", conversation), "update", update)))
}

func withCommands(update acpwire.Object, listed []acpwire.Object) acpwire.Object {
	listed = slices.Clone(listed)
	for _, each := range commands {
		entry := acpwire.With(acpwire.With(nil, "name", commandPrefix+each.name), "description", each.description)
		if each.hint != "" {
			acpwire.With(entry, "input", sdk.UnstructuredCommandInput{Hint: each.hint})
		}
		listed = append(listed, entry)
	}
	return acpwire.With(update, "availableCommands", listed)
}

// isCommand looks only at the start of a prompt, where the user types. Text that is quoted later is never one.
func isCommand(blocks []promptBlock) bool {
	return len(blocks) > 0 && blocks[0].Type == "text" && strings.HasPrefix(strings.TrimSpace(blocks[0].Text), "/"+commandPrefix)
}

// startCommand answers a prompt in the agent's place.
func (r *relay) startCommand(ctx context.Context, asked *request, blocks []promptBlock) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	// Only the user cancels it: a commit need not fail because the agent has.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r.conversation(asked.conversation).cancel = cancel
	r.commands.Go(func() {
		defer cancel()
		r.say(asked.conversation, r.runCommand(ctx, blocks))
		reason := sdk.StopReasonEndTurn
		if ctx.Err() != nil {
			reason = sdk.StopReasonCancelled
		}
		r.editor.Send(acpwire.Response(asked.id, sdk.PromptResponse{StopReason: reason}))
	})
}

func (r *relay) cancelCommand(conversation string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.conversations[conversation]; known != nil && known.cancel != nil {
		known.cancel()
	}
}

// runCommand returns what to tell the user, in Markdown.
func (r *relay) runCommand(ctx context.Context, blocks []promptBlock) string {
	args, err := shellquote.Split(strings.ReplaceAll(strings.TrimSpace(blocks[0].Text), "\r\n", "\n"))
	if err != nil {
		return fmt.Sprintf("Nothing was done. The command's words are read as in a shell: %v.\n", err)
	}
	args[0] = strings.TrimPrefix(args[0], "/"+commandPrefix)
	at := slices.IndexFunc(commands, func(each command) bool { return each.name == args[0] })
	if at < 0 {
		return "There is no such command. There are /stagefs-status, /stagefs-diff, /stagefs-commit, /stagefs-discard and /stagefs-rewind.\n"
	}
	// A file that is mentioned comes as a block of its own. Without it, the command would take all files.
	saysMore := func(block promptBlock) bool { return block.Type != "text" || strings.TrimSpace(block.Text) != "" }
	if commands[at].changes && slices.ContainsFunc(blocks[1:], saysMore) {
		return "Nothing was done. Send the command without attachments or mentions, and type any paths as plain text.\n"
	}
	if len(args) == 1 {
		args = append(args, commands[at].bare...)
	}
	return r.show(ctx, args, maxOutputBytes)
}

func (r *relay) sayWhatIsStaged(ctx context.Context, conversation string) {
	r.say(conversation, "\n\n"+r.show(ctx, []string{"status"}, maxStatusBytes)+"/stagefs-diff shows what is staged, and /stagefs-commit applies it.\n")
}

// show runs a command of stagefs, and returns the start of its output in Markdown.
func (r *relay) show(ctx context.Context, args []string, limit int) string {
	output, language := &head{room: limit}, ""
	err := r.Run(ctx, args, output)
	if args[0] == "diff" {
		language = "diff"
	}
	switch {
	case len(output.kept) == 0 && err != nil:
		return fmt.Sprintf("stagefs %s failed: %v\n", args[0], err)
	case len(output.kept) == 0:
		return "There is nothing to show.\n"
	case output.room < 0:
		wholeLines := output.kept[:bytes.LastIndexByte(output.kept, '\n')+1]
		return acpwire.Fenced(language, string(wholeLines)) + fmt.Sprintf("%d more bytes are left out.\n\n", len(output.kept)-len(wholeLines)-output.room)
	}
	return acpwire.Fenced(language, string(output.kept))
}

func (r *relay) say(conversation, text string) {
	r.editor.Send(acpwire.Notification(sdk.ClientMethodSessionUpdate,
		sdk.SessionNotification{SessionId: sdk.SessionId(conversation), Update: sdk.UpdateAgentMessageText(text)}))
}

// head keeps the first bytes written to it. room falls below zero by those that it drops.
type head struct {
	room int
	kept []byte
}

func (h *head) Write(data []byte) (int, error) {
	h.kept = append(h.kept, data[:max(0, min(h.room, len(data)))]...)
	h.room -= len(data)
	return len(data), nil
}
