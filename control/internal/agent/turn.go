package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
	"stagefs/overlaystore"
)

// running is a turn that has been handed to Run.
type running struct {
	// release lets others commit and discard in the session again.
	release func()
	*Turn
	manager *Manager
	host    Host
	inbox   *inbox
	result  control.AgentResult

	// These are set by prepare.
	view     View
	baseline overlaystore.Baseline
	past     []pastTurn
	check    string
	// selected has the text of each selection.
	selected   []string
	filesDir   string
	files      []placed
	renamer    *renamer
	toolServer []string

	// requests are the prompt and the messages so far, of which the model has answered heard.
	requests []string
	heard    int
	// afresh says that the conversation could not be continued. It is kept until another has begun,
	// since a mistyped argument looks the same.
	afresh bool
	// totals are those of the conversation.
	totals adapter.Tokens
}

// Run carries out a turn in a session. Once there is a checkpoint, an error holds the result.
func (m *Manager) Run(ctx context.Context, session string, turn *Turn, host Host) (control.AgentResult, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	place, ahead, err := m.join(session, turn.name, stop)
	if err != nil {
		return control.AgentResult{}, err
	}
	defer m.leave(session, place)
	r := &running{
		Turn: turn, manager: m, host: host, inbox: &place.inbox, requests: []string{turn.prompt},
		result: control.AgentResult{Turn: turn.name, Session: session, Agent: turn.cli.Name},
	}
	if ahead > 0 {
		r.emit(control.WorkerUpdate, control.AgentEvent{State: control.TurnQueued, Ahead: ahead})
	}
	select {
	case <-place.first:
		err = r.run(ctx)
	case <-ctx.Done():
		err = control.NewError(control.Cancelled, "the turn was stopped before it began; nothing was changed", "")
	}
	last := control.AgentEvent{State: control.TurnFinished, Checkpoint: r.result.Checkpoint, AgentUsage: new(r.result.AgentUsage)}
	if err != nil {
		failure := *host.Explain(err)
		if r.result.Checkpoint != 0 {
			failure.Result = &r.result
		}
		last.State, last.Error, err = control.TurnFailed, failure.Message, &failure
	}
	r.emit(control.WorkerUpdate, last)
	return r.result, err
}

func (r *running) run(ctx context.Context) (err error) {
	began := time.Now()
	defer func() { r.result.DurationMS = time.Since(began).Milliseconds() }()
	if r.view, err = r.host.Enter(ctx, r.label(), r.bounds); err != nil {
		return err
	}
	defer r.view.Leave()
	if len(r.attachments)+len(r.tools.Supplied) > 0 {
		if r.filesDir, r.files, err = place(r.manager.attachmentsDir(), r.attachments); err != nil {
			return err
		}
		defer os.RemoveAll(r.filesDir)
	}
	stopTools, err := r.serveTools()
	if err != nil {
		return err
	}
	defer stopTools()
	if r.release = func() {}; r.mayTakeBack() {
		r.release = r.view.Session.Hold("an agent's turn that may have to be taken back")
	}
	defer r.release()
	if err := r.prepare(ctx); err != nil {
		return err
	}
	defer r.view.Session.Spare(r.result.Checkpoint)()
	r.emit(control.WorkerUpdate, control.AgentEvent{State: control.TurnRunning, Checkpoint: r.result.Checkpoint})
	r.warnOfSurroundings()

	r.view.Session.NotePrompt(r.prompt)
	defer r.view.Session.NotePrompt("")
	failure := r.converse(ctx)
	if r.result.Network = r.view.Traffic(); r.result.Network != nil {
		for _, note := range r.result.Network.Notes {
			r.notef("%s", note)
		}
	}
	if errors.Is(failure, errNotStarted) {
		return failure
	}
	err = r.passGates(ctx, failure)
	r.remember(r.outcome(err))
	return err
}

func (r *running) mayTakeBack() bool { return r.choices.Answer || r.choices.Only != nil }

func (r *running) label() string {
	return "agent " + r.cli.Name + ": " + oneLine(fmt.Sprintf("%.60s", r.prompt), 240)
}

// prepare gathers what the prompt and the gates need. Its refusals come before the agent costs anything.
func (r *running) prepare(ctx context.Context) (err error) {
	session := r.view.Session
	if r.past, err = r.manager.recall(session.Name()); err != nil {
		return err
	}
	for _, turn := range r.past {
		if r.conversation != "" && turn.Conversation == r.conversation {
			r.totals = turn.totals()
		}
	}
	for _, selection := range r.selections {
		text, err := readSelection(session.Tree(), selection)
		if err != nil {
			return err
		}
		r.selected = append(r.selected, text)
	}
	if r.check, err = r.chooseCheck(); err != nil {
		return err
	}
	r.addHostSkills(ctx)
	names := []string{string(r.view.Mount), r.manager.root}
	for _, file := range r.files {
		names = append(names, file.path, file.Name)
	}
	r.renamer = newRenamer(names...)

	r.result.Checkpoint = r.view.Checkpoint
	if r.mayTakeBack() {
		// An automatic checkpoint could not take back a change to staged build output.
		whole, err := session.Checkpoint(ctx, overlaystore.CheckpointOptions{Label: r.label()})
		if err != nil {
			return err
		}
		r.result.Checkpoint = whole.ID
	}
	r.baseline, err = session.Baseline(ctx)
	return err
}

// addHostSkills adds those that fit beside the user's own.
func (r *running) addHostSkills(ctx context.Context) {
	supplied, problems := r.host.Skills(ctx)
	for _, problem := range problems {
		r.notef("%s", problem)
	}
	room := control.MaxSkillBytes - skillBytes(r.skills)
	for _, skill := range supplied {
		if len(skill.Content) > room {
			r.notef("the host's skill %.200q is left out: skills are limited to 200 KB in all", skill.Name)
			continue
		}
		r.skills, room = append(r.skills, skill), room-len(skill.Content)
	}
}

func (r *running) warnOfSurroundings() {
	if network := r.view.Network; network != nil {
		for _, port := range network.Ports {
			r.notef("%v", port)
		}
	}
	if r.view.OtherRuns > 0 {
		r.notef("another run is using session %s, and what it changes meanwhile counts as this turn's", r.result.Session)
	}
	if earlier := r.baseline.Pending(); r.commit && earlier > 0 {
		r.notef("the commit will include the work already staged in session %s (changes: %d)", r.result.Session, earlier)
	}
	for _, dir := range r.view.ReadOnlyDirs {
		r.notef("the git directory %s lies outside the project and cannot be staged, so it is read-only", dir.Display())
	}
}

func (r *running) emit(eventType string, event control.AgentEvent) {
	event.Type, event.Turn, event.Agent = eventType, r.name, r.cli.Name
	r.host.Emit(event)
}

func (r *running) notef(format string, args ...any) {
	r.emit(control.CallProgress, control.AgentEvent{Note: fmt.Sprintf(format, args...)})
}

// outcome tells later turns what became of this one.
func (r *running) outcome(err error) string {
	var parts []string
	if err != nil {
		parts = append(parts, oneLine(err.Error(), 1000))
	}
	if failure, ok := errors.AsType[*control.Error](err); ok && failure.Output != "" {
		parts = append(parts, fmt.Sprintf("its output ended with %q", failure.Output[max(0, len(failure.Output)-2000):]))
	}
	switch {
	case r.result.TakenBack:
		parts = append(parts, "the changes were taken back")
	case r.result.Commit != nil:
		parts = append(parts, "the changes were committed")
	case len(r.result.Changes) > 0:
		parts = append(parts, "the changes stayed staged")
	}
	return cmp.Or(strings.Join(parts, "; "), "nothing was changed")
}

// remember does not fail the turn: its work is done, and staged or landed.
func (r *running) remember(outcome string) {
	turn := pastTurn{
		Agent: r.cli.Name, Request: cut(strings.Join(r.requests, "\n\n"), maxRememberedText), Answer: cut(r.result.Answer, maxRememberedText),
		Outcome: outcome, Choices: r.choices, Conversation: r.conversation, InputTokens: r.totals.Input, OutputTokens: r.totals.Output,
	}
	for _, change := range r.result.Changes[:min(len(r.result.Changes), maxRememberedPaths)] {
		turn.Changed = append(turn.Changed, change.Path)
	}
	if err := r.manager.remember(r.result.Session, append(slices.Clone(r.past), turn)); err != nil {
		slog.Warn("cannot remember an agent's turn", "error", err)
		r.notef("later turns will not know of this one: %v", err)
	}
}
