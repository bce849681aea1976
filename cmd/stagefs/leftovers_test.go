package main_test

import (
	"strings"
	"testing"
)

func TestACommitSaysWhatItsFilesNeedThatStaysStaged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; printf 'node_modules\ndist\n' > .gitignore; mkdir web`)
	p.stagedIn("task", `mkdir -p dist web/node_modules/x; touch dist/out web/node_modules/x/index.js web/package-lock.json test.sh`)

	const commit = `stagefs -s task commit --check 'test -e dist/out' `
	if said := p.sh(commit + `--ignored --dry-run`); strings.Contains(said, "stay staged") {
		t.Errorf("nothing would stay staged, but:\n%s", said)
	}
	wantContains(t, p.sh(commit+`test.sh`), `The check ran with ignored changes that stay staged ("dist", "web/node_modules")`)

	said := p.sh(`cd web; stagefs -s task commit`)
	wantContains(t, said, `The lock file "web/package-lock.json" changed`, "`npm install`")
	p.sh(`cd web; ` + hintFor(t, "--ignored", said))
	wantEqual(t, "landed", p.sh(`find . -name index.js -o -name out`), "./web/node_modules/x/index.js\n")
}
