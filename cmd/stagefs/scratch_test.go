package main_test

import "testing"

func TestScratchIsNotListedMergedOrCommitted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo deps > .gitignore; printf 'scratch = ["**/.cache/"]\r\n' > .stagefs.toml
		mkdir -p deps/.cache src/.cache; seq 9 | tee deps/.cache/results > src/.cache/tracked`)
	p.staged(`sed -i 1s/.*/session/ deps/.cache/results src/.cache/tracked; echo new > deps/.cache/new; echo lib > deps/lib`)
	p.sh(`sed -i 9s/.*/owner/ deps/.cache/results`)

	wantEqual(t, "status", p.changes("--all"), "added deps/lib, modified src/.cache/tracked")
	wantEqual(t, "diff", p.sh(`stagefs diff --ignored --name-only deps`), "deps/lib\n")
	wantEqual(t, "diff by name", p.sh(`stagefs diff --name-only deps/.cache`), "deps/.cache/new\ndeps/.cache/results\n")
	wantEqual(t, "sync", p.stagefs("sync"), "Nothing to merge.\n")
	p.sh(`stagefs commit deps; stagefs commit --ignored`)
	wantEqual(t, "landed", p.sh(`ls -A deps deps/.cache | xargs; head -qn1 deps/.cache/results src/.cache/tracked`),
		"deps: .cache lib deps/.cache: results\n1\nsession\n")
	wantEqual(t, "left", p.stagefs("status"), "Session default: no changes\n")

	wantContains(t, p.stagefs("commit", "deps/.cache"), "Committed 2 changes")
	wantEqual(t, "by name", p.sh(`cat deps/.cache/new; grep '[a-z]' deps/.cache/results`), "new\nsession\nowner\n")
}

func TestScratchDefaults(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo node_modules > .gitignore; mkdir -p app/node_modules/.cache; echo 1 > app/node_modules/.cache/a`)
	p.staged(`mkdir -p lib/node_modules/.vite; touch lib/node_modules/.vite/x`)
	wantEqual(t, "with a directory made for it", p.changes("--all"), "")
	for settings, want := range map[string]string{
		`scratch = []`:                   "added lib/node_modules/.vite/x",
		`scratch = ["!.vite/"]`:          "added lib/node_modules/.vite/x",
		`scratch = ["other"]`:            "",
		`scratch = ["../out", "!.vite"]`: "",
	} {
		p.sh(`echo '` + settings + `' > .stagefs.toml`)
		wantEqual(t, settings, p.changes("--all"), want)
	}
	wantContains(t, p.shExit(2, `echo 'scratch = ["../out"]' > .stagefs.toml; stagefs commit`).stderr, ".stagefs.toml", `scratch: the pattern "../out"`)

	p.sh(`rm .stagefs.toml`)
	p.staged(`rm -r app/node_modules`)
	p.sh(`cd app/node_modules; echo changed > .cache/a; touch .cache/b; mkdir .vite; touch .vite/c`)
	wantEqual(t, "deleted with its directory", p.sh(`stagefs commit --ignored >&2; ls . app | xargs`), ".: app app:\n")
	wantEqual(t, "after undo", p.sh(`stagefs undo >&2; cd app/node_modules; cat .cache/a; ls .cache .vite | xargs`), "changed\n.cache: a b .vite: c\n")
}
