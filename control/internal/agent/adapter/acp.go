package adapter

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/coder/acp-go-sdk"

	"stagefs/control/internal/acpwire"
)

// AnyACP is the name of the agent whose program the user gives.
const AnyACP = "acp"

// acpAgent drives a program that speaks the Agent Client Protocol.
func acpAgent(name string, argv []string) Adapter {
	a := Adapter{
		Name: name, Title: name, SpeaksACP: true,
		Install: "Install it, or name its program with --command.",
		Login:   "Start it by hand once to log in, or set its API key. --env passes a variable that its profile lacks.",
	}
	if len(argv) > 0 {
		a.Program, argv = argv[0], argv[1:]
	}
	a.Start = func(call Call) Launch {
		return Launch{Args: slices.Concat(argv, call.Args), Talk: func(ctx context.Context, link Link) { talkACP(ctx, call, link) }}
	}
	return a
}

// WithProgram returns the adapter for the program that the user has named, if they have.
func (a Adapter) WithProgram(program string) Adapter {
	if program == "" {
		return a
	}
	if a.Program = program; a.Name == AnyACP {
		a.Title = path.Base(program)
	}
	return a
}

// acpClient is one conversation. It has one request under way at a time, and reads only while it waits.
type acpClient struct {
	Link
	call   Call
	in     *acpwire.Reader
	out    *acpwire.Writer
	lastID int

	offers  acp.AgentCapabilities
	session acp.SessionId
	turn    acpTurn
}

func talkACP(ctx context.Context, call Call, link Link) {
	c := &acpClient{Link: link, call: call, in: acpwire.NewReader(link.From), out: acpwire.NewWriter(link.To)}
	err := c.converse(ctx)
	if c.turn.endMessage(c.Report); err != nil && !errors.Is(err, io.EOF) { // at the end of its output, its exit status tells
		c.Report(Event{Kind: Failed, Text: err.Error()})
	}
}

func (c *acpClient) converse(ctx context.Context) error {
	if err := c.initialize(ctx); err != nil {
		return err
	}
	opened, err := c.open(ctx)
	if err != nil {
		return err
	}
	c.Report(Event{Kind: Began, Text: string(c.session)})
	if c.call.Prompt == "" { // it was only to be tried
		c.Report(Event{Kind: Finished})
		return nil
	}
	if err := c.chooseModel(ctx, opened.Options); err != nil {
		return err
	}
	if err := c.chooseMode(ctx, opened.Modes); err != nil {
		return err
	}
	return c.prompt(ctx)
}

// expectAnswer fails the conversation unless answered is called in time. Only a prompt may take longer.
func (c *acpClient) expectAnswer(what string) (answered func() bool) {
	return time.AfterFunc(acpwire.StartPatience, func() {
		c.Abort(fmt.Errorf("within %v it did not answer %s", acpwire.StartPatience, what))
	}).Stop
}

func (c *acpClient) initialize(ctx context.Context) error {
	defer c.expectAnswer("initialize; it may need an option such as --acp")()
	// The sandbox adds the offer of files and terminals, which it serves.
	agent, err := request[acp.InitializeResponse](ctx, c, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	if err != nil {
		return err
	}
	if agent.ProtocolVersion != acp.ProtocolVersionNumber {
		return fmt.Errorf("it speaks version %d of the protocol, and stagefs speaks version %d", agent.ProtocolVersion, acp.ProtocolVersionNumber)
	}
	introduced := Event{Kind: Introduced}
	if c.offers = agent.AgentCapabilities; agent.AgentInfo != nil {
		introduced.Text = agent.AgentInfo.Version
	}
	c.Report(introduced)
	return nil
}

// openedSession is what the answers to session/new, session/load and session/resume have in common.
type openedSession struct {
	ID      acp.SessionId        `json:"sessionId"`
	Options []configOption       `json:"configOptions"`
	Modes   acp.SessionModeState `json:"modes"`
}

type configOption struct {
	ID       acp.SessionConfigId `json:"id"`
	Category string              `json:"category"`
}

// open starts a conversation, or takes one up again.
func (c *acpClient) open(ctx context.Context) (openedSession, error) {
	servers := []acp.McpServer{}
	if argv := c.call.ToolServer; argv != nil {
		servers = append(servers, acp.McpServer{Stdio: &acp.McpServerStdio{Name: ToolServerName, Command: argv[0], Args: argv[1:], Env: []acp.EnvVariable{}}})
	}
	params, method := acpwire.With(acpwire.With(nil, "cwd", c.call.Dir), "mcpServers", servers), acp.AgentMethodSessionNew
	if c.session = acp.SessionId(c.call.Conversation); c.session != "" {
		switch acpwire.With(params, "sessionId", c.session); {
		case c.offers.SessionCapabilities.Resume != nil:
			method = acp.AgentMethodSessionResume
		case c.offers.LoadSession:
			method = acp.AgentMethodSessionLoad
		default:
			return openedSession{}, errors.New("it cannot continue a conversation")
		}
	}
	defer c.expectAnswer(method)()
	opened, err := request[openedSession](ctx, c, method, params)
	if method == acp.AgentMethodSessionNew {
		c.session = opened.ID
	}
	if err == nil && (c.session == "" || len(c.session) > maxConversationID) {
		err = fmt.Errorf("its answer to %s has no usable sessionId", method)
	}
	return opened, err
}

func (c *acpClient) chooseModel(ctx context.Context, options []configOption) error {
	if c.call.Model == "" {
		return nil
	}
	params := acpwire.With(nil, "sessionId", c.session)
	method := "session/set_model" // from before the protocol had options
	if at := slices.IndexFunc(options, func(option configOption) bool { return option.Category == "model" }); at >= 0 {
		method, params = acp.AgentMethodSessionSetConfigOption, acpwire.With(acpwire.With(params, "configId", options[at].ID), "value", c.call.Model)
	} else {
		params = acpwire.With(params, "modelId", c.call.Model)
	}
	if _, err := request[json.RawMessage](ctx, c, method, params); err != nil {
		return fmt.Errorf("it cannot be given the model %q, except perhaps by an option of its own after --: %w", c.call.Model, err)
	}
	return nil
}

// chooseMode makes an agent ask, for a host that wants to be asked. Some start in a mode in which they decide alone.
func (c *acpClient) chooseMode(ctx context.Context, modes acp.SessionModeState) error {
	const asking = "default"
	canAsk := slices.ContainsFunc(modes.AvailableModes, func(mode acp.SessionMode) bool { return mode.Id == asking })
	if c.call.Permit == nil || !canAsk || modes.CurrentModeId == asking {
		return nil
	}
	_, err := request[json.RawMessage](ctx, c, acp.AgentMethodSessionSetMode, acp.SetSessionModeRequest{SessionId: c.session, ModeId: asking})
	return err
}

// prompt sends the request, and after it the reasons for any refusals, which the protocol has no place for.
func (c *acpClient) prompt(ctx context.Context) error {
	blocks := []acp.ContentBlock{acp.TextBlock(c.call.Prompt)}
	for _, image := range c.call.Images {
		if c.offers.PromptCapabilities.Image { // otherwise it has the file's path
			blocks = append(blocks, acp.ImageBlock(base64.StdEncoding.EncodeToString(image.Content), image.MediaType))
		}
	}
	defer context.AfterFunc(ctx, func() {
		c.out.Send(acpwire.Notification(acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: c.session}))
	})()
	var used Tokens
	var answers []string
	for c.turn.begun = true; ; {
		end, err := request[acp.PromptResponse](ctx, c, acp.AgentMethodSessionPrompt, acp.PromptRequest{SessionId: c.session, Prompt: blocks})
		if c.turn.endMessage(c.Report); err != nil {
			return err
		}
		used = used.plusUsage(end.Usage)
		answers, c.turn.lastMessage = append(answers, c.turn.lastMessage), ""
		untold := c.turn.takeRefusals()
		stoppedAtRefusal := len(untold) > 0 && end.StopReason == acp.StopReasonCancelled
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case end.StopReason != acp.StopReasonEndTurn && !stoppedAtRefusal:
			c.Report(Event{Kind: Failed, Text: fmt.Sprintf("it stopped before the end of its turn, for the reason %.80q", end.StopReason)})
		case len(untold) > 0:
			blocks = []acp.ContentBlock{acp.TextBlock(strings.Join(untold, "\n") + "\nGo on with the request without that, if there is more to do.")}
			continue
		}
		c.Report(Event{Kind: Finished, Tokens: used, Text: strings.TrimSpace(strings.Join(answers, "\n\n"))})
		return nil
	}
}

func (t Tokens) plusUsage(usage *acp.Usage) Tokens {
	if usage == nil {
		return t
	}
	for _, read := range []*int64{&usage.InputTokens, usage.CachedReadTokens, usage.CachedWriteTokens} {
		if read != nil {
			t.Input += max(0, *read)
		}
	}
	t.Output += max(0, usage.OutputTokens)
	return t
}

// request sees to all that the agent sends until it has answered.
func request[Result, Params any](ctx context.Context, c *acpClient, method string, params Params) (result Result, err error) {
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	c.lastID++
	sent := acpwire.Request(c.lastID, method, params)
	go c.out.Send(sent) // the agent may be waiting to write
	for {
		message, err := c.in.Next()
		if bad, ok := errors.AsType[*acpwire.BadLine](err); ok {
			return result, fmt.Errorf("it sent %v", bad)
		} else if err != nil {
			return result, err
		}
		switch {
		case message.Method() != "":
			c.receive(ctx, message)
		case message.Key() != sent.Key() && string(message.ID()) != "null": // null answers what it could not read
			return result, fmt.Errorf("it answered the request %.80s, which it was not sent", message.ID())
		case message.Failure() != nil:
			return result, explainFailure(method, message.Failure())
		default:
			if err := json.Unmarshal(message.Object["result"], &result); err != nil {
				return result, fmt.Errorf("its answer to %s is malformed: %w", method, err)
			}
			return result, nil
		}
	}
}

func explainFailure(method string, failure *acp.RequestError) error {
	text := failure.Message
	if len(failure.Data) > 0 && string(failure.Data) != "null" {
		text += " " + string(failure.Data)
	}
	if failure.Code == acpwire.AuthRequired && method != acp.AgentMethodSessionPrompt {
		return fmt.Errorf("it is not logged in: %s", text)
	}
	return fmt.Errorf("it answered %s with an error: %s", method, text)
}
