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
	"stagefs/control/internal/settings"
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
	if spec.Env, err = c.callerEnv(nil); err != nil {
		return nil, spec, err
	}
	loaded, err := c.loadSettings(spec.Env)
	if err != nil {
		return nil, spec, err
	}
	if err := confineCommand(&spec, command, loaded.Run); err != nil {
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
	view, err := c.enterView(ctx, name, control.BeginRunParams{
		Label: strings.Join(strings.Fields(label), " "), Hide: slices.Concat(loaded.Run.Hide, command.Hide),
	})
	if err != nil {
		return nil, spec, err
	}
	for _, dir := range view.ReadOnlyDirs {
		c.tell(ctx, "warning", "the git directory %s lies outside the project and cannot be staged, so it is read-only", dir.Display())
	}
	return view, spec, nil
}

// confineCommand puts the call's parameters over the settings, as run does with its flags.
func confineCommand(spec *sandbox.Spec, command control.Command, defaults settings.Run) error {
	spec.Confine = *cmp.Or(command.Confine, &defaults.Confine) || len(command.Allow) > 0
	spec.NoNetwork = *cmp.Or(command.NoNetwork, &defaults.NoNetwork)
	if spec.Confine {
		spec.Allow = defaults.Allow
	}
	for _, path := range command.Allow {
		if !filepath.IsAbs(string(path)) || hasNUL(string(path)) {
			return invalidf("allow holds %.200q, which is not an absolute path", string(path))
		}
		spec.Allow = append(spec.Allow, filepath.Clean(string(path)))
	}
	return nil
}

// tellOfLeftovers names the processes that outlived a command.
func (c *conn) tellOfLeftovers(ctx context.Context, result sandbox.Result) {
	if len(result.Ended) > 0 {
		c.tell(ctx, "info", "ended what the command left running: %.1000s", strings.Join(result.Ended, ", "))
	}
}

func hasNUL(text string) bool { return strings.ContainsRune(text, 0) }
