package display

import (
	"fmt"
	"strings"
	"time"

	"stagefs/control"
)

// OneLine makes a command or a prompt harmless, and fit for a row of a table.
func OneLine(text string) string { return Harmless(strings.Join(strings.Fields(text), " ")) }

// Ago gives the age of a step, such as "2 min ago".
func Ago(at time.Time) string {
	const day = 24 * time.Hour
	switch age := time.Since(at); {
	case age < time.Minute:
		return fmt.Sprintf("%d s ago", max(0, age/time.Second))
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < day:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return Count(int(age/day), "day") + " ago"
	}
}

// StepEffect sums up what a step changed.
func StepEffect(step control.Step) string {
	var parts []string
	if len(step.Paths) == 1 {
		parts = append(parts, step.Paths[0].Display())
	} else if len(step.Paths) > 1 {
		parts = append(parts, Count(len(step.Paths), "file"))
	}
	if step.Git {
		parts = append(parts, "git's state")
	}
	if step.IgnoredFiles > 0 {
		parts = append(parts, fmt.Sprintf("%d ignored", step.IgnoredFiles))
	}
	if step.Open {
		parts = append(parts, "so far")
	}
	return strings.Join(parts, ", ")
}
