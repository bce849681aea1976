package display

import "stagefs/control"

// Name returns a change's path, after its old one if it is a rename.
func Name(change control.Change) string {
	name := change.Path.Display()
	if change.Directory {
		name += "/"
	}
	if change.OldPath != "" {
		name = change.OldPath.Display() + " -> " + name
	}
	return name
}

// Warnings says what the owner should know before committing a change.
func Warnings(change control.Change) []string {
	var warnings []string
	if change.Conflict {
		warnings = append(warnings, "conflict: "+change.ConflictReason)
	}
	if change.EditedMeanwhile {
		warnings = append(warnings, "edited in the real tree after the session read it")
	}
	if change.HidesNewer {
		warnings = append(warnings, "hides a newer real file")
	}
	return warnings
}

// StyleOf returns the colour of a change.
func StyleOf(change control.Change) Style {
	switch {
	case change.Conflict:
		return Red.With(Bold)
	case change.Kind == control.Added:
		return Green
	case change.Kind == control.Deleted:
		return Red
	case change.Kind == control.Renamed:
		return Cyan
	default:
		return Yellow
	}
}
