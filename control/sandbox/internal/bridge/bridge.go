// Package bridge stands on an ACP agent's standard streams, inside its sandbox, and carries out the
// agent's fs/* and terminal/* requests there. So they see the view and the agent's own /tmp, and can
// do nothing that the agent could not. All else passes.
//
// Trap: the agent can get around the bridge, or take its place. Whoever reads the sandbox's output
// must still refuse these requests.
package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/coder/acp-go-sdk"

	"stagefs/control/internal/acpwire"
)

// maxUnreadReplies is where an agent that does not read its input is read no further.
const maxUnreadReplies = 16

type bridge struct {
	agent, client *acpwire.Writer
	terminals     terminals
	unread        chan struct{}
	offersReading bool
}

// Serve joins this process's standard streams to those of the agent argv, until its output ends.
func Serve(argv []string, toAgent io.WriteCloser, fromAgent io.Reader) {
	b := &bridge{agent: acpwire.NewWriter(toAgent), client: acpwire.NewWriter(os.Stdout), unread: make(chan struct{}, maxUnreadReplies)}
	// Gemini CLI 0.72 cannot tell a missing file from any other failure of fs/read_text_file, and then creates
	// none. Without the offer it reads the same files by itself.
	b.offersReading = !strings.Contains(strings.Join(argv, " "), "gemini")
	defer b.terminals.killAll()
	go func() {
		b.passToAgent(acpwire.NewReader(os.Stdin))
		toAgent.Close()
	}()
	b.passToClient(acpwire.NewReader(fromAgent))
}

func (b *bridge) passToAgent(client *acpwire.Reader) {
	for {
		message, err := client.Next()
		if bad, ok := errors.AsType[*acpwire.BadLine](err); ok {
			id, _ := bad.Salvage()
			b.client.Send(acpwire.Errorf(id, bad.Code, "the agent cannot be sent %v", bad))
			continue
		} else if err != nil {
			return
		}
		if message.Method() == acp.AgentMethodInitialize {
			b.offerServices(message)
		}
		b.agent.Send(message)
	}
}

func (b *bridge) offerServices(initialize acpwire.Message) {
	params := initialize.Params()
	offers := acpwire.With(acpwire.Field[acpwire.Object](params, "clientCapabilities"), "terminal", true)
	offers = acpwire.With(offers, "fs", acp.FileSystemCapabilities{ReadTextFile: b.offersReading, WriteTextFile: true})
	acpwire.With(initialize.Object, "params", acpwire.With(params, "clientCapabilities", offers))
}

func (b *bridge) passToClient(agent *acpwire.Reader) {
	for spoken := false; ; {
		message, err := agent.Next()
		bad, isBad := errors.AsType[*acpwire.BadLine](err)
		switch {
		case isBad && !spoken && isBanner(bad):
			fmt.Fprintf(os.Stderr, "%s\n", bad.Line)
		case isBad:
			b.client.SendLine(bad.Line) // the client says what is wrong with it
		case err != nil:
			return
		default:
			if spoken = true; !b.serve(message) {
				b.client.Send(b.showTerminals(message))
			}
		}
	}
}

// isBanner tells the greeting of a wrapper script from a broken message.
func isBanner(bad *acpwire.BadLine) bool {
	return !bad.TooLong() && !bytes.HasPrefix(bad.Line, []byte("{"))
}

// serve reports whether the message was the bridge's to carry out.
func (b *bridge) serve(request acpwire.Message) bool {
	var reply acpwire.Message
	switch request.Method() {
	case acp.ClientMethodFsReadTextFile:
		reply = answer(request, readTextFile)
	case acp.ClientMethodFsWriteTextFile:
		reply = answer(request, writeTextFile)
	case acp.ClientMethodTerminalCreate:
		reply = answer(request, b.terminals.create)
	case acp.ClientMethodTerminalOutput:
		reply = answer(request, b.terminals.output)
	case acp.ClientMethodTerminalKill:
		reply = answer(request, b.terminals.kill)
	case acp.ClientMethodTerminalRelease:
		reply = answer(request, b.release)
	case acp.ClientMethodTerminalWaitForExit:
		t, err := b.terminals.find(acpwire.Field[acp.TerminalId](request.Params(), "terminalId"))
		go func() {
			b.reply(request, answer(request, func(struct{}) (status acp.TerminalExitStatus, _ error) {
				if err == nil {
					<-t.ended
					status = t.status
				}
				return status, err
			}))
		}()
		return true
	default:
		return false
	}
	b.reply(request, reply)
	return true
}

// reply does not wait for the agent, which may be writing its next request before it reads.
func (b *bridge) reply(request, reply acpwire.Message) {
	if request.IsRequest() {
		b.unread <- struct{}{}
		go func() {
			b.agent.Send(reply)
			<-b.unread
		}()
	}
}

// invalidError is a mistake in a request's parameters.
type invalidError string

func (e invalidError) Error() string { return string(e) }

func answer[Params, Result any](request acpwire.Message, handler func(Params) (Result, error)) acpwire.Message {
	var params Params
	if err := json.Unmarshal(request.Object["params"], &params); err != nil {
		return acpwire.Errorf(request.ID(), acpwire.InvalidParams, "bad parameters for %s: %v", request.Method(), err)
	}
	result, err := handler(params)
	_, isInvalid := errors.AsType[invalidError](err)
	switch {
	case isInvalid:
		return acpwire.Errorf(request.ID(), acpwire.InvalidParams, "%v", err)
	case errors.Is(err, fs.ErrNotExist):
		return acpwire.Errorf(request.ID(), acpwire.NotFound, "Resource not found: %v", err)
	case err != nil:
		return acpwire.Errorf(request.ID(), acpwire.InternalError, "%v", err)
	}
	return acpwire.Response(request.ID(), result)
}
