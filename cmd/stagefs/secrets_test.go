package main_test

import (
	"os"
	"strings"
	"testing"

	"stagefs/control"
)

// writeFiles defines a shell function that makes files, each of which holds "holds" and its own base name.
const writeFiles = `write() { for file; do mkdir -p "$(dirname "$file")"; echo "holds ${file##*/}" >"$file"; done; }
`

// readable prints the names of those files that can be read, anywhere in the home or the project.
const readable = `grep -RhsD skip --exclude-dir=stagefs --exclude-dir=.git '^holds ' ~ . | cut -c7- | sort -u | xargs`

func TestHideSecretsHidesKeysAlsoBehindLinks(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(writeFiles + `git init -q; write tracked.pem; git add .; write .env.local .env.example
		write ~/notes ~/.ssh/id ~/.netrc ~/.bash_history ~/.config/gh/hosts.yml ~/.codex/auth.json ~/dotfiles/{aws,gnupg/ring,plain} ~/vault/dotenv
		mkdir ~/.aws; ln -s ../dotfiles/aws ~/.aws/credentials; ln -s dotfiles/gnupg ~/.gnupg; ln -s ~/.ssh/id link; ln -s ~/vault/dotenv .env`)
	const harmless = ".env.example notes plain tracked.pem\n"
	for _, flags := range []string{`--hide-secrets`, `--hide-secrets --confine`} {
		wantEqual(t, flags, p.limited(flags, readable).stdout, harmless)
	}
	wantEqual(t, "opened again", p.limited(`--hide-secrets --allow ~/.aws --allow ~/.netrc --allow .env.local`, readable).stdout,
		".env.example .env.local .netrc aws notes plain tracked.pem\n")
	wantEqual(t, "with a profile", p.limited(`--hide-secrets --profile codex`, readable).stdout, ".env.example auth.json notes plain tracked.pem\n")
	wantEqual(t, "on the run's socket", whichSucceed(p, []string{"--hide-secrets"},
		`stagefs call fs.read '{"path": ".env.local"}'`, `stagefs call fs.read '{"path": "link"}'`, `echo key >>~/.netrc`, `touch ~/.ssh/new`), "")

	command := script(readable)
	command.HideSecrets = new(true)
	wantEqual(t, "exec.run", mustExec(t, p.dialOwner(), control.ExecParams{Command: command}).Stdout, harmless)
	p.sh(`echo 'run.hide-secrets = true' > .stagefs.toml`)
	wantContains(t, p.execute(4, "stagefs", "commit", "--check", readable+"; false").stderr, harmless)
	wantEqual(t, "turned off", p.limited(`--hide-secrets=false`, readable).stdout, p.sh(readable+" || true"))
}

func TestHideSecretsDropsTokens(t *testing.T) {
	p := newAgentProject(t)
	for _, name := range []string{"GITHUB_TOKEN", "NPM_TOKEN", "ANTHROPIC_API_KEY", "EDITOR"} {
		p.setenv(name, "made-up")
	}
	const everywhere = `cat /proc/[0-9]*/environ 2>/dev/null | tr '\0' '\n' | grep =made-up | cut -d= -f1 | sort -u | xargs`
	wantEqual(t, "any command", p.limited(`--hide-secrets --env NPM_TOKEN`, everywhere).stdout, "EDITOR NPM_TOKEN\n")
	wantContains(t, p.stagefs("run", "--hide-secrets", "claude", everywhere), "\nANTHROPIC_API_KEY EDITOR\n")

	// A model's own script does not pass for an agent.
	p.sh(`echo 'run.hide-secrets = true' > .stagefs.toml; echo 'echo $EDITOR:$ANTHROPIC_API_KEY:' > claude; chmod +x claude`)
	wantContains(t, startToolServer(p, "stagefs", "mcp").use("exec", `{"argv": ["./claude"]}`), "made-up::")
}

func TestHideTakesPatternsInTheHome(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.real = p.home + "/work/project"
	noError(t, os.MkdirAll(p.real, 0o755))
	p.sh(writeFiles + `write own inside.pem ~/work/other/{a.pem,b} ~/'odd name'/c ~/papers/{d,e}`)
	for flags, want := range map[string]string{
		`--hide '~/work/**/*.pem' --hide '~/odd name/'`:  "b d e own",
		`--hide ~/papers --hide '!~/papers/e' --confine`: "a.pem b c e inside.pem own",
		`--hide '~/*'`: "inside.pem own",
	} {
		wantEqual(t, flags, strings.TrimSpace(p.limited(flags, readable).stdout), want)
	}
	wantContains(t, p.shExit(2, `stagefs run --hide '~/**/*.pem' true`).stderr, "would search the whole home")
}

func TestASecretStaysHiddenWhenItIsReplaced(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo old > ~/.netrc`)
	run := p.startTurn("stagefs", "run", "--hide-secrets", "sh", "-c", `echo waiting >&2
		until [ -e ~/saved ] && [ ! -s ~/.netrc ]; do sleep 0.02; done; cat ~/.netrc`)
	run.awaitProgress("waiting")
	p.sh(`echo new > ~/next; mv ~/next ~/.netrc; touch ~/saved`)
	wantEqual(t, "what the run reads", run.finish(0).stdout, "")
	wantEqual(t, "the real file", p.sh(`cat ~/.netrc`), "new\n")
}

func TestAUsersProfileOpensItsPathsOnlyToItsCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("TOOL_TOKEN", "made-up")
	p.sh(`mkdir -p ~/.config/stagefs; cat > ~/.config/stagefs/config.toml <<-'END'
		[profile.tool]
		commands = ["tool"]
		writes = ["$TOOL_HOME|~/.tool"]
		env = ["TOOL_*"]
		END
		printf '#!/bin/sh\necho "$1:$TOOL_TOKEN" >> ~/.tool/log\n' > ../bin/tool; chmod +x ../bin/tool`)
	p.sh(`stagefs run --confine true; [ ! -e ~/.tool ] && [ ! -e ~/.claude ]`)
	p.sh(`run='stagefs run --confine --hide-secrets'
		$run tool itself; $run sh -c 'tool wrapped' || true; $run --profile tool sh -c 'tool named'`)
	wantEqual(t, "what reached the real home", p.sh(`cat ~/.tool/log`), "itself:made-up\nnamed:made-up\n")
}

func TestAgentStatusHasTheLimitsOfATurn(t *testing.T) {
	p := newAgentProject(t)
	p.sh(writeFiles + `write .env ~/.ssh/id ~/notes; printf '[agent]\nhide-secrets = true\nno-network = true\n' > .stagefs.toml`)
	noError(t, os.WriteFile(p.top+"/bin/probe", []byte("#!/bin/bash\ntouch made\n{ "+readable+"; readlink /proc/self/ns/net; } > ~/.claude/saw\n"), 0o755))
	p.stagefs("call", "agent.status", `{"agent": "claude", "command": "probe"}`)
	files, network, _ := strings.Cut(p.sh(`cat ~/.claude/saw`), "\n")
	wantEqual(t, "what it read", files, "notes")
	wantEqual(t, "has a network of its own", strings.HasPrefix(network, "net:") && network != p.sh(`readlink /proc/self/ns/net`), true)
	wantEqual(t, "changes", p.changes(), "")
	wantContains(t, p.stagefs("log", "--audit"), "agent.status")
}
