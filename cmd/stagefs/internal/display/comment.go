package display

import (
	"fmt"
	"strconv"
	"strings"

	"stagefs/control"
)

// Lines gives "4" or "4-7".
func Lines(first, last int) string {
	if last > first {
		return fmt.Sprintf("%d-%d", first, last)
	}
	return strconv.Itoa(first)
}

// Place returns a comment's PATH:LINE.
func Place(comment control.Comment) string {
	return comment.Path.Display() + ":" + Lines(comment.Line, comment.EndLine)
}

// CommentState says how a comment's code differs from what is at its place now; "" if it does not.
func CommentState(comment control.Comment) string {
	var states []string
	if comment.Resolved {
		states = append(states, "resolved")
	}
	switch aboutRemoval := comment.OldLine > 0; {
	case aboutRemoval && comment.Outdated:
		states = append(states, "on removed lines, which are back")
	case aboutRemoval:
		states = append(states, "on removed lines")
	case comment.Outdated:
		states = append(states, "the code has changed since")
	}
	return strings.Join(states, "; ")
}
