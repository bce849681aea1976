package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"stagefs/control"
	"stagefs/control/internal/agent/adapter"
	"stagefs/control/internal/policy"
	"stagefs/control/sandbox"
)

const probeTimeout = 30 * time.Second

// Prober lends use a view of the project whose commands run under a policy, and whose changes are dropped.
type Prober func(ctx context.Context, bounds control.Policy, use func(Executor) error) error

// Status asks the CLIs whether they are ready. They run under a turn's policy, so that the answer holds there.
func (m *Manager) Status(ctx context.Context, params control.AgentStatusParams, caller Caller, probe Prober) (control.AgentStatus, error) {
	clis := adapter.All(caller.Settings.Profiles)
	if params.Agent != "" {
		cli, err := namedAgent(params.Agent, cmp.Or(string(params.Command), caller.Settings.Agent.Command), caller)
		if err != nil {
			return control.AgentStatus{}, err
		}
		clis = []adapter.Adapter{cli}
	} else if params.Command != "" || len(params.Args) > 0 {
		return control.AgentStatus{}, invalidf("a command needs the name of its agent")
	}
	var status control.AgentStatus
	for _, cli := range clis {
		request := policy.Request{Root: m.root, Argv: profileArgv(cli, params.Args), Env: caller.Env, Unpublished: true}
		bounds, err := policy.Resolve(request, caller.Settings.ForAgent())
		if err != nil {
			return status, err
		}
		if err := probe(ctx, bounds, func(execute Executor) error {
			ctx, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			examine := examineByOptions
			if cli.SpeaksACP {
				examine = examineByTalking
			}
			program, err := examine(ctx, cli, adapter.Call{Args: params.Args, Dir: m.root}, execute)
			if errors.Is(err, context.DeadlineExceeded) {
				program.Remedy, err = fmt.Sprintf("%s gave no answer in %v. Start it by hand to see what it waits for.", cli.Title, probeTimeout), nil
			}
			status.Agents = append(status.Agents, program)
			return err
		}); err != nil {
			return status, err
		}
	}
	return status, nil
}

// examineByTalking takes an ACP agent to be logged in if it opens a conversation.
func examineByTalking(ctx context.Context, cli adapter.Adapter, call adapter.Call, execute Executor) (control.AgentProgram, error) {
	program, plan := control.AgentProgram{Agent: cli.Name}, cli.Start(call)
	var problem string
	spec := sandbox.Spec{Argv: append([]string{cli.Program}, plan.Args...), SpeaksACP: true}
	result, stderr, err := talkTo(ctx, execute, spec, plan.Talk, func(event adapter.Event) {
		switch event.Kind {
		case adapter.Introduced:
			program.Installed, program.Version = true, oneLine(event.Text, 100)
		case adapter.Began:
			program.LoggedIn = true
		case adapter.Failed:
			problem = event.Text
		}
	})
	problem = oneLine(cmp.Or(problem, fmt.Sprintf("it exits with status %d: %s", result.ExitCode, stderr)), maxRemark)
	switch {
	case err != nil:
		program.Installed = true
	case program.LoggedIn:
	case program.Installed:
		program.Remedy = fmt.Sprintf("%s (%s)", cli.Login, problem)
	case result.ExitCode == notFound:
		program.Remedy = cli.Install
	default:
		program.Remedy = fmt.Sprintf("%q does not speak ACP; %s. %s", cli.Program, problem, cli.Install)
	}
	return program, err
}

func examineByOptions(ctx context.Context, cli adapter.Adapter, _ adapter.Call, execute Executor) (control.AgentProgram, error) {
	program, command := control.AgentProgram{Agent: cli.Name}, cli.Program
	var spec sandbox.Spec
	version := regexp.MustCompile(`\d+\.\d+[\w.+-]*`)
	lines := &lineWriter{limit: maxRemark, tooLong: func() {}, line: func(line []byte) {
		program.Version = cmp.Or(program.Version, string(version.Find(line)))
	}}
	spec.Argv, spec.Stdout = []string{command, "--version"}, lines
	result, stderr, err := execute(ctx, spec)
	lines.flush()
	if program.Installed = err != nil || result.ExitCode == 0; !program.Installed {
		if program.Version, program.Remedy = "", cli.Install; result.ExitCode != notFound {
			program.Remedy = fmt.Sprintf("`%s --version` exits with status %d: %s. %s", command, result.ExitCode, oneLine(stderr, maxRemark), cli.Install)
		}
		return program, nil
	}
	if err == nil {
		spec.Argv, spec.Stdout = append([]string{command}, cli.LoginArgs...), nil
		result, _, err = execute(ctx, spec)
	}
	if program.LoggedIn = err == nil && result.ExitCode == 0; !program.LoggedIn {
		program.Remedy = cli.Login
	}
	return program, err
}
