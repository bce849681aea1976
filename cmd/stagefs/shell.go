package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stagefs/control/sandbox"
)

var (
	//go:embed prompt/bashrc
	bashrc string
	//go:embed prompt/bashenv
	bashenv string
	//go:embed prompt/zshenv
	zshenv string
	//go:embed prompt/zshrc
	zshrc string
	//go:embed prompt/init.fish
	fishInit string
)

func (a *app) shellCommand() *cobra.Command {
	options := runOptions{isShell: true}
	var asStarted bool
	command := &cobra.Command{
		Use:   "shell",
		Short: "Start $SHELL with its writes to the project staged",
		Long: `Start $SHELL with the session's view at the project's own path.

The shell keeps your rights, so "stagefs commit" works inside it. A shell that
is confined or hides paths does not, and neither does a "stagefs run" inside one.`,
		Example: "  stagefs -s experiment shell",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if asStarted {
				options.prepare, options.again = a.asStarted, "stagefs shell --as-started"
			}
			return a.runShell(command.Context(), options)
		},
	}
	options.addFlags(command)
	command.Flags().BoolVar(&asStarted, "as-started", false, "within the limits that the session remembers from start")
	for _, other := range []string{"new", "from", "branch"} {
		command.MarkFlagsMutuallyExclusive("as-started", other)
	}
	options.policy.set.VisitAll(func(other *pflag.Flag) { command.MarkFlagsMutuallyExclusive("as-started", other.Name) })
	return command
}

func (a *app) runShell(ctx context.Context, options runOptions) error {
	scratch, err := os.MkdirTemp("", "stagefs-prompt-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	spec, err := shellSpec(cmp.Or(os.Getenv("SHELL"), "/bin/sh"), scratch)
	if err != nil {
		return err
	}
	spec.Owner, spec.ReadOnly = true, []string{scratch} // or a private /tmp would hide it
	return a.runInView(ctx, options, spec)
}

// shellSpec starts a shell so that its prompt shows the session, and each line is a step. Start-up files go in scratch.
func shellSpec(shell, scratch string) (sandbox.Spec, error) {
	spec := sandbox.Spec{Argv: []string{shell}, Env: append(os.Environ(), "_STAGEFS_PROGRAM="+ownPath())}
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return spec, err
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(scratch, name), []byte(text), 0o600) }
	switch filepath.Base(shell) {
	case "bash":
		if !isTerminal(os.Stdin) || !isTerminal(os.Stderr) {
			spec.Env = append(spec.Env, "_STAGEFS_BASH_ENV="+os.Getenv("BASH_ENV"), "BASH_ENV="+filepath.Join(scratch, "bashenv"))
			return spec, write("bashenv", bashenv)
		}
		spec.Argv = append(spec.Argv, "--rcfile", filepath.Join(scratch, "bashrc"))
		return spec, write("bashrc", bashrc)
	case "zsh":
		if own, set := os.LookupEnv("ZDOTDIR"); set {
			spec.Env = append(spec.Env, "_STAGEFS_ZDOTDIR="+own)
		}
		spec.Env = append(spec.Env, "ZDOTDIR="+scratch)
		return spec, errors.Join(write(".zshenv", zshenv), write(".zshrc", zshrc))
	case "fish":
		spec.Argv = append(spec.Argv, "--init-command", fishInit)
	default:
		// A plain sh does not tell what was typed, so its name labels what it writes itself.
		const endStep = `$("$_STAGEFS_PROGRAM" hook -- sh >/dev/null 2>&1)`
		spec.Env = append(spec.Env, "PS1="+endStep+"(stagefs:${STAGEFS_SESSION}) "+cmp.Or(os.Getenv("PS1"), "$ "))
	}
	return spec, nil
}
