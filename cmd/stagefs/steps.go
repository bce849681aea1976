package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) stepsCommand() *cobra.Command {
	var params control.StepsParams
	command := &cobra.Command{
		Use:   "steps [PATH...]",
		Short: "List the commands that wrote in the session, newest first",
		Example: `  stagefs steps
  stagefs steps src/api.ts`,
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			if params.Paths, err = t.paths(args); err != nil {
				return err
			}
			list, err := t.Steps(command.Context(), params)
			if err != nil {
				return err
			}
			return reportPaged(a, t, &listing{colour: colourAuto}, list, func(p *page) {
				switch {
				case len(list.Steps) > 0:
					describeSteps(p, list.Steps, isTerminal(a.stdout))
				case len(args) > 0:
					p.linef("No step of session %s changed that.", list.Session)
				default:
					p.linef("Session %s has no steps.", list.Session)
				}
			})
		},
	}
	command.Flags().IntVarP(&params.Limit, "limit", "n", 0, "list only the newest `COUNT`")
	return command
}

// padded fills text up to a width on the screen.
func padded(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// describeSteps lists each step under its prompt. For a terminal it cuts long commands short.
func describeSteps(p *page, steps []control.Step, forTerminal bool) {
	labels, ages := make([]string, len(steps)), make([]string, len(steps))
	labelWidth, ageWidth := 0, 0
	for i, step := range steps {
		if labels[i], ages[i] = display.OneLine(step.Command), display.Ago(step.Time); forTerminal {
			labels[i] = ansi.Truncate(labels[i], widestColumn, "…")
		}
		labelWidth, ageWidth = max(labelWidth, min(widestColumn, ansi.StringWidth(labels[i]))), max(ageWidth, len(ages[i]))
	}
	for i, step := range steps {
		if i > 0 && step.PromptID != steps[i-1].PromptID {
			p.linef("")
		}
		if step.PromptID != "" && (i == 0 || step.PromptID != steps[i-1].PromptID) {
			p.styledLine(display.Bold, step.PromptID+": "+ansi.Truncate(display.OneLine(step.Prompt), 2*widestColumn, "…"))
		}
		p.linef("%-*s  %-*s  %s  %s", len(steps[0].ID), step.ID, ageWidth, ages[i], padded(labels[i], labelWidth), display.StepEffect(step))
	}
}

func (a *app) showCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show STEP [PATH...]",
		Short: "Show the patch of a step, or of a whole prompt",
		Example: `  stagefs show @14
  stagefs show --stat p2`,
		Args: cobra.MinimumNArgs(1),
	}
	look := addListingFlags(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		t, err := a.connect(command.Context())
		if err != nil {
			return err
		}
		params := control.ShowParams{Session: t.session, Step: args[0], Stat: look.stat || look.nameOnly}
		if params.Paths, err = t.paths(args[1:]); err != nil {
			return err
		}
		if a.json {
			shown, err := t.Show(command.Context(), params)
			if err != nil {
				return err
			}
			return look.finish(a.printJSON(shown), len(shown.Files) > 0)
		}
		return a.reportDiff(command.Context(), t, look, func(ctx context.Context, stream bool) (control.Diff, error) {
			if !params.Stat {
				sendHeading(ctx, t, params.Step)
			}
			params.Stream = stream
			shown, err := t.Show(ctx, params)
			a.warnOfNotKept(shown.Diff)
			return shown.Diff, err
		})
	}
	return command
}

// sendHeading starts the patch that is being printed. Any error comes again with the patch itself.
func sendHeading(ctx context.Context, t *target, id string) {
	list, _ := t.Steps(ctx, control.StepsParams{Session: t.session})
	if at := slices.IndexFunc(list.Steps, func(step control.Step) bool { return step.ID == id || step.PromptID == id }); at >= 0 && id != "" {
		t.patch.Load().take(control.PatchPart{Data: stepHeading(list.Steps[at], list.Steps[at].ID != id), Encoding: control.UTF8})
	}
}

// stepHeading is in comments, which git apply passes over.
func stepHeading(step control.Step, wholePrompt bool) (heading string) {
	if step.PromptID != "" {
		heading = fmt.Sprintf("# %s: %s\n", step.PromptID, display.OneLine(step.Prompt))
	}
	if wholePrompt {
		return heading
	}
	heading += fmt.Sprintf("# %s  %s  %s\n", step.ID, step.Time.Local().Format(time.DateTime), display.OneLine(step.Command))
	if step.Git {
		heading += "# It changed git's state, which a patch does not show.\n"
	}
	if step.IgnoredFiles > 0 {
		heading += fmt.Sprintf("# It wrote %s, which steps do not keep.\n", count(step.IgnoredFiles, "ignored file"))
	}
	return heading
}

func (a *app) warnOfNotKept(diff control.Diff) {
	for _, path := range diff.NotKept {
		a.warnf("%s is left out: its content at that time was not kept", path.Display())
	}
}

func (a *app) blameCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "blame PATH",
		Short:   "Show each line of a file with the step that wrote it",
		Example: "  stagefs blame src/api.ts",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			paths, err := t.paths(args)
			if err != nil {
				return err
			}
			blame, err := t.Blame(command.Context(), control.BlameParams{Session: t.session, Path: paths[0]})
			if err != nil {
				return err
			}
			return reportPaged(a, t, &listing{colour: colourAuto}, blame, func(p *page) { describeBlame(p, blame) })
		},
	}
}

// describeBlame has git blame's columns, with the command in place of the author.
func describeBlame(p *page, blame control.Blame) {
	const widestLabel, gitTime, noStep = 24, "2006-01-02 15:04:05 -0700", "no step"
	labels, times := map[string]string{"": noStep}, map[string]string{}
	idWidth, labelWidth := 1, len(noStep)
	for _, step := range blame.Steps {
		labels[step.ID], times[step.ID] = ansi.Truncate(display.OneLine(step.Command), widestLabel, "…"), step.Time.Local().Format(gitTime)
		idWidth, labelWidth = max(idWidth, len(step.ID)), max(labelWidth, ansi.StringWidth(labels[step.ID]))
	}
	for _, line := range blame.Lines {
		text := strings.TrimSuffix(string(line.Text), "\r")
		p.styledLine("", fmt.Sprintf("%-*s (%s %-*s %*d) %s", idWidth, cmp.Or(line.Step, "^"), padded(labels[line.Step], labelWidth),
			len(gitTime), times[line.Step], len(decimal(len(blame.Lines))), line.Line, text))
	}
}

// maxCompletedSteps keeps a long session from filling the screen.
const maxCompletedSteps = 200

func listSteps(ctx context.Context, t *target, _ string) (candidates []cobra.Completion, err error) {
	list, err := t.Steps(ctx, control.StepsParams{Session: t.session, Limit: maxCompletedSteps})
	for _, step := range list.Steps {
		candidates = append(candidates, cobra.CompletionWithDesc(step.ID, ansi.Truncate(display.OneLine(step.Command), widestColumn, "…")))
	}
	return candidates, err
}

// listMoments offers checkpoints, and steps once an @ has been typed.
func listMoments(ctx context.Context, t *target, typed string) ([]cobra.Completion, error) {
	if strings.HasPrefix(typed, "@") {
		return listSteps(ctx, t, typed)
	}
	return listCheckpoints(ctx, t, typed)
}
