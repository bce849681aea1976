package main

import (
	"slices"

	"github.com/spf13/cobra"
)

// helpGroups are the sections of --help. A command that none names goes in the last.
var helpGroups = []struct {
	title    string
	commands []string
}{
	{"Everyday:", []string{"start", "dashboard", "status", "diff", "review", "commit", "discard", "undo"}},
	{"Work in a session:", []string{"run", "shell", "open", "agent", "acp", "comment", "comments", "sync", "net"}},
	{"See what happened, and go back:", []string{"steps", "show", "blame", "revert", "rewind", "log", "checkpoint", "restore"}},
	{"Manage sessions:", []string{"session", "compare", "mount", "unmount"}},
	{"Connect other programs:", []string{"mcp", "serve", "call", "events"}},
	{"Set up and maintain:", []string{"doctor", "daemon", "gc", "fsck", "version"}},
}

// addInGroups adds the commands in the order of helpGroups.
func addInGroups(root *cobra.Command, commands []*cobra.Command) {
	for _, group := range helpGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, name := range group.commands {
			if at := slices.IndexFunc(commands, func(command *cobra.Command) bool { return command.Name() == name }); at >= 0 {
				commands[at].GroupID = group.title
				root.AddCommand(commands[at])
				commands = slices.Delete(commands, at, at+1)
			}
		}
	}
	last := helpGroups[len(helpGroups)-1].title
	for _, command := range commands {
		command.GroupID = last
	}
	root.AddCommand(commands...)
	root.SetHelpCommandGroupID(last)
	root.SetCompletionCommandGroupID(last)
}

func init() { cobra.EnableCommandSorting = false }
