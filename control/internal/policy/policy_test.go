package policy_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stagefs/control"
	"stagefs/control/internal/policy"
	"stagefs/control/internal/workspace"
)

// A machine is a home with the project ~/project in it.
type machine struct {
	t    *testing.T
	home string
	env  []string
}

// newMachine runs a script in the new home.
func newMachine(t *testing.T, script string, env ...string) machine {
	t.Helper()
	home := workspace.Resolve(t.TempDir())
	setUp := exec.Command("bash", "-ec", "mkdir project; "+script)
	setUp.Dir = home
	if output, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	m := machine{t: t, home: home, env: []string{"HOME=" + home}}
	for _, entry := range env {
		m.env = append(m.env, m.expand(entry))
	}
	return m
}

func (m machine) expand(text string) string { return strings.ReplaceAll(text, "$HOME", m.home) }

// try takes the parameters as the members of a JSON object.
func (m machine) try(command, params string, defaults policy.Defaults) (control.Policy, error) {
	m.t.Helper()
	request := policy.Request{Root: m.home + "/project", Argv: strings.Fields(command), Env: m.env}
	if err := json.Unmarshal([]byte("{"+m.expand(params)+"}"), &request.PolicyParams); err != nil {
		m.t.Fatal(err)
	}
	return policy.Resolve(request, defaults)
}

func (m machine) resolve(command, params string, defaults policy.Defaults) control.Policy {
	m.t.Helper()
	resolved, err := m.try(command, params, defaults)
	if err != nil {
		m.t.Fatalf("%s: %v", params, err)
	}
	return resolved
}

// existing lists, from the home, those of the paths that exist.
func (m machine) existing(paths []control.Path) string {
	var names []string
	for _, path := range paths {
		if _, err := os.Lstat(string(path)); err == nil {
			names = append(names, strings.TrimPrefix(string(path), m.home+"/"))
		}
	}
	return strings.Join(names, " ")
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestTheNetworkFollowsTheParametersAndTheProfile(t *testing.T) {
	m := newMachine(t, "")
	ports := policy.Defaults{Port: []control.PortMapping{{Inside: 3000}, {Inside: 5173}}}
	for _, each := range []struct {
		command, params string
		defaults        policy.Defaults
		want            string
	}{
		{"claude", ``, policy.Defaults{}, "<nil>"},
		{"sh", `"net": []`, policy.Defaults{}, "&{true [] [] }"},
		{"codex", `"net": ["a.test"]`, policy.Defaults{}, "&{true [a.test api.openai.com chatgpt.com auth.openai.com] [] }"},
		{"codex", `"net": ["a.test"], "profile": "none"`, policy.Defaults{}, "&{true [a.test] [] }"},
		{"codex", `"no_network": true, "port": [80]`, policy.Defaults{Net: []string{"a.test"}}, "&{false [] [80] }"},
		{"sh", `"net": ["a.test"]`, policy.Defaults{NoNetwork: true}, "&{true [a.test] [] }"},
		{"sh", `"port": [80]`, policy.Defaults{ProjectNet: []string{"a.test"}}, "&{true [] [80] }"},
		{"sh", `"port": ["4000:3000", "4000:3000"]`, ports, "&{true [] [4000:3000 5173] }"},
	} {
		wantEqual(t, each.command+" "+each.params, fmt.Sprint(m.resolve(each.command, each.params, each.defaults).Network), each.want)
	}
	check, err := policy.Resolve(policy.Request{Root: m.home, Unpublished: true}, ports)
	wantEqual(t, "a check", fmt.Sprint(check.Network, err), "&{true [] [] } <nil>")
}

func TestAShellKeepsTheOwnersRightsOnlyIfTheyUndoNoLimit(t *testing.T) {
	m := newMachine(t, "")
	for params, want := range map[string]bool{
		``: true, `"no_network": true`: true, `"pass_env": ["A=b"]`: true,
		`"confine": true`: false, `"hide": ["a"]`: false, `"hide": ["~/a"]`: false, `"hide_secrets": true`: false, `"net": []`: false, `"port": [80]`: false,
	} {
		wantEqual(t, params, policy.KeepsOwnerRights(m.resolve("sh", params, policy.Defaults{})), want)
	}
}

func TestOnlyTheCommandsOwnProfileIsMade(t *testing.T) {
	m := newMachine(t, "")
	for command, want := range map[string]string{"sh": "", "npm": ".npm", "codex": ".codex"} {
		var own []string
		for _, path := range m.resolve(command, `"confine": true`, policy.Defaults{}).ProfilePaths {
			if name := filepath.Base(string(path.Path)); path.Own {
				own = append(own, name)
			} else if name == ".codex" || name == ".claude" {
				t.Errorf("%s can write %s", command, name)
			}
		}
		wantEqual(t, command, strings.Join(own, " "), want)
	}
}

func TestWhichVariablesHoldSecrets(t *testing.T) {
	dropped := strings.Fields(`GITHUB_TOKEN=x npm_config__authToken=x AWS_SECRET_ACCESS_KEY=x AWS_ACCESS_KEY_ID=x OPENAI_API_KEY=x PGPASSWORD=x
		MYSQL_PWD=x STRIPE_APIKEY=x TOKEN2=x SENTRY_DSN=x SSH_AUTH_SOCK=/x OP_SESSION_me=x DATABASE_URL=postgres://me:made-up@db/x
		OTHER=ghp_madeupmadeupmadeup`)
	kept := strings.Fields(`PATH=/bin PWD=/ OLDPWD=/ GIT_AUTHOR_NAME=x XAUTHORITY=/x TOKENIZERS_PARALLELISM=x MAX_THINKING_TOKENS=1 KEYMAP=us
		SITE=https://example.com:8080/a@b https_proxy=http://me:made-up@proxy GIT_CONFIG_KEY_0=http.extraHeader
		ANTHROPIC_API_KEY=of-its-profile NPM_TOKEN=passed`)
	m := newMachine(t, "", slices.Concat(dropped, kept, []string{"GIT_CONFIG_VALUE_0=Authorization: Bearer x"})...)
	got := m.resolve("claude", `"hide_secrets": true, "pass_env": ["NPM_TOKEN", "NEW_KEY=given"]`, policy.Defaults{}).Env
	wantEqual(t, "the environment", fmt.Sprint(got[1:]), fmt.Sprint(append(kept, "GIT_CONFIG_VALUE_0=", "NEW_KEY=given")))
	wantEqual(t, "without the flag", fmt.Sprint(m.resolve("sh", ``, policy.Defaults{}).Env), fmt.Sprint(m.env))
}

func TestWhichPathsAreSecrets(t *testing.T) {
	m := newMachine(t, `mkdir -p .ssh .codex .claude .aws elsewhere/gh .config/gh dots/bin .npm; touch .claude.json agent k1 k2 dots/{key,bin/tool}
		chmod 755 dots/bin/tool; ln -s ../dots/key ../dots/bin/tool "$PWD" /etc/passwd .ssh`,
		"GH_CONFIG_DIR=$HOME/elsewhere/gh", "KUBECONFIG=$HOME/k1:$HOME/k2", "HISTFILE=/dev/null", "SSH_AUTH_SOCK=$HOME/agent")
	for _, each := range []struct{ command, params, want string }{
		{"sh", ``, ".aws .claude .claude.json .codex .config/gh .ssh agent dots/key elsewhere/gh k1 k2"},
		{"claude", ``, ".aws .codex .config/gh .ssh agent dots/key elsewhere/gh k1 k2"},
		{"codex", `, "allow": ["$HOME/.ssh", "$HOME/agent"]`, ".aws .claude .claude.json .config/gh elsewhere/gh k1 k2"},
		{"codex", `, "allow": ["$HOME/.config"], "hide": ["!~/.aws", "!~/k?"], "pass_env": ["SSH_AUTH_SOCK"]`,
			".claude .claude.json .config/gh .ssh dots/key elsewhere/gh"},
	} {
		resolved := m.resolve(each.command, `"hide_secrets": true`+each.params, policy.Defaults{})
		wantEqual(t, each.command+each.params, m.existing(resolved.HiddenPaths), each.want)
	}
}

func TestPatternsInTheHome(t *testing.T) {
	m := newMachine(t, `mkdir -p docs/deep/er 'a [b]' project/sub; touch docs/{a.pem,b,deep/er/c.pem} file; ln -s docs link; ln -s project/sub inside`)
	for _, each := range []struct{ patterns, hidden, shown, inProject string }{
		{`"~/docs", "~/docs/b", "*.key"`, "docs", "", "*.key"},
		{`"$HOME/file"`, "file", "", ""},
		{`"~/link"`, "docs", "", ""},
		{`"~/docs/**/*.pem"`, "docs/a.pem docs/deep/er/c.pem", "", ""},
		{`"~/docs/[!a]"`, "docs/b", "", ""},
		{`"~/docs/*/", "~/file/"`, "docs/deep", "", ""},
		{`"~/a \\[b]"`, "a [b]", "", ""},
		{`"~/docs", "!~/docs/b"`, "docs", "docs/b", ""},
		{`"!~/docs/b", "~/docs"`, "docs", "", ""},
		{`"~/docs/*", "!~/docs/b"`, "docs/a.pem docs/deep", "", ""},
		{`"~/project/*.pem", "~/inside", "!~/project/a.pem"`, "", "", "/*.pem /sub !/a.pem"},
	} {
		resolved := m.resolve("sh", `"hide": [`+each.patterns+`]`, policy.Defaults{})
		wantEqual(t, each.patterns, [3]string{m.existing(resolved.HiddenPaths), m.existing(resolved.ShownPaths), strings.Join(resolved.Hide, " ")},
			[3]string{each.hidden, each.shown, each.inProject})
	}
}

func TestBadParametersAreExplained(t *testing.T) {
	m := newMachine(t, `mkdir many; touch many/{0..2000}`)
	for params, want := range map[string]string{
		`"hide": ["~"]`:                 "is the whole home",
		`"hide": ["~/../x"]`:            ". or .. in it",
		`"hide": ["~/**/x"]`:            "would search the whole home",
		`"hide": ["~/[a"]`:              "open bracket",
		`"hide": ["~/.ssh\r"]`:          "not a single line",
		`"hide": ["~/many/*"]`:          "more than 2000 paths",
		`"allow": ["relative"]`:         "not an absolute path",
		`"pass_env": ["=x"]`:            "NAME or NAME=VALUE",
		`"net": [], "no_network": true`: "does not go with --net",
	} {
		if _, err := m.try("sh", params, policy.Defaults{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", params, err, want)
		}
	}
}
