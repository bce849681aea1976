package main

import (
	"context"
	"os"

	"stagefs/control"
)

// applySettings completes the flags of run and shell that are not part of the policy.
func (a *app) applySettings(ctx context.Context, target *target, options *runOptions) error {
	if target.Offers.Restricted {
		return nil // the enclosing run has applied them, and what it took away stays away
	}
	settings, err := target.RunSettings(ctx, control.RunSettingsParams{Env: environment()})
	if err != nil {
		return err
	}
	fill := func(flag string, option *bool, setting bool) {
		if !options.given(flag) {
			*option = setting
		}
	}
	// -s says which session to use, and so does the view around the current directory.
	sessionChosen := a.session != "" || target.place.RunSocket != "" || target.place.Top != target.place.Root
	fill("new", &options.fresh, settings.New && !sessionChosen && options.prepare == nil)
	if options.fresh && options.from == "" {
		options.from = settings.From
	}
	fill("keep", &options.keep, settings.Keep)
	return nil
}

// environment is this process's, for a method that runs the user's programs or reads their settings.
func environment() []control.Path { return wirePaths(os.Environ()) }
