package main

import (
	"strings"

	"github.com/spf13/cobra"

	"stagefs/control/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and print the fix for each problem",
		Long: `Check FUSE, user namespaces, Landlock, inotify's limits, git, disk space and
dead mounts, and print the fix for each problem.

It needs no daemon and repairs nothing. It exits 1 if a check fails. After a
warning stagefs works, with less speed or protection.`,
		Example: "  stagefs doctor",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			report, err := doctor.Examine(command.Context(), a.dir)
			if err == nil {
				err = a.report(report, func(p *page) { describeChecks(p, report.Checks) })
			}
			if err == nil && !report.OK {
				return exitStatus(exitFailed)
			}
			return err
		},
	}
}

func describeChecks(p *page, checks []doctor.Check) {
	for _, check := range checks {
		p.linef("%-8s %-16s %s", check.Status, strings.ReplaceAll(check.Name, "_", " "), check.Detail)
		for line := range strings.Lines(p.reader.Complete(check.Fix)) {
			p.linef("%8s %s", "", strings.TrimSuffix(line, "\n"))
		}
	}
}
