package main

import (
	"cmp"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// The Makefile sets these at link time.
var version, commit string

// release identifies this binary.
type release struct {
	Version string `json:"version"`
	Commit  string `json:"commit"`
}

// thisRelease falls back on what a plain `go build` stamps.
func thisRelease() release {
	r := release{Version: cmp.Or(version, "devel"), Commit: commit}
	if build, ok := debug.ReadBuildInfo(); ok && r.Commit == "" {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				r.Commit = setting.Value
			}
		}
	}
	return r
}

func (r release) String() string {
	if r.Commit == "" {
		return r.Version
	}
	return r.Version + "+" + r.Commit
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version and its commit",
		Example: "  stagefs version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			r := thisRelease()
			return a.report(r, func(p *page) { p.linef("stagefs %s", r) })
		},
	}
}
