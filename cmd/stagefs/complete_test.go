package main_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// completions asks fish what it offers at the end of a command line.
func (p *project) completions(line string) string {
	p.t.Helper()
	var words []string
	for offer := range strings.Lines(p.execute(0, "fish", "--no-config", "-c", `stagefs completion fish | source; complete -C $argv[1]`, "--", line).stdout) {
		word, _, _ := strings.Cut(strings.TrimSuffix(offer, "\n"), "\t")
		words = append(words, word)
	}
	return strings.Join(words, ",")
}

// wantOffers asks again, as a user would, since completion gives up on a daemon that is slow.
func wantOffers(t *testing.T, what string, offers func() string, want string) {
	t.Helper()
	var got string
	eventually(30*time.Second, func() bool {
		got = offers()
		return got != "" || want == ""
	})
	wantEqual(t, what, got, want)
}

func TestCompletionKnowsSessionsCheckpointsAndChangedPaths(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir src; echo old | tee src/same src/changed gone before`)
	p.staged(`echo new | tee src/changed 'src/a b' $'esc\e[2J' $'new\nline' ./-dash; rm gone; mv before after`)
	p.stagedIn("other", `echo new >elsewhere`)
	p.stagefs("checkpoint", "tests-pass")
	p.stagefs("daemon", "stop")
	for line, want := range map[string]string{
		"stagefs diff ":                 "after,before,gone,src/",
		"stagefs diff ./-":              "./-dash",
		"stagefs commit gone src/":      "src/a b,src/changed",
		"stagefs -C src discard ../g":   "../gone",
		"stagefs -s other discard ":     "elsewhere",
		"stagefs -s missing discard ":   "",
		"stagefs status -s ":            "default,other",
		"stagefs session rm o":          "other",
		"stagefs session fork d":        "default",
		"stagefs session fork other ":   "",
		"stagefs restore ":              "tests-pass,2,1",
		"stagefs restore tests-pass go": "gone",
		"stagefs call session.sta":      "session.start,session.status",
		"stagefs status ":               "",
	} {
		wantOffers(t, line, func() string { return p.completions(line) }, want)
	}
	wantOffers(t, "in a run", func() string { return p.staged(`cd src; stagefs __complete diff ch | sed '$d'`) }, "changed\n")
}

func TestCompletionMakesNoStore(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, line := range []string{"stagefs -s ", "stagefs diff ", "stagefs restore "} {
		wantEqual(t, line, p.completions(line), "")
	}
	wantEqual(t, "state", p.sh(`find ~ "$XDG_RUNTIME_DIR" -name stagefs`), "")
}

func TestCompletionGivesUpOnAHungDaemon(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new >file`)
	script := fmt.Sprintf(`kill -STOP %[1]d; trap 'kill -CONT %[1]d' EXIT; stagefs __complete diff ''`, p.daemonPID())
	wantEqual(t, "offers", strings.Split(p.sh(script), ":")[0], "")
}

func TestBashCompletesNamesAsText(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`touch 'a $(touch ran)'{1,2}`)
	// The function stands in for that of the bash-completion package.
	const script = `set +e; _get_comp_words_by_ref() { words=(stagefs diff a) cword=2 cur=a prev=diff; }
		. <(stagefs completion bash); __start_stagefs 2>/dev/null; ls; eval "printf %s ${COMPREPLY[*]}"; ls`
	wantOffers(t, "offers", func() string { return p.sh(script) }, "a $(touch ran)")
}
