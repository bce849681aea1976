// Package adapter holds all that stagefs knows about each agent CLI: how to start it, and how to
// read what it prints. It starts nothing itself.
//
// An agent that speaks ACP needs only a profile. For another, write a file like codex.go and list it in All.
//
// Trap: what a CLI prints is partly the model's words and its tools' output. Parse must take any
// bytes, and a line that it does not understand is no event.
package adapter

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/profile"
)

// Adapter describes one CLI.
type Adapter struct {
	// Name is that of its confinement profile. Program is empty if the user has to name one.
	Name, Title, Program string
	// Install and Login are remedies.
	Install, Login string
	// LoginArgs make it exit 0 if it is logged in. An ACP agent is asked for a conversation instead.
	LoginArgs []string
	// Litter are empty directories that it leaves in the project when it is stopped.
	Litter []string
	// RunningTotals says that it counts tokens from the start of the conversation, not of the call.
	RunningTotals bool
	SpeaksACP     bool
	// NeverAsks says that it cannot take a Call that has Permit.
	NeverAsks bool

	Start func(Call) Launch
	// Parse reads one line of its standard output, unless the Launch talks.
	Parse func(line []byte) []Event
	// ParseStderr is nil if its standard error holds no events.
	ParseStderr func(line []byte) []Event
}

// All returns the CLIs that stagefs can drive by name, with the user's own profiles.
func All(users profile.Set) []Adapter {
	all, profiles := []Adapter{claude(), codex()}, profile.All(users)
	for _, name := range profiles.Names() {
		if argv := profiles[name].ACP; len(argv) > 0 {
			all = append(slices.DeleteFunc(all, func(a Adapter) bool { return a.Name == name }), acpAgent(name, argv))
		}
	}
	return all
}

// Named finds an adapter.
func Named(name string, users profile.Set) (Adapter, error) {
	var names []string
	for _, a := range append(All(users), acpAgent(AnyACP, nil)) {
		if a.Name == name {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return Adapter{}, fmt.Errorf("there is no agent %.80q; there are %s", name, strings.Join(names, ", "))
}

// Call is one start of a CLI.
type Call struct {
	Prompt, Model string
	// Conversation, if set, is continued.
	Conversation string
	Images       []Image
	// Args are the user's own.
	Args []string
	// Dir is the top of the project.
	Dir string
	// ToolServer, if set, is the command of an MCP server that has the host's tools.
	ToolServer []string
	// Permit, if set, is asked before each tool call. Otherwise all are allowed, within the confinement.
	Permit func(context.Context, control.ToolCall) control.Permission
}

// ToolServerName is how an agent knows the server of Call.ToolServer.
const ToolServerName = "host"

// Launch is how to start a headless call. It has Stdin or Talk.
type Launch struct {
	Args  []string
	Stdin []byte
	// Talk holds the conversation, and returns when that is over or From has ended. The end of ctx asks it to stop.
	Talk func(context.Context, Link)
}

// Link is a running CLI's standard input and output, and where its events go.
type Link struct {
	To   io.Writer
	From io.Reader
	// Abort makes reading From fail with that error.
	Abort  func(error)
	Report func(Event)
}

// Image is a picture for the model, which the CLI can also read at Path.
type Image struct {
	Path, MediaType string
	Content         []byte
}

// Kind says what an Event reports.
type Kind int

// The kinds of event, with what their Text holds.
const (
	Began      Kind = iota + 1 // the conversation's ID
	Words                      // a piece of what the model says
	Said                       // a whole message, after its Words
	ToolBegan                  // what the tool is about to do; ID names the tool call
	ToolEnded                  // nothing; ID is that of ToolBegan
	Denied                     // the tool that was not allowed to run; ID may name the tool call
	Warning                    // something that does not end the call
	Failed                     // why the call failed
	Introduced                 // its version; only an ACP agent says so
	Finished                   // the answer, unless it is what was Said last; the call ran to its end, and used Tokens
)

// Event is one thing that a CLI reported.
type Event struct {
	Kind     Kind
	Text, ID string
	Tokens   Tokens
}

// Tokens counts what a model read and wrote. Input includes what it read from a cache.
type Tokens struct{ Input, Output int64 }

// hasOption reports whether the user's arguments give one of these options.
func (c Call) hasOption(names ...string) bool {
	return slices.ContainsFunc(c.Args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(names, name)
	})
}

const maxConversationID = 200

// began passes on only an ID that is safe to give back as an argument.
func began(id string) []Event {
	const allowed = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
	if id == "" || len(id) > maxConversationID || id[0] == '-' || strings.Trim(id, allowed) != "" {
		return nil
	}
	return []Event{{Kind: Began, Text: id}}
}
