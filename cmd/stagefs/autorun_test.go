package main_test

import "testing"

func TestStatusAndReviewPointOutWhatWillRun(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]string{"live": "true", "branch": "stagefs run --from main true"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`git init -qb main; mkdir web; echo '{"scripts": {"prepare": "x"}, "version": "1"}' | tee package.json >web/package.json
				echo .vscode >.gitignore; touch .mcp.json; git add .; git commit -qm first; ` + start)
			p.staged(`echo 'echo hi' >.envrc; mkdir -p .github/workflows .vscode; touch .github/workflows/ci.yml .vscode/tasks.json plain; rm .mcp.json
				sed -i s/1/2/ package.json; sed -i 's/"prepare"/"postinstall": "y", &/' web/package.json`)
			if kind == "branch" {
				p.staged(`git add -A; git commit -qm work`)
			}
			wantEqual(t, "the section", p.sh(`stagefs status | sed -n '/^Will run/,+4p' | tr -s ' '`), `Will run by themselves once landed; read them first:
 .envrc loaded by the shell in its directory
 .github/workflows/ci.yml a CI workflow
 .vscode an editor's tasks or settings
 web/package.json install scripts: postinstall
`)
			wantEqual(t, "in JSON", p.sh(`stagefs status --json | grep -c '"autorun"'`), "4\n")
			startReview(p).press("", "4 run by themselves", "Runs by itself once landed", "+ echo hi")
		})
	}
}
