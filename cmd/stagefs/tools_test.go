package main_test

import (
	"testing"
	"time"
)

// wantCommitGivesView checks that the real tree is as it was, and that a commit makes it the view.
func wantCommitGivesView(p *project, before fingerprint) {
	p.t.Helper()
	wantSameTree(p.t, "the real tree before commit", p.fingerprint(), before)
	view := fingerprintOf(p.t, p.mount()).without(".git")
	p.stagefs("commit", "--ignored")
	wantSameTree(p.t, "the real tree after commit", p.fingerprint().without(".git"), view)
}

func TestGoSourceTree(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.timeout = 15 * time.Minute
	p.setenv("GIT_AUTHOR_DATE", "1700000000 +0000")
	p.setenv("GIT_COMMITTER_DATE", "1700000000 +0000")
	p.sh(`cp -rL "$(go env GOROOT)/src/." .; chmod -R u+w .; git init -q; git config gc.auto 0; git config core.looseCompression 0
		git add .; git commit -qm import; cp -a . ../plain`)
	before := p.fingerprint()
	if files := len(before.without(".git")); files < 10000 {
		t.Fatalf("GOROOT/src has only %d paths", files)
	}
	const work = `git status --porcelain; rg -c 'func Test' | sort | cksum
		rg -l0 errors.New net | xargs -0 sed -i s/errors.New/errors.Make/; rm -rf cmd/vendor crypto; mv text prose
		git status --porcelain | cksum; git add -A; git commit -qm rework; git rev-parse HEAD; git status --porcelain
		rg -c errors.Make | sort | cksum`
	wantEqual(t, "output", p.staged(work), p.sh(`cd ../plain;`+work))
	wantCommitGivesView(p, before)
	wantSameTree(t, "against the plain copy", p.fingerprint().without(".git"), fingerprintOf(t, p.top+"/plain").without(".git"))
}

func TestGoBuildsAndTests(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.timeout = 15 * time.Minute
	p.sh(`mkdir list; cp "$(go env GOROOT)"/src/container/list/list{,_test}.go list; chmod u+w list/*; go mod init example
		echo 'package main; import ("fmt"; "example/list"); func main() { fmt.Println("first", list.New().Len()) }' > main.go`)
	before := p.fingerprint()
	wantContains(t, p.staged(`gofmt -w .; go test -count=1 ./list`), "ok  \texample/list")
	wantEqual(t, "programs just linked", p.staged(`mkdir tmp; export GOTMPDIR=$PWD/tmp GOFLAGS=-buildvcs=false
		go build -o app; ./app; sed -i s/first/second/ main.go; go build -o app; ./app`), "first 0\nsecond 0\n")
	wantCommitGivesView(p, before)
	wantEqual(t, "the committed program", p.sh(`./app`), "second 0\n")
}

// newNodeProject can install the packages that scripts/setup fetched, as $ARCHIVES/NAME.tgz.
func newNodeProject(t *testing.T) *project {
	t.Parallel()
	p := newProject(t)
	p.timeout = 10 * time.Minute
	p.setenv("ARCHIVES", checkoutPath(".tools/npm"))
	p.sh(`printf 'offline=true\naudit=false\nfund=false\nupdate-notifier=false\n' > ~/.npmrc
		git init -q; echo node_modules > .gitignore; echo '{"name": "app", "version": "1.0.0"}' > package.json
		git add .; git commit -qm start`)
	return p
}

func TestNpmInstall(t *testing.T) {
	p := newNodeProject(t)
	p.sh(`npm install "$ARCHIVES"/{ms,semver}.tgz`)
	before := p.fingerprint()
	p.staged(`npm install "$ARCHIVES/lodash.tgz"; npm uninstall ms; npm ci`)
	const use = `node -p 'require("lodash/kebabCase")("Staged Work")'; node_modules/.bin/semver -i minor 1.2.3; ls node_modules`
	const want = "staged-work\n1.3.0\nlodash\nsemver\n"
	wantEqual(t, "in the view", p.staged(use), want)
	wantCommitGivesView(p, before)
	wantEqual(t, "after commit", p.sh(use), want)
}

func TestPnpmAddOverAnInstall(t *testing.T) {
	p := newNodeProject(t)
	p.sh(`pnpm add "$ARCHIVES/ms.tgz"; git add .; git commit -qm ms`)
	before := p.fingerprint()
	p.staged(`pnpm add "$ARCHIVES/semver.tgz"; pnpm install`)
	const use = `node -p 'require("ms")("2s") + " " + require("semver").major("4.5.6")'; git status --porcelain`
	const want = "2000 4\n M package.json\n M pnpm-lock.yaml\n"
	wantEqual(t, "in the view", p.staged(use), want)
	wantCommitGivesView(p, before)
	wantEqual(t, "after commit", p.sh(use), want)
	p.sh(`pnpm add "$ARCHIVES/lodash.tgz"`)
}
