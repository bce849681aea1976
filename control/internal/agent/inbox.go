package agent

import (
	"fmt"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
)

const maxWaitingMessages = 32

type message struct {
	text string
	mode control.MessageMode
}

// inbox holds the messages to a turn, and interrupts its call when one of them is due.
type inbox struct {
	mu      sync.Mutex // guards what follows
	waiting []message
	closed  bool
	// interrupt ends the current call. It is nil when there is none, or it has finished its work.
	interrupt func()
	// tools are the IDs of the tool calls under way.
	tools map[string]bool
}

func (in *inbox) post(m message) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return control.NewError(control.NotFound, "the agent has finished, so the message was not delivered", resumeRemedy)
	}
	if len(in.waiting) == maxWaitingMessages {
		return control.NewError(control.TooLarge, fmt.Sprintf("%d messages are waiting already, which is the limit", maxWaitingMessages), "")
	}
	in.waiting = append(in.waiting, m)
	in.interruptIfDue()
	return nil
}

func (in *inbox) interruptIfDue() {
	if in.interrupt != nil && slices.ContainsFunc(in.waiting, func(m message) bool {
		return m.mode == control.InterruptImmediate || m.mode == control.FinishStep && len(in.tools) == 0
	}) {
		in.interrupt()
	}
}

// next begins a call, and returns the messages for it: those that cannot wait or else, if the agent
// is idle, the oldest. An idle agent with no message is done, and the inbox closes.
func (in *inbox) next(idle bool, interrupt func()) (texts []string, done bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.waiting = slices.DeleteFunc(in.waiting, func(m message) bool {
		if m.mode != control.WaitForCompletion {
			texts = append(texts, m.text)
		}
		return m.mode != control.WaitForCompletion
	})
	if idle && len(texts) == 0 {
		if in.closed = len(in.waiting) == 0; in.closed {
			return nil, true
		}
		texts, in.waiting = []string{in.waiting[0].text}, in.waiting[1:]
	}
	in.interrupt, in.tools = interrupt, map[string]bool{}
	return texts, false
}

func (in *inbox) observe(event adapter.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch event.Kind {
	case adapter.ToolBegan:
		in.tools[event.ID] = true
	case adapter.ToolEnded:
		delete(in.tools, event.ID)
		in.interruptIfDue()
	case adapter.Finished:
		in.interrupt = nil
	}
}

// close takes no more messages, and counts those that were never delivered.
func (in *inbox) close() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	return len(in.waiting)
}
