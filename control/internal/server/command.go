package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/policy"
	"stagefs/control/sandbox"
)

// prepareCommand checks a client's command, and enters the view for it. The caller adds the streams
// to the Spec, and leaves the view.
func (c *conn) prepareCommand(ctx context.Context, command control.Command) (*inView, sandbox.Spec, error) {
	spec := sandbox.Spec{Argv: command.Argv}
	if callID(ctx) == nil {
		// Nothing could cancel a notification, and later calls would wait for it.
		return nil, spec, invalidf("a command needs a call with an id")
	}
	name, err := c.sessionName(command.Session)
	if err != nil {
		return nil, spec, err
	}
	if len(spec.Argv) == 0 || spec.Argv[0] == "" {
		return nil, spec, invalidf("argv needs a program, such as [\"sh\", \"-c\", \"make test\"]")
	}
	if slices.ContainsFunc(spec.Argv, hasNUL) {
		return nil, spec, invalidf("argv holds a NUL byte")
	}
	dir, err := storePaths([]control.Path{cmp.Or(command.Cwd, ".")})
	if err != nil {
		return nil, spec, err
	}
	spec.Dir = filepath.Join(c.workspace.Root, dir[0])
	env, err := c.callerEnv(nil)
	if err != nil {
		return nil, spec, err
	}
	bounds, err := c.commandPolicy(control.PolicyParams{
		Confine: command.Confine, Allow: command.Allow, Hide: command.Hide, NoNetwork: command.NoNetwork, PassEnv: command.PassEnv,
		Reach: command.Reach,
	}, spec.Argv, env)
	if err != nil {
		return nil, spec, err
	}
	for _, variable := range slices.Sorted(maps.Keys(command.Env)) {
		entry := variable + "=" + command.Env[variable]
		if variable == "" || strings.Contains(variable, "=") || hasNUL(entry) {
			return nil, spec, invalidf("env cannot set %.80q: a name is not empty and has no =, and nothing holds NUL", variable)
		}
		spec.Env = append(spec.Env, entry)
	}
	label := fmt.Sprintf("%.80s", strings.Join(spec.Argv, " "))
	view, err := c.enterView(ctx, name, strings.Join(strings.Fields(label), " "), bounds)
	if err != nil {
		return nil, spec, err
	}
	for _, dir := range view.ReadOnlyDirs {
		c.tell(ctx, "warning", "the git directory %s lies outside the project and cannot be staged, so it is read-only", dir.Display())
	}
	if view.Network != nil {
		for _, port := range view.Network.Ports {
			c.tell(ctx, "info", "%v", port)
		}
	}
	return view, spec, nil
}

// commandPolicy puts a call's parameters over the settings of run.
func (s *Server) commandPolicy(params control.PolicyParams, argv, env []string) (control.Policy, error) {
	loaded, err := s.loadSettings(env)
	if err != nil {
		return control.Policy{}, err
	}
	return policy.Resolve(policy.Request{PolicyParams: params, Root: s.workspace.Root, Argv: argv, Env: env}, loaded.ForRun())
}

// tellOfLeftovers names the processes that outlived a command.
func (c *conn) tellOfLeftovers(ctx context.Context, result sandbox.Result) {
	if len(result.Ended) > 0 {
		c.tell(ctx, "info", "ended what the command left running: %.1000s", strings.Join(result.Ended, ", "))
	}
}

func hasNUL(text string) bool { return strings.ContainsRune(text, 0) }
