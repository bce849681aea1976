package control

import "context"

// AgentParams are the parameters of agent.run and agent.resume. What is left out comes from the
// settings; in agent.resume, first from the turn that it continues.
type AgentParams struct {
	Session string `json:"session,omitempty"`
	// From and Branch ask for a branch session, as in CreateParams.
	From   string `json:"from,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Turn names the turn in its events and for agent.stop. By default the daemon makes up a name.
	Turn string `json:"turn,omitempty"`

	// Agent is "claude", "codex", a profile that has an ACP command, or "acp" for any such Command. Command
	// is its program, and Args are added to its arguments.
	Agent   string   `json:"agent,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	Model   string   `json:"model,omitempty"`
	Command Path     `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`

	// Env, as NAME=VALUE, is the caller's environment; by default the daemon's. The agent gets only
	// an allow-list of it, and PassEnv, whose entries are NAME or NAME=VALUE.
	Env     []Path `json:"env,omitempty"`
	PassEnv []Path `json:"pass_env,omitempty"`
	// Allow holds absolute paths to leave writable, and Hide patterns in gitignore syntax.
	Allow     []Path   `json:"allow,omitempty"`
	Hide      []string `json:"hide,omitempty"`
	NoNetwork *bool    `json:"no_network,omitempty"`
	Reach

	// Answer keeps no change. Only takes the turn back if it changed anything else.
	Answer *bool  `json:"answer,omitempty"`
	Only   []Path `json:"only,omitzero"`
	Check  string `json:"check,omitempty"`
	Commit *bool  `json:"commit,omitempty"`

	// Selection comes before Selections.
	Selection   *AgentSelection  `json:"selection,omitempty"`
	Selections  []AgentSelection `json:"selections,omitempty"`
	Attachments []Attachment     `json:"attachments,omitempty"`
	Skills      []Skill          `json:"skills,omitempty"`

	TimeoutMS      int64 `json:"timeout_ms,omitempty"`
	CheckTimeoutMS int64 `json:"check_timeout_ms,omitempty"`
}

// The most that one turn takes, in bytes.
const (
	MaxPromptBytes     = 1 << 20
	MaxSkillBytes      = 200 << 10
	MaxAttachmentBytes = 10 << 20
)

// AgentSelection is the place that a request is about. With a Message, it is a diagnostic, which needs no Path.
type AgentSelection struct {
	Path Path `json:"path,omitempty"`
	// Lines are counted from 1. Without them it is the whole file.
	StartLine int    `json:"start_line,omitempty"`
	EndLine   int    `json:"end_line,omitempty"`
	Message   string `json:"message,omitempty"`
}

// Attachment is a file or an image that the agent is given as data. Content travels in base64.
type Attachment struct {
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// Skill is a set of instructions for the agent.
type Skill struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}

// SkillList is a host's answer to skills.list. It answers skills.fetch, for each SkillName, with a Skill.
type SkillList struct {
	Skills []SkillName `json:"skills"`
}

// SkillName names one of a host's skills.
type SkillName struct {
	Name string `json:"name"`
}

// AgentResult says what a turn did. A turn that fails has it in ErrorData.
type AgentResult struct {
	Turn    string `json:"turn"`
	Session string `json:"session"`
	Agent   string `json:"agent"`
	Answer  string `json:"answer"`
	// Checkpoint restores the session to what it was before the turn.
	Checkpoint uint64 `json:"checkpoint"`
	// Changes are the turn's own, without what git ignores. ".git" stands for commits, refs and the index.
	Changes    List[AgentChange] `json:"changes"`
	OtherRoots *OtherRoots       `json:"other_roots,omitempty"`
	// TakenBack says that a gate dropped the changes.
	TakenBack bool `json:"taken_back"`
	// Check is the command that passed, if one ran.
	Check  string        `json:"check,omitempty"`
	Commit *CommitResult `json:"commit,omitempty"`
	// Network is set if the agent has a proxy or ports.
	Network *Network `json:"network,omitempty"`
	AgentUsage
}

// AgentChange is a path that a turn added, modified or deleted.
type AgentChange struct {
	Path Path       `json:"path"`
	Kind ChangeKind `json:"kind"`
}

// AgentUsage is what a turn, or one call of the CLI, took.
type AgentUsage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	DurationMS   int64 `json:"duration_ms"`
}

// RunAgent calls agent.run.
func (c *Client) RunAgent(ctx context.Context, params AgentParams) (AgentResult, error) {
	return call[AgentResult](ctx, c, "agent.run", params)
}

// ResumeAgent calls agent.resume.
func (c *Client) ResumeAgent(ctx context.Context, params AgentParams) (AgentResult, error) {
	return call[AgentResult](ctx, c, "agent.resume", params)
}

// MessageMode says when a message reaches the agent.
type MessageMode string

// The modes.
const (
	InterruptImmediate MessageMode = "interrupt_immediate"
	FinishStep         MessageMode = "finish_step"
	WaitForCompletion  MessageMode = "wait_for_completion"
)

// AgentMessageParams are the parameters of agent.message.
type AgentMessageParams struct {
	Session string `json:"session,omitempty"`
	Text    string `json:"text"`
	// Mode is FinishStep by default.
	Mode MessageMode `json:"mode,omitempty"`
}

// AgentTurn names a turn. In agent.stop, an empty Turn means the one that is running.
type AgentTurn struct {
	Session string `json:"session,omitempty"`
	Turn    string `json:"turn,omitempty"`
}

// MessageAgent calls agent.message, and returns the turn that took the message.
func (c *Client) MessageAgent(ctx context.Context, params AgentMessageParams) (AgentTurn, error) {
	return call[AgentTurn](ctx, c, "agent.message", params)
}

// StopAgent calls agent.stop. The turn's own call then ends as Cancelled, and says what is staged.
func (c *Client) StopAgent(ctx context.Context, params AgentTurn) (AgentTurn, error) {
	return call[AgentTurn](ctx, c, "agent.stop", params)
}

// AgentStatusParams are the parameters of agent.status. They mean what they do in AgentParams.
type AgentStatusParams struct {
	// Agent may be empty, for all of them.
	Agent   string   `json:"agent,omitempty"`
	Command Path     `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	Env     []Path   `json:"env,omitempty"`
}

// AgentStatus is the result of agent.status.
type AgentStatus struct {
	Agents List[AgentProgram] `json:"agents"`
}

// AgentProgram says whether one CLI is ready.
type AgentProgram struct {
	Agent     string `json:"agent"`
	Installed bool   `json:"installed"`
	Version   string `json:"version"`
	LoggedIn  bool   `json:"logged_in"`
	// Remedy is empty if it is ready.
	Remedy string `json:"remedy"`
}

// AgentStatus calls agent.status.
func (c *Client) AgentStatus(ctx context.Context, params AgentStatusParams) (AgentStatus, error) {
	return call[AgentStatus](ctx, c, "agent.status", params)
}

// The types of the events of a turn.
const (
	WorkerUpdate = "worker_update"
	CallStart    = "call_start"
	CallProgress = "call_progress"
	CallEnd      = "call_end"
)

// TurnState is how far a turn has come.
type TurnState string

// The states.
const (
	TurnQueued   TurnState = "queued"
	TurnRunning  TurnState = "running"
	TurnFinished TurnState = "finished"
	TurnFailed   TurnState = "failed"
)

// AgentEvent is the progress of a turn. A call is one start of the CLI: the first, or one for a message.
type AgentEvent struct {
	// Type travels in the header.
	Type  string `json:"-"`
	Turn  string `json:"turn"`
	Agent string `json:"agent"`

	// In WorkerUpdate. Ahead counts the turns before a queued one.
	State      TurnState `json:"state,omitempty"`
	Ahead      int       `json:"ahead,omitempty"`
	Checkpoint uint64    `json:"checkpoint,omitempty"`

	// CallProgress has one of these: the model's words as they come, what a tool is about to do, or
	// a remark from the CLI or stagefs.
	Text string `json:"text,omitempty"`
	Tool string `json:"tool,omitempty"`
	Note string `json:"note,omitempty"`

	// In CallEnd, and in the last WorkerUpdate.
	*AgentUsage
	Error string `json:"error,omitempty"`
}

// EventType implements EventBody.
func (e AgentEvent) EventType() string { return e.Type }
