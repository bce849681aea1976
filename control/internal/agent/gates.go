package agent

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"stagefs/control"
)

// gitState stands among a turn's changes for commits, refs and the index.
const gitState = ".git"

// passGates decides what becomes of the work. failure is the agent's own, if it has one.
func (r *running) passGates(ctx context.Context, failure error) error {
	strays, err := r.keepToScope(context.WithoutCancel(ctx))
	switch {
	case err != nil:
		if failure != nil {
			err = fmt.Errorf("%v; %w", failure, err)
		}
		return r.leftStaged(err)
	case len(strays) > 0:
		return r.refuseStrays(strays, failure)
	case failure != nil:
		return r.leftStaged(failure)
	case ctx.Err() != nil:
		return r.leftStaged(r.explainEnd(ctx))
	case r.check == "" && !r.commit:
		return nil
	}
	if r.check != "" {
		r.notef("checking: %s", oneLine(r.check, maxRemark))
	}
	landed, err := r.host.Commit(ctx, r.view.Session, Landing{
		DryRun: !r.commit, Message: commitMessage(r.requests),
		Check: r.check, Timeout: r.checkTimeout, Request: r.request, Defaults: r.defaults,
	})
	if err != nil {
		return r.leftStaged(err)
	}
	if r.result.Check = r.check; r.commit {
		r.result.Commit = &landed
	}
	return nil
}

// commitMessage has the start of the first request as its subject. Where that is not all, the requests follow.
func commitMessage(requests []string) string {
	const subjectRunes, bodyBytes = 72, 4000
	body := strings.TrimSpace(strings.ReplaceAll(strings.Join(requests, "\n\n"), "\x00", ""))
	firstLine, _, _ := strings.Cut(body, "\n")
	subject := strings.Join(strings.Fields(firstLine), " ")
	if runes := []rune(subject); len(runes) > subjectRunes {
		subject = string(runes[:subjectRunes-1])
		if space := strings.LastIndexByte(subject, ' '); space > 0 {
			subject = subject[:space]
		}
		subject += "…"
	}
	if subject == body {
		return subject
	}
	return subject + "\n\n" + cut(body, bodyBytes)
}

// keepToScope lists the turn's changes, and takes them back if answer or only says so.
func (r *running) keepToScope(ctx context.Context) (strays []control.PathReason, err error) {
	progress, err := r.baseline.Progress(ctx)
	if r.release(); err != nil {
		return nil, err
	}
	if progress.Git {
		r.result.Changes = append(r.result.Changes, control.AgentChange{Path: gitState, Kind: control.Modified})
	}
	for _, change := range progress.Changes {
		r.result.Changes = append(r.result.Changes, control.AgentChange{Path: control.Path(change.Path), Kind: control.ChangeKind(change.Kind)})
	}
	if !r.choices.Answer {
		strays = outside(r.choices.Only, r.result.Changes)
	}
	if r.choices.Answer || len(strays) > 0 {
		restored, err := r.view.Session.Restore(ctx, strconv.FormatUint(r.result.Checkpoint, 10), nil)
		if err != nil {
			return nil, fmt.Errorf("cannot take the turn back: %w", err)
		}
		r.result.TakenBack = len(restored)+len(r.result.Changes) > 0
	}
	return strays, nil
}

// outside returns the changes that only does not cover.
func outside(only []control.Path, changes []control.AgentChange) (strays []control.PathReason) {
	for _, change := range changes {
		if only != nil && !slices.ContainsFunc(only, func(allowed control.Path) bool {
			return allowed == "." && !strings.HasPrefix(string(change.Path), "../") || change.Path == allowed || strings.HasPrefix(string(change.Path), string(allowed)+"/")
		}) {
			reason := string(change.Kind)
			if change.Path == gitState {
				reason = "commits, branches or the index"
			}
			strays = append(strays, control.PathReason{Path: change.Path, Reason: reason})
		}
	}
	return strays
}

func (r *running) refuseStrays(strays []control.PathReason, failure error) error {
	message := fmt.Sprintf("the turn was taken back: it may change only %s, and changed more", listPaths(r.choices.Only))
	if failure != nil {
		message = fmt.Sprintf("%v; %s", failure, message)
	}
	refusal := control.NewError(control.Rejected, message, "The real tree is untouched. `stagefs undo` stages the turn's work again.")
	refusal.FailedPaths = strays
	return refusal
}

// leftStaged adds to an error what the user can do about the turn's work.
func (r *running) leftStaged(err error) error {
	failure := *r.host.Explain(err)
	advice := fmt.Sprintf("The real tree is untouched, and any work stays staged: `stagefs restore %d` drops it, and `stagefs agent resume` goes on.",
		r.result.Checkpoint)
	if r.result.TakenBack {
		advice = "The real tree is untouched, and no change was kept."
	}
	failure.Remedy = strings.TrimSpace(failure.Remedy + "\n" + advice)
	return &failure
}
