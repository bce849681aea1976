package control

import (
	"context"
	"time"
)

// Step is the writes of one command, or of several that wrote at the same time.
type Step struct {
	// ID is "@" and its number in the session.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Command joins the labels that Commands has.
	Command  string       `json:"command"`
	Commands List[string] `json:"commands"`
	Paths    List[Path]   `json:"paths"`
	// IgnoredFiles counts those that it wrote and that are not kept.
	IgnoredFiles int `json:"ignored_files"`
	// Git says that it changed git's state, and Open that its command may write more.
	Git  bool `json:"git"`
	Open bool `json:"open"`
	// Prompt caused it, if that is known. PromptID is "p" and the prompt's number in the session.
	Prompt   string `json:"prompt,omitempty"`
	PromptID string `json:"prompt_id,omitempty"`
	// OtherPaths lie in other roots.
	OtherPaths List[Path] `json:"other_paths,omitempty"`
}

// StepsParams are the parameters of session.steps.
type StepsParams struct {
	Session string `json:"session,omitempty"`
	// Paths keeps the steps that changed something at or below them.
	Paths []Path `json:"paths,omitzero"`
	// Limit keeps only so many of the newest; 0 keeps all.
	Limit int `json:"limit,omitempty"`
}

// Steps is the result of session.steps, newest first.
type Steps struct {
	Session string     `json:"session"`
	Steps   List[Step] `json:"steps"`
}

// Steps calls session.steps.
func (c *Client) Steps(ctx context.Context, params StepsParams) (Steps, error) {
	return call[Steps](ctx, c, "session.steps", params)
}

// ShowParams are the parameters of session.show.
type ShowParams struct {
	Session string `json:"session,omitempty"`
	// Step is the ID of a step, or of a prompt.
	Step  string `json:"step"`
	Paths []Path `json:"paths,omitzero"`
	// Stat and Stream are as in DiffParams.
	Stat   bool `json:"stat,omitempty"`
	Stream bool `json:"stream,omitempty"`
}

// Shown is a step with its patch; or the first step of a prompt, with the patch of all.
type Shown struct {
	Step
	Diff
}

// Show calls session.show.
func (c *Client) Show(ctx context.Context, params ShowParams) (Shown, error) {
	return call[Shown](ctx, c, "session.show", params)
}

// RewindParams are the parameters of session.rewind.
type RewindParams struct {
	Session string `json:"session,omitempty"`
	// Step is the ID of a step, or of a prompt.
	Step string `json:"step,omitempty"`
	// Prompt goes back to before the prompt that Step belongs to; with no Step, the last prompt.
	Prompt bool `json:"prompt,omitempty"`
}

// RevertParams are the parameters of session.revert.
type RevertParams struct {
	Session string `json:"session,omitempty"`
	Step    string `json:"step"`
}

// RewindResult is the result of session.rewind and session.revert.
type RewindResult struct {
	Session string `json:"session"`
	// Step is the first that was taken back.
	Step string `json:"step"`
	// Paths has what changed in the view. MergedPaths are those that kept later edits.
	Paths       List[Path] `json:"paths"`
	MergedPaths List[Path] `json:"merged_paths"`
	// KeptPaths stay as they are, since going back would lose what no step wrote.
	KeptPaths List[PathReason] `json:"kept_paths"`
	// Git says that git's state went back too.
	Git bool `json:"git"`
	// Notes says, a sentence each, what was left alone.
	Notes      List[string] `json:"notes"`
	OtherRoots *OtherRoots  `json:"other_roots,omitempty"`
}

// Rewind calls session.rewind.
func (c *Client) Rewind(ctx context.Context, params RewindParams) (RewindResult, error) {
	return call[RewindResult](ctx, c, "session.rewind", params)
}

// Revert calls session.revert.
func (c *Client) Revert(ctx context.Context, params RevertParams) (RewindResult, error) {
	return call[RewindResult](ctx, c, "session.revert", params)
}

// BlameParams are the parameters of session.blame.
type BlameParams struct {
	Session string `json:"session,omitempty"`
	Path    Path   `json:"path"`
}

// Blame is a text file of the view, line by line.
type Blame struct {
	Path  Path             `json:"path"`
	Lines List[BlamedLine] `json:"lines"`
	// Steps has those that the lines name, newest first, without their paths.
	Steps List[Step] `json:"steps"`
}

// BlamedLine is one line with the step that wrote it.
type BlamedLine struct {
	// Line counts from 1.
	Line int `json:"line"`
	// Step is empty for a line that no step wrote.
	Step string `json:"step"`
	// Text is without its line feed.
	Text Text `json:"text"`
}

// Blame calls session.blame.
func (c *Client) Blame(ctx context.Context, params BlameParams) (Blame, error) {
	return call[Blame](ctx, c, "session.blame", params)
}

// InputParams are the parameters of session.input.
type InputParams struct {
	Session string `json:"session,omitempty"`
	// Prompt puts the steps from now on under it. If both are empty, the last prompt has ended.
	Prompt string `json:"prompt,omitempty"`
	// Typed is a command line for an interactive shell. It labels what the shell writes itself.
	Typed string `json:"typed,omitempty"`
}

// Input calls session.input.
func (c *Client) Input(ctx context.Context, params InputParams) error {
	_, err := call[None](ctx, c, "session.input", params)
	return err
}

// SessionStep is the event for a step that has closed.
type SessionStep struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	// Truncated says that too much changed for Paths to name it all.
	Paths      List[Path]  `json:"paths"`
	Truncated  bool        `json:"truncated"`
	Git        bool        `json:"git"`
	Prompt     string      `json:"prompt,omitempty"`
	PromptID   string      `json:"prompt_id,omitempty"`
	OtherRoots *OtherRoots `json:"other_roots,omitempty"`
}

// EventType implements EventBody.
func (SessionStep) EventType() string { return "session.step" }
