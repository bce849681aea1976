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

// placeWithLines allows for the column that compilers add.
var placeWithLines = regexp.MustCompile(`(?s)^(.+?):(\d{1,9})(?:-(\d{1,9})|:\d+)?$`)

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
		if lines := placeWithLines.FindStringSubmatch(place); lines != nil {
			place = lines[1]
			s[i].StartLine, _ = strconv.Atoi(lines[2])
			s[i].EndLine, _ = strconv.Atoi(lines[3]) // zero if there is none
		}
		path, err := t.place.Relative(place)
		if err != nil {
			return nil, err
		}
		s[i].Path = control.Path(path)
	}
	return s, nil
}
