package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"stagefs/control"
)

// turnOptions are the flags that agent and agent resume share.
type turnOptions struct {
	params                control.AgentParams
	fresh, answer, commit bool
	policy                policyFlags
	program               string
	selections            selectionFlags
	only, attach, skills  []string
	timeout, checkTimeout time.Duration
}

func (o *turnOptions) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&o.params.Model, "model", "", "use this `MODEL`")
	flags.StringVar(&o.program, "command", "", "the agent's `PROGRAM`")
	flags.BoolVar(&o.answer, "answer", false, "keep no change")
	flags.StringArrayVar(&o.only, "only", nil, "take the turn back if it changes anything but `PATH` (repeatable)")
	flags.StringVar(&o.params.Check, "check", "", "exit 4 and commit nothing unless the shell command `CMD` passes")
	flags.BoolVar(&o.commit, "commit", false, "commit the session if the gates pass")
	o.selections.add(flags)
	flags.StringArrayVar(&o.attach, "attach", nil, "give the agent this `FILE` or image as data (repeatable)")
	flags.StringArrayVar(&o.skills, "skill", nil, "give the agent the instructions in `FILE` (repeatable)")
	o.policy.add(command, true)
	flags.DurationVar(&o.timeout, "timeout", 0, "end the agent after this `TIME` (default 30m)")
	flags.DurationVar(&o.checkTimeout, "check-timeout", 0, "end the check after this `TIME` (default 10m)")
}

// prepareTurn connects, and turns the flags into parameters.
func (a *app) prepareTurn(command *cobra.Command, o *turnOptions) (t *target, params control.AgentParams, err error) {
	params = o.params
	if err := o.validate(command); err != nil {
		return nil, params, usageError(command, err.Error())
	}
	if params.Prompt, err = promptText(params.Prompt, os.Stdin); err != nil {
		return nil, params, err
	}
	if t, err = a.connect(command.Context()); err != nil {
		return nil, params, err
	}
	ifGiven := func(flag string, value bool) *bool {
		if command.Flags().Changed(flag) {
			return &value
		}
		return nil
	}
	params.Session, params.Env, params.Command = t.session, environment(), t.program(o.program)
	params.Answer, params.Commit = ifGiven("answer", o.answer), ifGiven("commit", o.commit)
	params.TimeoutMS, params.CheckTimeoutMS = o.timeout.Milliseconds(), o.checkTimeout.Milliseconds()
	asked, err := o.policy.params(t)
	if err != nil {
		return nil, params, err
	}
	params.Allow, params.Hide, params.NoNetwork, params.PassEnv, params.Reach = asked.Allow, asked.Hide, asked.NoNetwork, asked.PassEnv, asked.Reach
	if params.Only, err = t.paths(o.only); err != nil {
		return nil, params, err
	}
	if params.Selections, err = o.selections.resolve(t); err != nil {
		return nil, params, err
	}
	return t, params, t.readTurnFiles(o, &params)
}

func (o *turnOptions) validate(command *cobra.Command) error {
	for flag, limit := range map[string]time.Duration{"timeout": o.timeout, "check-timeout": o.checkTimeout} {
		if command.Flags().Changed(flag) && limit < time.Millisecond {
			return fmt.Errorf("--%s needs a positive time, such as 10m", flag)
		}
	}
	for flag, values := range map[string][]string{"only": o.only, "attach": o.attach, "skill": o.skills} {
		if slices.Contains(values, "") {
			return fmt.Errorf("--%s needs a value that is not empty", flag)
		}
	}
	// JSON would replace the bad bytes.
	for _, word := range slices.Concat(o.params.Args, []string{o.params.Check}) {
		if !utf8.ValidString(word) {
			return fmt.Errorf("%q is not UTF-8", word)
		}
	}
	return nil
}

// promptText returns the argument, or for "-" standard input.
func promptText(argument string, stdin io.Reader) (string, error) {
	if argument == "-" {
		text, err := io.ReadAll(io.LimitReader(stdin, control.MaxPromptBytes+1))
		if err != nil {
			return "", err
		}
		if len(text) > control.MaxPromptBytes {
			return "", control.NewError(control.TooLarge, "the prompt is longer than the limit of 1 MiB", "Attach long material as a file.")
		}
		argument = strings.TrimPrefix(string(text), "\uFEFF")
	}
	if !utf8.ValidString(argument) {
		return "", control.NewError(control.Invalid, "the prompt is not UTF-8 text", "")
	}
	return argument, nil
}

// program makes a path absolute, since the agent starts at the top of the project. A bare name stays.
func (t *target) program(name string) control.Path {
	if strings.Contains(name, "/") {
		name = t.atProjectPath(t.place.Absolute(name))
	}
	return control.Path(name)
}

func (t *target) readTurnFiles(o *turnOptions, params *control.AgentParams) error {
	room := control.MaxAttachmentBytes
	for _, name := range o.attach {
		content, err := readWithin(t.place.Absolute(name), &room, "the attachments are larger than the limit of 10 MiB in all")
		if err != nil {
			return err
		}
		params.Attachments = append(params.Attachments, control.Attachment{Name: filepath.Base(name), Content: content})
	}
	room = control.MaxSkillBytes
	for _, name := range o.skills {
		content, err := readWithin(t.place.Absolute(name), &room, "the skills are larger than the limit of 200 KB in all")
		if err != nil {
			return err
		}
		if !utf8.Valid(content) {
			return control.NewError(control.Invalid, fmt.Sprintf("the skill %s is not UTF-8 text", control.Path(name).Display()), "")
		}
		params.Skills = append(params.Skills, control.Skill{Name: name, Content: string(content)})
	}
	return nil
}

// readWithin reads a file, and takes its size from room.
func readWithin(name string, room *int, tooLarge string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(*room)+1))
	if *room -= len(content); *room < 0 {
		return nil, control.NewError(control.TooLarge, fmt.Sprintf("with %s, %s", control.Path(name).Display(), tooLarge), "")
	}
	return content, err
}
