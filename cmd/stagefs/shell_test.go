package main_test

import "testing"

func TestShellShowsItsSessionInTheUsersOwnPrompt(t *testing.T) {
	t.Parallel()
	// Each prompt is rebuilt before it is shown, as frameworks do, and shows the last exit status.
	const bash = `echo 'PROMPT_COMMAND="PS1=\"own \$?> \""' >~/.bashrc`
	const zsh = `echo 'own() { PROMPT="own %?> " }; precmd_functions+=(own)'`
	for name, c := range map[string]struct{ shell, setUp, flag string }{
		"bash":          {"bash", bash, "--keep=false"},
		"confined bash": {"bash", bash, "--confine"},
		"zsh":           {"zsh", zsh + ` >~/.zshrc`, "--keep=false"},
		"zsh elsewhere": {"zsh", `mkdir ~/z; echo 'ZDOTDIR=~/z' >~/.zshenv; ` + zsh + ` >~/z/.zshrc`, "--keep=false"},
		"fish": {"fish", `mkdir -p ~/.config/fish ~/.local/share/fish/generated_completions
			echo 'function fish_prompt; echo "own $status> "; end' >~/.config/fish/config.fish`, "--keep=false"},
		"dash": {"dash", `echo 'PS1="$PS1"'"'own \$?> '" >~/dashrc`, "--keep=false"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			p.sh(c.setUp)
			p.setenv("SHELL", c.shell)
			p.setenv("ENV", p.home+"/dashrc")
			k := onTerminal(p, "stagefs", "-s", "work", "shell", c.flag)
			k.press("", "(stagefs:work) ", "own 0> ")
			k.press("sh -c 'echo \"[$ZDOTDIR]\" >made; exit 3'\n", "(stagefs:work) ", "own 3> ")
			k.press("exit\n", "stagefs: 1 change ", "staged in session work")
			wantEqual(t, "ZDOTDIR for programs", p.stagedIn("work", `grep -c stagefs-prompt made || true`), "0\n")
			waitUntil(t, "the start-up files have gone", func() bool { return p.sh(`ls -A "$TMPDIR" | grep stagefs || true`) == "" })
		})
	}
}

func TestShellKeepsTheOwnersRightsAndARunInsideDropsThem(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("SHELL", "bash")
	output := p.sh(`stagefs shell <<-'END'
		set -e
		mkdir sub; echo kept >sub/committed; stagefs commit >/dev/null; echo outer >pending; cd sub
		stagefs run sh -c 'cat ../pending; stagefs commit; echo $?; find ~/.local/state/stagefs -type f'
		stagefs -s other run sh -c 'pwd; ls ..; touch made "$STAGEFS_MOUNT/too"; stagefs commit; echo $?'
		echo 'stagefs -s third run touch deep' | stagefs -s other shell
	END`)
	wantEqual(t, "output", output, "outer\n4\n"+p.real+"/sub\nsub\n4\n")
	wantEqual(t, "the real tree", p.sh(`find . -type f`), "./sub/committed\n")
	wantEqual(t, "the shell's session", p.changes(), "added pending")
	wantEqual(t, "the run's session", p.changes("-s", "other"), "added sub/made, added too")
	wantEqual(t, "the innermost session", p.changes("-s", "third"), "added sub/deep")
}

func TestAConfinedShellCannotCommit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.shExit(4, `echo 'touch file; stagefs commit' | SHELL=sh stagefs shell --confine`)
	wantEqual(t, "changes", p.changes(), "added file")
}

func TestARunInsideAShellWhereMountsDoNotPropagate(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// As in a container: the daemon's later mounts do not reach the shell's namespace by themselves.
	p.execute(0, "unshare", "--map-root-user", "--mount", "--propagation=private", "sh", "-ec", `trap 'stagefs daemon stop' EXIT
		echo 'stagefs -s other run touch made && stagefs -s other run touch again' | SHELL=sh stagefs shell`)
	wantEqual(t, "changes", p.changes("-s", "other"), "added again, added made")
}
