package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"stagefs/control"
)

func (a *app) agentCommand() *cobra.Command {
	var options turnOptions
	command := &cobra.Command{
		Use:   "agent AGENT PROMPT [flags] [-- ARG...]",
		Short: "Run one headless turn of a coding agent, confined and with gates",
		Long: `Run one headless turn of a coding agent in the session, confined.

AGENT is claude, codex, gemini, opencode, qwen, copilot, a profile of your own,
or acp for any --command that speaks the Agent Client Protocol.

Progress goes to standard error, and the agent's answer to standard output. Its
changes stay staged unless --commit is given. A PROMPT of - is read from standard
input. Arguments after -- go to the agent's own program.`,
		Example: `  stagefs agent claude "fix the failing test"
  stagefs agent codex "handle the empty case" --only src --check 'make test' --commit
  stagefs agent claude "why is this slow?" --answer --select src/api.go:40-60
  stagefs agent acp "add a test" --command my-agent -- --acp`,
		Args: func(command *cobra.Command, args []string) error {
			if own, _ := splitAtDash(command, args); len(own) != 2 {
				return errors.New("agent needs the agent's name and one PROMPT; put the prompt in quotes")
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return []string{"acp", "claude", "codex", "copilot", "gemini", "opencode", "qwen"}, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(command *cobra.Command, args []string) error {
			own, passed := splitAtDash(command, args)
			options.params.Agent, options.params.Prompt, options.params.Args = own[0], own[1], passed
			t, params, err := a.prepareTurn(command, &options)
			if err != nil {
				return err
			}
			if params.Session, err = a.sessionForTurn(command, t, options.fresh, control.CreateParams{From: params.From, Branch: params.Branch}); err != nil {
				return err
			}
			return a.followTurn(command.Context(), t, params, t.RunAgent)
		},
	}
	options.addFlags(command)
	command.Flags().BoolVar(&options.fresh, "new", false, "make a fresh session, and print its name")
	addFromFlags(command, &options.params.From, &options.params.Branch)
	command.AddCommand(a.agentResumeCommand(), a.agentMessageCommand(), a.agentStopCommand(), a.agentStatusCommand())
	return command
}

func (a *app) agentResumeCommand() *cobra.Command {
	var options turnOptions
	var sendsComments bool
	command := &cobra.Command{
		Use:   "resume [PROMPT] [flags] [-- ARG...]",
		Short: "Continue the session's last conversation, under the same gates",
		Example: `  stagefs agent resume "also update the docs" --commit
  stagefs agent resume --comments`,
		Args: func(command *cobra.Command, args []string) error {
			if own, _ := splitAtDash(command, args); len(own) > 1 {
				return errors.New("resume takes one PROMPT; put it in quotes")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			own, passed := splitAtDash(command, args)
			options.params.Prompt, options.params.Args = strings.Join(own, ""), passed
			t, params, err := a.prepareTurn(command, &options)
			if err != nil {
				return err
			}
			// Following a mistyped session would create it.
			if _, err := t.Log(command.Context(), control.SessionParams{Session: params.Session}); err != nil {
				return err
			}
			if sendsComments {
				if params.Prompt, err = t.withComments(command.Context(), params.Prompt); err != nil {
					return err
				}
			}
			return a.followTurn(command.Context(), t, params, t.ResumeAgent)
		},
	}
	command.Flags().BoolVar(&sendsComments, "comments", false, "send the session's open review comments, after the PROMPT if there is one")
	options.addFlags(command)
	return command
}

func splitAtDash(command *cobra.Command, args []string) (own, passed []string) {
	if at := command.ArgsLenAtDash(); at >= 0 {
		return args[:at], args[at:]
	}
	return args, nil
}

// sessionForTurn makes a fresh session if the flag or the setting asks for one. A branch session, too,
// must be there before its events are followed.
func (a *app) sessionForTurn(command *cobra.Command, t *target, fresh bool, params control.CreateParams) (string, error) {
	ctx := command.Context()
	sessionChosen := a.session != "" || t.place.RunSocket != "" || t.place.Top != t.place.Root
	if settingDecides := !command.Flags().Changed("new") && !sessionChosen; settingDecides || fresh && t.place.RunSocket == "" {
		settings, err := t.RunSettings(ctx, control.RunSettingsParams{Env: environment()})
		if err != nil {
			return "", err
		}
		if fresh = fresh || settings.AgentNew; fresh && params.From == "" {
			params.From = settings.AgentFrom
		}
	}
	if !fresh && params.From+params.Branch == "" {
		return t.session, nil
	}
	if !fresh {
		params.Session, params.Reuse = t.session, true
		_, err := t.Create(ctx, params)
		return t.session, err
	}
	params.Session = a.session
	name, err := t.freshSession(ctx, params)
	if err == nil {
		a.hintSession = name
		a.warnf("new session %s", name)
	}
	return name, err
}

func (t *target) freshSession(ctx context.Context, params control.CreateParams) (string, error) {
	madeUp := params.Session == ""
	params.NewBranch = madeUp && params.Branch == ""
	for number := 1; ; number++ {
		if madeUp {
			params.Session = fmt.Sprintf("agent-%d", number)
		}
		_, err := t.Create(ctx, params)
		if err == nil || !madeUp || explain(err).Kind != control.Conflict {
			return params.Session, err
		}
	}
}

func (a *app) agentMessageCommand() *cobra.Command {
	var mode string
	command := &cobra.Command{
		Use:     "message TEXT",
		Short:   "Tell the session's running agent something",
		Example: `  stagefs agent message --mode interrupt_immediate "leave the lock file alone"`,
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			text, err := promptText(args[0], os.Stdin)
			if err != nil {
				return err
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			turn, err := t.MessageAgent(command.Context(), control.AgentMessageParams{Session: t.session, Text: text, Mode: control.MessageMode(mode)})
			if err != nil {
				return err
			}
			return a.report(turn, func(p *page) { p.linef("Sent to the agent in session %s.", turn.Session) })
		},
	}
	command.Flags().StringVar(&mode, "mode", string(control.FinishStep), "`WHEN` it gets it: interrupt_immediate, finish_step or wait_for_completion")
	return command
}

func (a *app) agentStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "stop",
		Short:   "Stop the session's running agent; its work stays staged",
		Example: `  stagefs -s fix agent stop`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			turn, err := t.StopAgent(command.Context(), control.AgentTurn{Session: t.session})
			if err != nil {
				return err
			}
			return a.report(turn, func(p *page) { p.linef("Stopping the agent in session %s.", turn.Session) })
		},
	}
}

func (a *app) agentStatusCommand() *cobra.Command {
	var program string
	command := &cobra.Command{
		Use:     "status [AGENT] [-- ARG...]",
		Short:   "Say whether the agents are installed and logged in",
		Example: `  stagefs agent status`,
		Args: func(command *cobra.Command, args []string) error {
			own, _ := splitAtDash(command, args)
			return cobra.MaximumNArgs(1)(command, own)
		},
		RunE: func(command *cobra.Command, args []string) error {
			own, passed := splitAtDash(command, args)
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params := control.AgentStatusParams{Agent: strings.Join(own, ""), Args: passed, Command: t.program(program), Env: environment()}
			status, err := t.AgentStatus(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(status, func(p *page) { describeAgents(p, status) })
		},
	}
	command.Flags().StringVar(&program, "command", "", "the agent's `PROGRAM`")
	return command
}

func describeAgents(p *page, status control.AgentStatus) {
	for _, agent := range status.Agents {
		name := strings.TrimSpace(agent.Agent + " " + agent.Version)
		switch {
		case !agent.Installed:
			p.linef("%s: not installed. %s", name, agent.Remedy)
		case !agent.LoggedIn:
			p.linef("%s: not logged in. %s", name, agent.Remedy)
		default:
			p.linef("%s: logged in", name)
		}
	}
}
