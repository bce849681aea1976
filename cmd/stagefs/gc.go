package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) gcCommand() *cobra.Command {
	var (
		params    control.GCParams
		olderThan age
		keep      uint16
	)
	command := &cobra.Command{
		Use:   "gc",
		Short: "Drop old history, and free the content that nothing refers to",
		Long: `Drop old history in every session, and free the content that nothing refers to.
The daemon does this by itself, as the [history] settings say. --older-than and
--keep drop more, what undo needs included. Pending changes are never dropped.`,
		Example: `  stagefs gc --older-than 30d
  stagefs gc --keep 0 --named`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			params.OlderThanMS = time.Duration(olderThan).Milliseconds()
			if command.Flags().Changed("keep") {
				params.Keep = new(int(keep))
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			freed, err := t.GC(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(freed, func(p *page) {
				p.linef("Dropped %s and %s, and freed %s.",
					count(freed.HistoryEntries, "history entry"), count(freed.Bodies, "body"), size(freed.Bytes))
			})
		},
	}
	flags := command.Flags()
	flags.Var(&olderThan, "older-than", "drop history that is older than `AGE`, such as 12h or 30d")
	flags.Uint16Var(&keep, "keep", 0, "drop all but the newest `N` entries of each session")
	flags.BoolVar(&params.Named, "named", false, "drop named checkpoints too")
	return command
}

// age is a flag that holds a positive duration, which may also be in days.
type age time.Duration

func (a *age) Type() string { return "age" }

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

func (a *age) Set(text string) error {
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		text = decimal(days*24) + "h"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < time.Millisecond {
		return errors.New("give a positive age with a unit, such as 90m, 12h or 30d")
	}
	*a = age(duration)
	return nil
}
