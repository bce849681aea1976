package main

import (
	"os"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) unmountCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "unmount",
		Short:   "Unmount the session's view; its changes stay staged",
		Example: "  stagefs -s review unmount",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			leaveView()
			result, err := t.Unmount(command.Context(), control.SessionParams{Session: t.session})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) {
				if result.Path == "" {
					p.linef("Session %s is not mounted.", result.Session)
				} else {
					p.linef("Unmounted %s.", result.Path.Display())
				}
			})
		},
	}
}

// leaveView keeps this process from being what makes a mount busy.
func leaveView() { _ = os.Chdir("/") }
