// Package adapter holds all that stagefs knows about each agent CLI: how to start it, and how to
// read what it prints. It starts nothing itself.
//
// To add a CLI, write a file like codex.go and list its value in All.
//
// Trap: what a CLI prints is partly the model's words and its tools' output. Parse must take any
// bytes, and a line that it does not understand is no event.
package adapter

import (
	"fmt"
	"slices"
	"strings"
)

// Adapter describes one CLI.
type Adapter struct {
	// Name is that of its program and of its confinement profile.
	Name, Title string
	// Install and Login are remedies.
	Install, Login string
	// LoginArgs make it exit 0 if it is logged in.
	LoginArgs []string
	// Litter are empty directories that it leaves in the project when it is stopped.
	Litter []string
	// RunningTotals says that it counts tokens from the start of the conversation, not of the call.
	RunningTotals bool

	// Start returns the arguments and the standard input of a headless call.
	Start func(Call) (args []string, stdin []byte)
	// Parse reads one line of its standard output.
	Parse func(line []byte) []Event
	// ParseStderr is nil if its standard error holds no events.
	ParseStderr func(line []byte) []Event
}

// All returns the CLIs that stagefs can drive.
func All() []Adapter { return []Adapter{claude(), codex()} }

// Named finds an adapter.
func Named(name string) (Adapter, error) {
	var names []string
	for _, a := range All() {
		if a.Name == name {
			return a, nil
		}
		names = append(names, a.Name)
	}
	return Adapter{}, fmt.Errorf("there is no agent %.80q; stagefs drives %s", name, strings.Join(names, " and "))
}

// Call is one start of a CLI.
type Call struct {
	Prompt, Model string
	// Conversation, if set, is continued.
	Conversation string
	Images       []Image
	// Args are the user's own.
	Args []string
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
	Began     Kind = iota + 1 // the conversation's ID
	Words                     // a piece of what the model says
	Said                      // a whole message, after its Words
	ToolBegan                 // what the tool is about to do; ID names the tool call
	ToolEnded                 // nothing; ID is that of ToolBegan
	Denied                    // the tool that was not allowed to run
	Warning                   // something that does not end the call
	Failed                    // why the call failed
	Finished                  // nothing; the call ran to its end, and used Tokens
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

// began passes on only an ID that is safe to give back as an argument.
func began(id string) []Event {
	const allowed = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
	if id == "" || len(id) > 200 || id[0] == '-' || strings.Trim(id, allowed) != "" {
		return nil
	}
	return []Event{{Kind: Began, Text: id}}
}
