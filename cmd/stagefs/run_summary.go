package main

import (
	"context"
	"strings"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// summarizeRun says in one line what the session holds now, and what to type next.
func (a *app) summarizeRun(ctx context.Context, target *target, session string) error {
	summary, err := target.Summary(ctx, control.SessionParams{Session: session})
	if err == nil {
		err = a.showNotices(ctx, target)
	}
	if err != nil {
		return err
	}
	var stale []string
	for _, path := range summary.HidesNewer {
		stale = append(stale, path.Display())
	}
	if len(stale) > 0 {
		a.warnf("staged, ignored leftovers hide newer real files: %s; `stagefs discard --ignored` drops them", listSome(stale))
	}
	var staged []string
	if summary.Changes > 0 {
		staged = append(staged, count(summary.Changes, "change"))
	}
	if summary.Ignored > 0 {
		staged = append(staged, count(summary.Ignored, "ignored path"))
	}
	if summary.GitPending {
		staged = append(staged, "git state")
	}
	if summary.HomeChanges > 0 {
		staged = append(staged, count(summary.HomeChanges, "change")+" to the home")
	}
	switch {
	case summary.Mode == control.Immediate:
		a.warnf("session %s is in immediate mode: writes went to the real tree", session)
	case len(staged) == 0:
		a.warnf("nothing is staged in session %s", session)
	case summary.Changes == 0:
		a.warnf("%s staged in session %s; next: %s", strings.Join(staged, " and "), session, a.reader().Command("stagefs status"))
	default:
		a.warnf("%s staged in session %s; next: %s, then commit or discard",
			strings.Join(staged, " and "), session, a.reader().Command("stagefs diff"))
	}
	return nil
}

func listSome(names []string) string { return display.Some(names, len(names)) }
