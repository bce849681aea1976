package display

import (
	"fmt"
	"strings"
	"time"

	"stagefs/control"
)

// Age gives the age of something to the minute, so that a screen which shows it can rest.
func Age(at time.Time) string {
	if time.Since(at) < time.Minute {
		return "just now"
	}
	return Ago(at)
}

// Some keeps a list to one line. names has the first of total.
func Some(names []string, total int) string {
	const most = 8
	shown := names[:min(len(names), most)]
	if len(shown) == total {
		return strings.Join(shown, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), total-len(shown))
}

func each[T any](items []T, word func(T) string) (words []string) {
	for _, item := range items {
		words = append(words, word(item))
	}
	return words
}

// LineCounts gives "+12 -3", or nothing.
func LineCounts(facts control.SessionFacts) string {
	if facts.LinesAdded+facts.LinesRemoved == 0 {
		return ""
	}
	return fmt.Sprintf("+%d -%d", facts.LinesAdded, facts.LinesRemoved)
}

// Fact is one labelled line about a session. Its text is harmless.
type Fact struct {
	Label, Text string
	// Style is Red for what stops a commit, and Yellow for what is worth a look.
	Style Style
}

// Facts words what a table of sessions has no room for, the most urgent first. from is empty for a live session.
func Facts(facts control.SessionFacts, from string) (lines []Fact) {
	add := func(label, text string, style Style) {
		if text != "" {
			lines = append(lines, Fact{label, Harmless(text), style})
		}
	}
	add("problem", OneLine(facts.Problem), Red)
	if facts.Conflicts > 0 {
		with := "the real tree"
		if from != "" {
			with = control.Path(from).Display()
		}
		add("conflicts", "with "+with+" in "+Some(each(facts.ConflictPaths, control.Path.Display), facts.Conflicts), Red)
	}
	add("refused", Some(each(facts.Refusals, func(refusal control.Refusal) string {
		return fmt.Sprintf("%s (%s)", OneLine(refusal.Allow), Count(refusal.Count, "time"))
	}), len(facts.Refusals)), Yellow)
	add("overlaps", overlaps(facts.Overlaps), Yellow)
	add("running", Some(each(facts.Running, func(running control.RunningCommand) string {
		return fmt.Sprintf("%s (started %s)", OneLine(running.Command), Age(running.Since))
	}), len(facts.Running)), "")
	add("ports", Some(each(facts.Ports, func(port control.PublishedPort) string {
		return fmt.Sprintf("%d at http://%s", port.Inside, port.Address)
	}), len(facts.Ports)), "")
	if step := facts.LatestStep; step != nil {
		add("last step", fmt.Sprintf("%s, %s: %s", step.ID, Age(step.Time), OneLine(step.Command)), "")
	}
	return lines
}

// overlaps names together the sessions that share the same paths: "with a, b in go.mod; with c in x.go".
func overlaps(all []control.Overlap) string {
	var order []string
	sessionsOf := map[string][]string{}
	for _, overlap := range all {
		paths := Some(each(overlap.Paths, control.Path.Display), overlap.Count)
		if sessionsOf[paths] == nil {
			order = append(order, paths)
		}
		sessionsOf[paths] = append(sessionsOf[paths], overlap.Session)
	}
	return strings.Join(each(order, func(paths string) string {
		return "with " + Some(sessionsOf[paths], len(sessionsOf[paths])) + " in " + paths
	}), "; ")
}
