package main

import (
	"errors"
	"regexp"
	"strconv"

	"github.com/spf13/pflag"

	"stagefs/control"
)

// selectionFlags are --select and --diagnostic, in the order given. Each has the argument of the first as its path.
type selectionFlags []control.AgentSelection

func (s *selectionFlags) add(flags *pflag.FlagSet) {
	flags.Func("select", "the request is about `FILE[:LINE[-LINE]]` (repeatable)", func(place string) error {
		return s.note(control.AgentSelection{Path: control.Path(place)})
	})
	flags.Func("diagnostic", "the `MESSAGE` that a tool reported at the selection before it, if any (repeatable)", func(message string) error {
		return s.note(control.AgentSelection{Message: message})
	})
}

func (s *selectionFlags) note(given control.AgentSelection) error {
	last := len(*s) - 1
	switch {
	case given == control.AgentSelection{}:
		return errors.New("it needs a value that is not empty")
	case given.Message != "" && last >= 0 && (*s)[last].Message == "":
		(*s)[last].Message = given.Message
	default:
		*s = append(*s, given)
	}
	return nil
}

// placeWithLines matches PATH:LINE and PATH:LINE-LINE, and the PATH:LINE:COLUMN of compilers.
var placeWithLines = regexp.MustCompile(`(?s)^(.+?):(\d{1,9})(?:-(\d{1,9})|:\d+)?$`)

// splitLines takes the line numbers off an argument. Those that it does not have are 0.
func splitLines(argument string) (path string, first, last int) {
	parts := placeWithLines.FindStringSubmatch(argument)
	if parts == nil {
		return argument, 0, 0
	}
	first, _ = strconv.Atoi(parts[2])
	last, _ = strconv.Atoi(parts[3])
	return parts[1], first, last
}

// resolve returns the selections with their lines, and with paths relative to the workspace.
func (s selectionFlags) resolve(t *target) ([]control.AgentSelection, error) {
	// One of each flag belongs together in either order.
	if len(s) == 2 && s[0].Path == "" && s[1].Message == "" {
		s = selectionFlags{{Path: s[1].Path, Message: s[0].Message}}
	}
	for i, selection := range s {
		place := string(selection.Path)
		if place == "" {
			continue
		}
		place, s[i].StartLine, s[i].EndLine = splitLines(place)
		path, err := t.place.Relative(place)
		if err != nil {
			return nil, err
		}
		s[i].Path = control.Path(path)
	}
	return s, nil
}
