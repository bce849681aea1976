package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// mostTypos is how many letters a word may be off and still get a suggestion.
const mostTypos = 2

// otherNames are what git, and tools like this one, call a command.
var otherNames = map[string][]string{
	"run": {"exec"}, "commit": {"apply", "accept", "merge"}, "discard": {"reset", "clean", "reject", "revert"},
	"checkpoint": {"snapshot", "save"}, "log": {"history"}, "session": {"ls", "list", "branch"},
	"list": {"ls"}, "new": {"add", "create"}, "rm": {"remove", "delete"}, "fork": {"copy", "clone"},
}

// addSuggestions extends to every mistyped word what cobra does only for the first.
func addSuggestions(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			group(command)
		case "help":
			command.Args = func(_ *cobra.Command, topic []string) error {
				found, rest, _ := root.Find(topic)
				if !found.HasSubCommands() {
					return nil
				}
				return noUnknownCommand(found, rest)
			}
		}
	}
	addOtherNames(root)
	root.SetFlagErrorFunc(suggestFlag)
}

func addOtherNames(command *cobra.Command) {
	command.SuggestFor, command.SuggestionsMinimumDistance = otherNames[command.Name()], mostTypos
	for _, child := range command.Commands() {
		addOtherNames(child)
	}
}

func noUnknownCommand(parent *cobra.Command, args []string) error {
	if err := cobra.NoArgs(parent, args); err != nil {
		return withSuggestions(err, parent.SuggestionsFor(args[0]))
	}
	return nil
}

func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	typed := unknown.GetSpecifiedName()
	var near []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && (strings.HasPrefix(flag.Name, typed) || levenshtein.ComputeDistance(typed, flag.Name) <= mostTypos) {
			near = append(near, "--"+flag.Name)
		}
	})
	return withSuggestions(err, near)
}

// withSuggestions lays them out as cobra does its own.
func withSuggestions(err error, suggestions []string) error {
	if len(suggestions) == 0 {
		return err
	}
	return fmt.Errorf("%w\n\nDid you mean this?\n\t%s", err, strings.Join(suggestions, "\n\t"))
}
