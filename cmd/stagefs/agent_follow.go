package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"stagefs/control"
)

type turnMethod func(context.Context, control.AgentParams) (control.AgentResult, error)

// followTurn starts a turn, shows its progress, and reports what it did.
func (a *app) followTurn(ctx context.Context, t *target, params control.AgentParams, start turnMethod) error {
	params.Turn = strings.ToLower(rand.Text()[:12])
	stream, err := t.Subscribe(ctx, control.SubscribeParams{
		Session: params.Session, Types: []string{control.WorkerUpdate, control.CallStart, control.CallProgress, control.CallEnd},
	})
	if err != nil {
		return err
	}
	progress, shown := &turnProgress{app: a, turn: params.Turn, session: params.Session}, make(chan struct{})
	go func() {
		defer close(shown)
		progress.show(stream)
	}()

	ctx, release := stopOnSignal(ctx, t, control.AgentTurn{Session: params.Session, Turn: params.Turn})
	result, err := start(ctx, params)
	release()
	if failure, ok := errors.AsType[*control.Error](err); ok && failure.Result != nil {
		result = *failure.Result
	}
	if result.Turn == "" {
		stream.Close() // no last event may come
	}
	<-shown
	stream.Close()

	if errors.Is(err, control.ErrDisconnected) && progress.checkpoint != 0 {
		return control.NewError(control.Failed, "the daemon ended during the turn, and with it the agent; staged work is safe",
			fmt.Sprintf("`stagefs status` shows it, `stagefs restore %d` drops it, and `stagefs agent resume` goes on.", progress.checkpoint))
	}
	if result.Turn == "" || a.json && err != nil {
		return err
	}
	if a.json {
		return a.printJSON(result)
	}
	if isTerminal(a.stdout) && isTerminal(a.stderr) && strings.HasSuffix(strings.TrimSpace(string(progress.said)), strings.TrimSpace(result.Answer)) {
		result.Answer = "" // it is on the screen
	}
	return errors.Join(a.reportTurn(result, err == nil), err)
}

// stopOnSignal has the daemon stop the turn at Ctrl-C, so that its answer still says what is staged.
// A second signal ends this process, which stops the turn too.
func stopOnSignal(ctx context.Context, t *target, turn control.AgentTurn) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		signal.Stop(signals)
		// The request may still be on its way.
		for ctx.Err() == nil {
			if _, err := t.StopAgent(ctx, turn); err == nil {
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
	}()
	return ctx, cancel
}

func (a *app) reportTurn(result control.AgentResult, succeeded bool) error {
	if answer := strings.TrimSuffix(result.Answer, "\n"); answer != "" {
		if isTerminal(a.stdout) {
			answer = harmless(answer)
		}
		if _, err := fmt.Fprintln(a.stdout, answer); err != nil {
			return err
		}
	}
	p := a.newPage()
	took := fmt.Sprintf("%v, %d tokens in, %d out",
		(time.Duration(result.DurationMS) * time.Millisecond).Round(100*time.Millisecond), result.InputTokens, result.OutputTokens)
	switch changes := count(len(result.Changes), "change"); {
	case len(result.Changes) == 0:
		p.linef("stagefs: %s made no change (%s)", result.Agent, took)
	case result.TakenBack:
		p.linef("stagefs: %s made %s, taken back (%s); `stagefs undo` stages that again", result.Agent, changes, took)
	default:
		p.linef("stagefs: %s made %s in session %s (%s)", result.Agent, changes, result.Session, took)
		const most = 50
		for _, change := range result.Changes[:min(len(result.Changes), most)] {
			p.linef("  %-10s  %s", change.Kind, change.Path.Display())
		}
		if len(result.Changes) > most {
			p.linef("  and %d more", len(result.Changes)-most)
		}
	}
	if result.Check != "" {
		p.linef("The check passed: %s", result.Check)
	}
	if result.Commit != nil {
		describeCommit(p, *result.Commit, false)
	} else if succeeded && !result.TakenBack && len(result.Changes) > 0 {
		p.linef("Staged; next: %s, then commit or discard", p.reader.Command("stagefs diff"))
	}
	_, err := p.WriteTo(a.stderr)
	return err
}

// turnProgress prints a turn's events on standard error.
type turnProgress struct {
	*app
	turn, session string
	checkpoint    uint64
	midLine       bool
	// said is the end of the agent's words.
	said []byte
}

func (p *turnProgress) show(stream *control.Subscription) {
	defer p.endLine()
	for {
		event, err := stream.Next()
		if err != nil {
			return
		}
		var body control.AgentEvent
		if event.Type == (control.EventsMissed{}).EventType() {
			p.remark("some progress is left out")
		} else if event.Decode(&body) != nil || body.Turn != p.turn {
			continue
		}
		switch {
		case body.State == control.TurnFinished || body.State == control.TurnFailed:
			return
		case body.State == control.TurnQueued:
			p.remark("queued behind %s in session %s; --new runs side by side", count(body.Ahead, "turn"), p.session)
		case body.State == control.TurnRunning:
			p.checkpoint = body.Checkpoint
			p.remark("%s is working in session %s, from checkpoint %d", body.Agent, p.session, body.Checkpoint)
		case event.Type == control.CallEnd && strings.HasPrefix(body.Error, "interrupted"):
			p.remark("%s", body.Error)
		case body.Note != "":
			p.remark("%s", body.Note)
		case body.Tool != "":
			p.endLine()
			p.words(fmt.Sprintf("> %.200s\n", body.Tool))
		default:
			const kept = 64 << 10
			p.said = append(p.said[max(0, len(p.said)-kept):], body.Text...)
			p.words(body.Text)
		}
	}
}

// words indents what comes from the agent, so that none of it can pass for a line of stagefs's.
func (p *turnProgress) words(text string) {
	for line := range strings.Lines(harmless(text)) {
		if !p.midLine {
			line = "  " + line
		}
		p.midLine = !strings.HasSuffix(line, "\n")
		_, _ = io.WriteString(p.stderr, line)
	}
}

func (p *turnProgress) remark(format string, args ...any) {
	p.endLine()
	p.warnf(format, args...)
}

func (p *turnProgress) endLine() {
	if p.midLine {
		p.words("\n")
	}
}
