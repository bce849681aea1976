package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/hint"
	"stagefs/control/sandbox"
)

func (a *app) startCommand() *cobra.Command {
	var options runOptions
	var reset bool
	command := &cobra.Command{
		Use:   "start NAME [flags] [-- CMD [ARG...]]",
		Short: "Start or resume a task, on its own branch and within safe limits",
		Long: `Run a command in the session NAME, with the safe choices made: on a branch of
its own from HEAD, confined, with secrets hidden, and with a network that leads
only to the agent's own hosts and the package registries.

The same NAME resumes. The session remembers these limits and the flags below,
also for its checks and for shells opened from the dashboard.

CMD defaults to the setting start.command, else to your shell.`,
		Example: `  stagefs start retry -- claude
  stagefs start docs --from main --net docs.example.org -- codex
  stagefs start spike --profile claude    # a shell in which claude works`,
		Args: func(command *cobra.Command, args []string) error {
			switch dash := command.ArgsLenAtDash(); {
			case len(args) == 0 || dash == 0 || args[0] == "":
				return errors.New("start needs a name for the task")
			case len(args) > 1 && dash != 1:
				return errors.New("start takes one name; put -- before the command")
			case a.session != "" && a.session != args[0]:
				return errors.New("start names its session itself, so leave out -s")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			a.session = args[0]
			options.prepare = func(ctx context.Context, t *target, flags control.PolicyParams, spec *sandbox.Spec) (control.PolicyParams, error) {
				return a.startTask(ctx, t, spec, control.StartParams{
					Session: args[0], New: options.fresh, From: options.from, Branch: options.branch,
					Policy: flags, Reset: reset, Argv: wirePaths(args[1:]), Env: environment(),
				})
			}
			options.again = strings.Join(slices.Concat([]string{"stagefs", "start", hint.Word(args[0])}, commandWords(args[1:])), " ")
			return a.runShell(command.Context(), options)
		},
	}
	options.addFlags(command)
	options.addHooksFlag(command)
	flags := command.Flags()
	flags.BoolVar(&reset, "reset", false, "forget the flags of earlier starts")
	flags.Lookup("new").Usage = "refuse to resume a session that exists"
	flags.Lookup("from").Usage = "start the session's branch from the git `REVISION` (default HEAD)"
	flags.Lookup("net").Usage = "also reach `HOST[:PORT]`, *.DOMAIN or @github (repeatable)"
	flags.Lookup("profile").Usage = "give a shell or a wrapper the hosts and credentials of the agent `NAME`"
	for _, safe := range []string{"confine", "hide-secrets"} {
		flags.Lookup(safe).Usage += "; on unless =false"
	}
	return command
}

// startTask makes or resumes the session, and says so. spec comes with the user's shell, and leaves with the task's command.
func (a *app) startTask(ctx context.Context, t *target, spec *sandbox.Spec, params control.StartParams) (control.PolicyParams, error) {
	started, err := t.StartSession(ctx, params)
	if err != nil {
		return started.Policy, err
	}
	spec.Owner = false // whatever the flags have turned off, a task cannot land its own work
	if len(started.Argv) > 0 {
		*spec = sandbox.Spec{Argv: plainPaths(started.Argv), Env: os.Environ()}
	}
	switch {
	case started.Created && started.Branch != "":
		a.warnf("started session %s on the branch %q, from %q; your checkout stays as it is", started.Session, started.Branch, started.From)
	case started.Created:
		a.warnf("%s, so session %s is a live one: it shows your files as they are, and stages its writes", started.WhyLive, started.Session)
	case started.Branch != "":
		a.warnf("resumed session %s on the branch %q", started.Session, started.Branch)
	default:
		a.warnf("resumed the live session %s", started.Session)
	}
	if err := a.showNotices(ctx, t); err != nil {
		return started.Policy, err
	}
	shown := started.Policy
	shown.Net = slices.Concat(shown.Net, started.SettingsHosts)
	a.warnf("%s", describeLimits(shown, started.Agents))
	if len(started.Argv) == 0 && len(started.Agents) == 0 {
		a.warnf("this shell has no agent's hosts or credentials; to run one in it, add --profile with its name, such as claude")
	}
	a.warnf("next: `stagefs dashboard` follows the work, and `stagefs review` lands it")
	return started.Policy, nil
}

func describeLimits(policy control.PolicyParams, agents []string) string {
	isOn := func(flag *bool) bool { return flag != nil && *flag }
	confinement, secrets := "confined", "secrets hidden"
	if !isOn(policy.Confine) && len(policy.Allow) == 0 {
		confinement = "NOT confined"
	}
	if !isOn(policy.HideSecrets) {
		secrets = "secrets NOT hidden"
	}
	network := "no network"
	if !isOn(policy.NoNetwork) {
		var hosts []string
		for _, agent := range agents {
			hosts = append(hosts, agent+"'s hosts")
		}
		network = "network limited to " + listSome(append(hosts, policy.Net...))
	}
	limits := fmt.Sprintf("%s, %s, %s", confinement, secrets, network)
	if len(policy.Allow) > 0 {
		limits += "; writable: " + listSome(plainPaths(policy.Allow))
	}
	return limits
}

// asStarted puts a shell under the policy that its session remembers, if it has one.
func (a *app) asStarted(ctx context.Context, t *target, flags control.PolicyParams, spec *sandbox.Spec) (control.PolicyParams, error) {
	remembered, err := t.SessionPolicy(ctx, control.SessionPolicyParams{Session: t.session, Env: environment()})
	if err != nil || remembered.Policy == nil {
		return flags, err
	}
	policy := *remembered.Policy
	policy.Port, spec.Owner = nil, false // the ports are the task's own command's
	var agents []string
	if policy.Profile != "" && policy.Profile != control.NoProfile {
		agents = []string{policy.Profile}
	}
	a.warnf("shell in session %s: %s", t.session, describeLimits(policy, agents))
	return policy, nil
}
