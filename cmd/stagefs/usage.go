package main

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stagefs/control"
)

// usageError is a command line that makes no sense. It exits 2.
func usageError(command *cobra.Command, message string) error {
	return control.NewError(control.Invalid, message, fmt.Sprintf("Run `%s --help` for usage.", command.CommandPath()))
}

// refuseEmptyFlags stops an unset shell variable from turning `--expect "$digest"` into no check, or
// `-s "$name"` into the default session.
func refuseEmptyFlags(command *cobra.Command) error {
	var err error
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = fmt.Errorf("--%s needs a value that is not empty", flag.Name)
		}
	})
	return err
}

// group makes a command that only holds others. Left to itself, cobra answers a mistyped one with
// help and success.
func group(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.Args = noUnknownCommand
	parent.RunE = func(command *cobra.Command, _ []string) error {
		return usageError(command, command.Name()+" needs a subcommand")
	}
	parent.AddCommand(children...)
	return parent
}
