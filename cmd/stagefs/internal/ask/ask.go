// Package ask goes through changes hunk by hunk on a plain terminal, with the keys of `git add -p`.
package ask

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// Dialogue is one round of questions.
type Dialogue struct {
	Client  *control.Client
	Session string
	// Verb is "commit" or "discard".
	Verb   string
	In     *bufio.Reader
	Out    io.Writer
	Colour bool
	// Uncommitted is as in control.StatusParams.
	Uncommitted bool
	// Edit, if set, opens a file in the user's editor, and offers the key e.
	Edit func(file string) error
}

// Choose asks about the changes, and again about those that were picked and have changed since.
func (d *Dialogue) Choose(ctx context.Context, changes []control.Change) ([]control.Choice, error) {
	var choices []control.Choice
	for len(changes) > 0 {
		picked, err := d.askAll(ctx, changes)
		if choices = append(choices, picked...); err != nil || len(choices) == 0 {
			return nil, err
		}
		status, err := d.Client.Status(ctx, control.StatusParams{Session: d.Session, Uncommitted: d.Uncommitted})
		if err != nil {
			return nil, err
		}
		if status.Home != nil {
			status.Changes = append(status.Changes, status.Home.Changes...)
		}
		current := map[control.Path]control.Change{}
		for _, change := range status.Changes {
			current[change.Path] = change
		}
		changes = nil
		choices = slices.DeleteFunc(choices, func(choice control.Choice) bool {
			change, pending := current[choice.Path]
			if pending && change.Version != choice.Version {
				d.say(display.Yellow, "%s has changed since you answered for it.", choice.Path.Display())
				changes = append(changes, change)
			}
			return change.Version != choice.Version
		})
	}
	return choices, nil
}

func (d *Dialogue) askAll(ctx context.Context, changes []control.Change) (choices []control.Choice, err error) {
	for _, change := range changes {
		shown, err := d.Client.Hunks(ctx, control.HunksParams{Session: d.Session, Paths: []control.Path{change.Path}, Uncommitted: d.Uncommitted})
		if err != nil {
			return nil, err
		}
		if len(shown.Files) == 0 {
			continue
		}
		file := newFileQuestions(d, change, &shown.Files[0])
		quit := file.ask()
		if choice, picked := file.choice(); picked {
			choices = append(choices, choice)
		}
		if quit {
			break
		}
	}
	return choices, nil
}

func (d *Dialogue) say(style display.Style, format string, args ...any) {
	fmt.Fprintln(d.Out, style.If(d.Colour).Apply(display.Harmless(fmt.Sprintf(format, args...))))
}

// read returns an answer; false at the end of the input.
func (d *Dialogue) read(prompt string) (string, bool) {
	fmt.Fprint(d.Out, display.Prompt.If(d.Colour).Apply(prompt+"?")+" ")
	line, err := d.In.ReadString('\n')
	if err != nil {
		fmt.Fprintln(d.Out)
	}
	return strings.TrimSpace(line), line != ""
}
