package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) eventsCommand() *cobra.Command {
	var params control.SubscribeParams
	command := &cobra.Command{
		Use:   "events",
		Short: "Print what happens in the session, as JSON lines",
		Example: `  stagefs events
  stagefs events --type fs.changed | jq -r '.paths[]'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			stream, err := t.Subscribe(command.Context(), params)
			if err != nil {
				return err
			}
			defer stream.Close()
			a.warnf("following session %s", stream.Session)
			for {
				event, err := stream.Next()
				if errors.Is(err, control.ErrDisconnected) {
					return control.NewError(control.Failed, "the daemon has stopped, and with it the events", "Run `stagefs events` again.")
				} else if err != nil {
					return err
				}
				if _, err := fmt.Fprintln(a.stdout, harmlessJSON(event.JSON)); err != nil {
					return err
				}
			}
		},
	}
	command.Flags().StringSliceVar(&params.Types, "type", nil, "print only events of this `TYPE` (repeatable)")
	return command
}
