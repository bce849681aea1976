package agent

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
	"stagefs/control/internal/policy"
	"stagefs/control/internal/settings"
)

const (
	defaultTimeout      = 30 * time.Minute
	defaultCheckTimeout = 10 * time.Minute
	longestTimeout      = 365 * 24 * time.Hour
	maxTurnName         = 100
	resumePrompt        = "Continue with the last request from where you stopped."
)

// Turn is a request that has been checked, and completed from the settings.
type Turn struct {
	name    string
	cli     adapter.Adapter
	choices choices
	// conversation is the CLI's own, to continue.
	conversation string

	prompt      string
	selections  []control.AgentSelection
	attachments []control.Attachment
	skills      []control.Skill
	tools       HostTools

	// bounds is the agent's policy, resolved from request and defaults.
	bounds   control.Policy
	request  policy.Request
	defaults policy.Defaults

	commit bool
	// commitCheck is the check of a commit for which the turn names none.
	commitCheck           string
	timeout, checkTimeout time.Duration
}

// choices are what agent.resume takes over from the turn that it continues. They are stored.
type choices struct {
	Model     string         `json:"model,omitempty"`
	Command   control.Path   `json:"command,omitempty"`
	Args      []string       `json:"args,omitempty"`
	Hide      []string       `json:"hide,omitempty"`
	NoNetwork bool           `json:"no_network,omitempty"`
	Answer    bool           `json:"answer,omitempty"`
	Only      []control.Path `json:"only,omitempty"`
	Check     string         `json:"check,omitempty"`
	control.Reach
}

// Caller is who asks for a turn.
type Caller struct {
	Env      []string
	Settings settings.Settings
	Tools    HostTools
}

// Plan checks the parameters of agent.run.
func (m *Manager) Plan(params control.AgentParams, caller Caller) (*Turn, error) {
	set := caller.Settings.Agent
	defaults := choices{Model: set.Model, Command: control.Path(set.Command), NoNetwork: set.NoNetwork, Answer: set.Answer, Check: set.Check}
	for _, only := range set.Only {
		defaults.Only = append(defaults.Only, control.Path(only))
	}
	return m.plan(params, caller, defaults)
}

// PlanResume checks the parameters of agent.resume.
func (m *Manager) PlanResume(session string, params control.AgentParams, caller Caller) (*Turn, error) {
	past, err := m.recall(session)
	if err != nil {
		return nil, err
	}
	if len(past) == 0 {
		return nil, control.NewError(control.NotFound, fmt.Sprintf("session %s has had no agent turn to resume", session),
			"Name another session with -s, or start a turn: `stagefs agent --help` says how.")
	}
	last := past[len(past)-1]
	if params.Agent != "" && params.Agent != last.Agent {
		return nil, invalidf("the last conversation of session %s is with %s, and only that can resume it", session, last.Agent)
	}
	params.Agent, params.Prompt = last.Agent, cmp.Or(params.Prompt, resumePrompt)
	if caller.Settings.Agent.HideSecrets {
		last.Choices.HideSecrets = nil
	}
	last.Choices.NoNetwork = last.Choices.NoNetwork || caller.Settings.Agent.NoNetwork
	turn, err := m.plan(params, caller, last.Choices)
	if err == nil {
		turn.conversation = last.Conversation
	}
	return turn, err
}

func (m *Manager) plan(params control.AgentParams, caller Caller, defaults choices) (*Turn, error) {
	chosen := defaults.under(params)
	cli, err := namedAgent(params.Agent, string(chosen.Command), caller)
	if err != nil {
		return nil, err
	}
	set := caller.Settings.Agent
	t := &Turn{
		name: cmp.Or(params.Turn, strings.ToLower(rand.Text()[:12])), cli: cli, choices: chosen, tools: caller.Tools,
		prompt: params.Prompt, selections: params.Selections, commitCheck: caller.Settings.Check,
		timeout:      cmp.Or(time.Duration(params.TimeoutMS)*time.Millisecond, set.Timeout.Value(), defaultTimeout),
		checkTimeout: cmp.Or(time.Duration(params.CheckTimeoutMS)*time.Millisecond, set.CheckTimeout.Value(), defaultCheckTimeout),
	}
	if params.Selection != nil {
		t.selections = slices.Insert(t.selections, 0, *params.Selection)
	}
	t.commit = given(params.Commit, set.Commit && !t.choices.Answer)
	t.defaults, t.request = caller.Settings.ForAgent(), policy.Request{
		Root: m.root, Argv: profileArgv(cli, chosen.Args), Env: caller.Env,
		PolicyParams: control.PolicyParams{
			Allow: params.Allow, PassEnv: params.PassEnv, Hide: t.choices.Hide, NoNetwork: &t.choices.NoNetwork, Reach: t.choices.Reach,
		},
	}
	if t.bounds, err = policy.Resolve(t.request, t.defaults); err != nil {
		return nil, err
	}
	if err := cmp.Or(t.checkWords(params), t.checkPaths(), t.checkGates(params), t.checkTools()); err != nil {
		return nil, err
	}
	return t, t.gatherFiles(params, caller, m.root)
}

func namedAgent(name, program string, caller Caller) (adapter.Adapter, error) {
	cli, err := adapter.Named(name, caller.Settings.Profiles)
	if err != nil {
		return cli, invalidf("%v", err)
	}
	if cli = cli.WithProgram(program); cli.Program == "" {
		return cli, invalidf("the agent acp needs its program: give --command PROGRAM")
	}
	return cli, nil
}

// profileArgv is the command line that chooses an agent's profiles.
func profileArgv(cli adapter.Adapter, args []string) []string {
	if cli.Name == adapter.AnyACP {
		return append([]string{cli.Program}, args...)
	}
	return []string{cli.Name}
}

// under returns the choices with those of the parameters on top.
func (c choices) under(params control.AgentParams) choices {
	c.Model, c.Command, c.Check = cmp.Or(params.Model, c.Model), cmp.Or(params.Command, c.Command), cmp.Or(params.Check, c.Check)
	c.NoNetwork = given(params.NoNetwork, c.NoNetwork && params.Net == nil)
	c.Profile, c.HideSecrets = cmp.Or(params.Profile, c.Profile), cmp.Or(params.HideSecrets, c.HideSecrets)
	if params.Net != nil || c.NoNetwork {
		c.Net = params.Net
	}
	if params.Port != nil {
		c.Port = params.Port
	}
	c.Answer = given(params.Answer, c.Answer && !given(params.Commit, false) && params.Only == nil)
	c.Hide, c.Home = slices.Concat(c.Hide, params.Hide), cmp.Or(params.Home, c.Home)
	c.Also = params.Also // the session keeps those of earlier turns
	if params.Args != nil {
		c.Args = params.Args
	}
	if params.Only != nil {
		c.Only = params.Only
	}
	return c
}

func (t *Turn) checkWords(params control.AgentParams) error {
	c := t.choices
	switch {
	case len(t.name) > maxTurnName:
		return invalidf("the name of a turn has at most %d bytes", maxTurnName)
	case slices.ContainsFunc(append([]string{c.Model, string(c.Command), c.Check}, c.Args...), hasNUL):
		return invalidf("the model, the command, its arguments and the check cannot hold a NUL byte")
	case min(params.TimeoutMS, params.CheckTimeoutMS) < 0 || max(params.TimeoutMS, params.CheckTimeoutMS) > longestTimeout.Milliseconds():
		return invalidf("a timeout must be positive, and at most a year")
	}
	return checkText("the prompt", t.prompt)
}

func checkText(what, text string) error {
	if len(text) > control.MaxPromptBytes {
		return control.NewError(control.TooLarge, what+" is longer than the limit of 1 MiB", "Attach long material as a file.")
	}
	if strings.TrimSpace(text) == "" {
		return invalidf("%s is empty", what)
	}
	return nil
}

func (t *Turn) checkPaths() (err error) {
	only := t.choices.Only
	if only != nil && len(only) == 0 {
		return invalidf("only is empty; leave it out to allow every path, or use answer to allow none")
	}
	for i := range only {
		if only[i], err = inWorkspace(only[i]); err != nil {
			return err
		}
	}
	if len(t.selections) > maxFiles {
		return control.NewError(control.TooLarge, fmt.Sprintf("a turn takes at most %d selections", maxFiles), "")
	}
	for i := range t.selections {
		if err := checkSelection(&t.selections[i]); err != nil {
			return err
		}
	}
	return nil
}

func checkSelection(s *control.AgentSelection) (err error) {
	if s.Path == "" {
		if s.Message == "" || s.StartLine != 0 || s.EndLine != 0 {
			return invalidf("a selection needs a path; only a diagnostic, with a message and no lines, does without")
		}
		return nil
	}
	if s.EndLine = cmp.Or(s.EndLine, s.StartLine); s.StartLine < 0 || s.EndLine < s.StartLine || s.StartLine == 0 && s.EndLine > 0 {
		return invalidf("lines %d to %d are no selection; lines are counted from 1", s.StartLine, s.EndLine)
	}
	s.Path, err = inWorkspace(s.Path)
	return err
}

func (t *Turn) checkGates(params control.AgentParams) error {
	if t.choices.Answer && (t.commit || params.Only != nil || params.Check != "") {
		return invalidf("an answer keeps no change, so it goes with none of only, check and commit")
	}
	return nil
}

func inWorkspace(p control.Path) (control.Path, error) {
	name := string(p)
	if !filepath.IsLocal(name) || hasNUL(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", invalidf("%q is outside the project, or is not a path relative to it", name)
	}
	return control.Path(path.Clean(name)), nil
}

func given(flag *bool, otherwise bool) bool {
	if flag == nil {
		return otherwise
	}
	return *flag
}

func hasNUL(text string) bool { return strings.ContainsRune(text, 0) }

func invalidf(format string, args ...any) error {
	return control.NewError(control.Invalid, fmt.Sprintf(format, args...), "")
}
