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
	clis, command := adapter.All(), string(params.Command)
	if params.Agent != "" {
		cli, err := adapter.Named(params.Agent)
		if err != nil {
			return control.AgentStatus{}, invalidf("%v", err)
		}
		clis, command = []adapter.Adapter{cli}, cmp.Or(command, caller.Settings.Agent.Command)
	} else if command != "" {
		return control.AgentStatus{}, invalidf("a command needs the name of its agent")
	}
	var status control.AgentStatus
	for _, cli := range clis {
		request := policy.Request{Root: m.root, Argv: []string{cli.Name}, Env: caller.Env, Unpublished: true}
		bounds, err := policy.Resolve(request, caller.Settings.ForAgent())
		if err != nil {
			return status, err
		}
		if err := probe(ctx, bounds, func(execute Executor) error {
			program, err := examine(ctx, cli, sandbox.Spec{Argv: []string{cmp.Or(command, cli.Name)}}, execute)
			status.Agents = append(status.Agents, program)
			return err
		}); err != nil {
			return status, err
		}
	}
	return status, nil
}

func examine(ctx context.Context, cli adapter.Adapter, spec sandbox.Spec, execute Executor) (control.AgentProgram, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	program, command := control.AgentProgram{Agent: cli.Name}, spec.Argv[0]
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
	if errors.Is(err, context.DeadlineExceeded) {
		program.Remedy = fmt.Sprintf("%s gave no answer in %v. Start it by hand to see what it waits for.", cli.Title, probeTimeout)
		return program, nil
	}
	if program.LoggedIn = result.ExitCode == 0; !program.LoggedIn {
		program.Remedy = cli.Login
	}
	return program, err
}
