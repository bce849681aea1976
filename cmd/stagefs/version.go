package main

import (
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is what the Go toolchain stamped from git: a tag, or a date and a commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  stagefs version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			result := struct {
				Version string `json:"version"`
			}{version()}
			return a.report(result, func(p *page) { p.linef("stagefs %s", result.Version) })
		},
	}
}
