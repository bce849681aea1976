package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
	"stagefs/overlaystore"
)

const (
	// maxEventLine leaves room for a tool's result with an image in it.
	maxEventLine    = 16 << 20
	maxProgressText = 64 << 10
	maxRemark       = 2000
	maxDenials      = 10

	// Exit statuses of a program that could not be run, as in a shell.
	notExecutable, notFound = 126, 127
)

// call is one start of the CLI, and what it has reported.
type call struct {
	*running
	// reading guards what follows, and the turn, while the CLI's streams are read.
	reading sync.Mutex
	// announced is the conversation that it says it is in.
	announced        string
	answer, failure  string
	denied           []string
	used             adapter.Tokens
	answered         bool // the model has been heard from
	streaming        bool // the current message has come as Words
	talks            bool // stagefs holds a conversation with it, and ends it afterwards
	finished, exited bool
	err              error
}

func (r *running) call(ctx context.Context, request adapter.Call) *call {
	c, began := &call{running: r}, time.Now()
	r.emit(control.CallStart, control.AgentEvent{})
	sweep := r.watchLitter()
	result, stderr, err := c.launch(ctx, r.cli.Start(request))
	c.endMessage()
	sweep()

	switch {
	case err != nil && ctx.Err() != nil:
		c.err = r.explainEnd(ctx)
	case err != nil:
		c.err = c.markIfNotStarted(err)
	default:
		c.exited, c.err = true, c.judge(result.ExitCode, r.renamer.Replace(stderr))
	}
	end := control.AgentEvent{AgentUsage: &control.AgentUsage{
		InputTokens: c.used.Input, OutputTokens: c.used.Output, DurationMS: time.Since(began).Milliseconds(),
	}}
	if c.err != nil {
		end.Error = c.err.Error()
	}
	r.emit(control.CallEnd, end)
	return c
}

func (c *call) markIfNotStarted(err error) error {
	if c.heard > 0 {
		return err
	}
	return notStarted{err}
}

// watchLitter returns a function that removes the empty directories which the CLI leaves behind.
func (r *running) watchLitter() (sweep func()) {
	session := r.view.Session
	absent := slices.DeleteFunc(slices.Clone(r.cli.Litter), func(name string) bool {
		_, err := session.Tree().Lstat(name)
		return err == nil
	})
	return func() {
		for _, name := range absent {
			_ = session.View().Remove(overlaystore.RootID, name, true) // it is missing, or has work in it
		}
		session.Settle()
	}
}

// reader takes one of the CLI's output streams.
func (c *call) reader(parse func([]byte) []adapter.Event) *lineWriter {
	return &lineWriter{
		limit:   maxEventLine,
		tooLong: func() { c.notef("%s printed a line longer than 16 MiB, which was skipped", c.cli.Title) },
		line: func(line []byte) {
			for _, event := range parse(line) {
				c.report(event)
			}
		},
	}
}

func (c *call) report(event adapter.Event) {
	c.reading.Lock()
	defer c.reading.Unlock()
	c.inbox.observe(event) // first, or a message sent on seeing a step could interrupt it
	c.note(event)
}

func (c *call) note(event adapter.Event) {
	switch event.Kind {
	case adapter.Began:
		c.announced = event.Text
	case adapter.Words:
		c.modelAnswered()
		c.streaming = true
		c.say(c.renamer.stream(event.Text))
	case adapter.Said:
		c.modelAnswered()
		text := cut(c.renamer.Replace(event.Text), maxAnswer)
		if !c.streaming && text != c.answer {
			c.say(text + "\n")
		}
		c.endMessage()
		c.answer = text
	case adapter.ToolBegan:
		c.modelAnswered()
		c.emit(control.CallProgress, control.AgentEvent{Tool: c.remark(event.Text)})
	case adapter.Denied:
		if tool := c.remark(event.Text); len(c.denied) < maxDenials && !slices.Contains(c.denied, tool) {
			c.denied = append(c.denied, tool)
		}
	case adapter.Warning:
		c.notef("%s: %s", c.cli.Title, c.remark(event.Text))
	case adapter.Failed:
		c.failure = c.remark(event.Text)
	case adapter.Finished:
		if c.finished = true; c.failure == "" && c.talks {
			c.modelAnswered() // it need not have said a word
		}
		c.answer = cmp.Or(cut(c.renamer.Replace(event.Text), maxAnswer), c.answer)
		c.count(event.Tokens)
	}
}

// modelAnswered notes that the conversation now holds the requests. It is saved at once, so that it
// can be resumed even if the daemon is killed.
func (c *call) modelAnswered() {
	if c.answered {
		return
	}
	if c.afresh {
		c.afresh, c.totals = false, adapter.Tokens{}
	}
	c.answered, c.heard, c.conversation = true, len(c.requests), c.announced
	c.remember("it was cut off; its changes may be incomplete")
}

func (c *call) count(tokens adapter.Tokens) {
	if c.cli.RunningTotals {
		tokens = adapter.Tokens{Input: max(0, tokens.Input-c.totals.Input), Output: max(0, tokens.Output-c.totals.Output)}
	}
	c.used.Input, c.used.Output = c.used.Input+tokens.Input, c.used.Output+tokens.Output
	c.totals.Input, c.totals.Output = c.totals.Input+tokens.Input, c.totals.Output+tokens.Output
	c.result.InputTokens, c.result.OutputTokens = c.result.InputTokens+tokens.Input, c.result.OutputTokens+tokens.Output
}

func (c *call) say(text string) {
	if text != "" {
		c.emit(control.CallProgress, control.AgentEvent{Text: cut(text, maxProgressText)})
	}
}

func (c *call) endMessage() {
	if c.streaming {
		c.streaming = false
		c.say(c.renamer.flush() + "\n")
	}
}

func (c *call) remark(text string) string { return oneLine(c.renamer.Replace(text), maxRemark) }

// judge says what went wrong in a call that exited by itself. The status alone does not tell.
func (c *call) judge(status int, stderr string) error {
	title := c.cli.Title
	failure := control.NewError(control.Failed, "", "")
	failure.Output = stderr
	if !c.answered && c.cli.Name == adapter.AnyACP {
		failure.Remedy = "It must speak ACP, which may take an option after --, and be logged in."
	} else if !c.answered {
		failure.Remedy = fmt.Sprintf("`stagefs agent status %s` says whether it is logged in.", c.cli.Name)
	}
	switch {
	case (status == notFound || status == notExecutable) && c.announced == "":
		failure.Kind, failure.Message, failure.Remedy = control.NotFound, title+" is not installed, or cannot be run", c.cli.Install
		return c.markIfNotStarted(failure)
	case c.failure != "" && status == 0 && !c.talks:
		failure.Message = fmt.Sprintf("%s exited with status 0, but reported an error: %s", title, c.failure)
	case c.failure != "":
		failure.Message = fmt.Sprintf("%s failed: %s", title, c.failure)
	case status != 0:
		failure.Message = fmt.Sprintf("%s failed with exit status %d", title, status)
	case !c.finished:
		failure.Message = title + " exited with status 0, but never reported the end of its turn"
	case len(c.denied) > 0:
		failure.Message = fmt.Sprintf("%s exited with status 0, but was denied its tools: %s", title, strings.Join(c.denied, "; "))
		failure.Remedy = "Allow them in its own settings, or with its own options after --."
	default:
		return nil
	}
	return failure
}
