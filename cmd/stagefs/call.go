package main

import (
	"encoding/json"

	"github.com/spf13/cobra"
)

func (a *app) callCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "call METHOD [JSON]",
		Short: "Call a method of the control API",
		Example: `  stagefs call capabilities
  stagefs call session.diff '{"paths": ["src"], "stat": true}'`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			a.json = true
			var params json.RawMessage
			if len(args) == 2 {
				params = json.RawMessage(args[1])
				var object map[string]json.RawMessage
				if json.Unmarshal(params, &object) != nil || object == nil {
					return usageError(command, "the parameters are not a JSON object")
				}
			}
			if args[0] == "" {
				return usageError(command, "the method's name is empty")
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			if t.session != t.Offers.Session {
				if err := t.UseSession(command.Context(), t.session); err != nil {
					return err
				}
			}
			result, err := t.Call(command.Context(), args[0], params)
			if err != nil {
				return err
			}
			return a.printJSON(result)
		},
	}
}
