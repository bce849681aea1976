package main

import (
	"errors"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) rewindCommand() *cobra.Command {
	var params control.RewindParams
	command := &cobra.Command{
		Use:   "rewind [STEP]",
		Short: "Put the view back to just before a step or a prompt",
		Long: `Put the view back to just before a step or a prompt.

Ignored paths and your edits to the real tree stay as they are. It works while
an agent is running, and "stagefs undo" takes it back.`,
		Example: `  stagefs rewind @14
  stagefs rewind p2
  stagefs rewind --prompt    # the last prompt`,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 && !params.Prompt {
				return errors.New("rewind needs a step, such as @14, or --prompt")
			}
			return cobra.MaximumNArgs(1)(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			if params.Session = t.session; len(args) > 0 {
				params.Step = args[0]
			}
			result, err := t.Rewind(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { describeWentBack(p, false, result) })
		},
	}
	command.Flags().BoolVar(&params.Prompt, "prompt", false, "go back before the whole prompt that STEP belongs to; with no STEP, the last one")
	return command
}

func (a *app) revertCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revert STEP",
		Short: "Take back one step, and keep the later ones",
		Long: `Take back one step by a three-way merge, and keep the later ones.

If later changes build on it, nothing changes and the exit status is 3. Ignored
paths and your edits to the real tree stay as they are. It works while an agent
is running, and "stagefs undo" takes it back.`,
		Example: "  stagefs revert @14",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			result, err := t.Revert(command.Context(), control.RevertParams{Session: t.session, Step: args[0]})
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { describeWentBack(p, true, result) })
		},
	}
}

func describeWentBack(p *page, reverted bool, result control.RewindResult) {
	done := "Rewound to just before " + result.Step
	if reverted {
		done = "Reverted " + result.Step
	}
	switch paths := count(len(result.Paths), "path"); {
	case len(result.Paths) == 0 && !result.Git:
		p.linef("%s; no file had to change.", done)
	case len(result.Paths) == 0:
		p.linef("%s, which changed git's state; `stagefs undo` takes that back.", done)
	case result.Git:
		p.linef("%s, which changed %s and git's state; `stagefs undo` takes that back.", done, paths)
	default:
		p.linef("%s, which changed %s; `stagefs undo` takes that back.", done, paths)
	}
	p.section("Merged with later edits:", result.MergedPaths)
	describeLeftAlone(p, result.KeptPaths, result.Notes)
}

func describeLeftAlone(p *page, kept []control.PathReason, notes []string) {
	if len(kept) > 0 {
		p.linef("Left as they are:")
		p.reasons(kept)
	}
	p.notes(notes)
}
