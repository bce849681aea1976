package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) netCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:     "net",
		Short:   "See and widen the network of a live run",
		Example: "  stagefs net status\n  stagefs net allow example.com",
	}, a.netAllowCommand(), a.netStatusCommand())
}

func (a *app) netAllowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "allow HOST[:PORT]...",
		Short:   "Let the session's live runs reach more hosts, as --net would",
		Example: `  stagefs -s retry net allow example.com @pypi`,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, hosts []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			widened, err := t.AllowHosts(command.Context(), control.AllowHostsParams{Session: t.session, Hosts: hosts})
			if err != nil {
				return err
			}
			return a.report(widened, func(p *page) {
				p.linef("Allowed %s for %s in session %s.", listSome(hosts), count(len(widened.Networks), "live run"), widened.Session)
			})
		},
	}
}

func (a *app) netStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		Short:   "List the hosts, ports and refusals of the session's live runs",
		Example: `  stagefs net status`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			live, err := t.Networks(command.Context(), control.SessionParams{Session: t.session})
			if err != nil {
				return err
			}
			return a.report(live, func(p *page) { describeNetworks(p, live) })
		},
	}
}

func describeNetworks(p *page, live control.Networks) {
	if len(live.Networks) == 0 {
		p.linef("Session %s has no live run with a limited network.", live.Session)
	}
	for _, network := range live.Networks {
		p.linef("%s", control.Path(network.Label).Display())
		p.linef("  hosts: %s", cmp.Or(strings.Join(network.Hosts, ", "), "none"))
		for _, port := range network.Ports {
			p.linef("  %v", port)
		}
		for _, note := range network.Notes {
			p.linef("  %s", note)
		}
	}
}
