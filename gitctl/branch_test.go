package gitctl

import (
	"os"
	"testing"

	"stagefs/overlaystore"
)

func (f *fixture) commitBranch(name string, env ...string) (string, error) {
	return f.CommitBranch(f.t.Context(), f.diffs(), BranchOptions{Name: name, Message: "-subject\n\nbody", Env: append(os.Environ(), env...)})
}

func TestCommitBranchHoldsWhatGitAddWould(t *testing.T) {
	const commitAll = "git add -A; git commit -qm first"
	for name, c := range map[string]struct{ setup, session string }{
		"every kind of change": {"git init -q;" + everyKindOfFile + commitAll, everyKindOfChange + "echo hook > .git/hooks/x"},
		"no commit yet":        {"git init -q --object-format=sha256", "echo a > a"},
		"split index":          {oneCommit + "git config core.splitIndex true; git update-index --split-index", "echo x >> a"},
		"line ends":            {oneCommit + `git config core.autocrlf true; rm a; git checkout -q a`, `printf 'more\r\n' >> a`},
		"no executable bit":    {oneCommit + "git config core.fileMode false", "chmod +x a; echo x >> a"},
		"filters": {
			`git init -q; echo 'tr a-z A-Z' > up.sh; git config filter.up.clean 'sh up.sh'; echo '*.up filter=up' > .gitattributes; echo a > a.up;` + commitAll,
			"echo b >> a.up; echo '*.new filter=up' >> .gitattributes; echo c > c.new",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.setup)
			f.inView(c.session)
			const everythingElse = `find . -name objects -prune -o -name topic -o -type d -o -printf '%p %s %T@\n' | sort`
			before := f.inReal(everythingElse)
			commit, err := f.commitBranch("topic", "GIT_AUTHOR_NAME=Caller", "GIT_DIR=/nowhere")
			check(t, explained(err))
			f.wantReal(everythingElse, before)
			tree, parent := f.inView("git add -A; git write-tree"), f.inReal("git rev-parse -q --verify HEAD || true")
			f.wantReal("git fsck --no-dangling; git log -1 --format='%H %T %P %an %cn %s %b' topic", commit+" "+tree+" "+parent+" Caller Owner -subject body\n")
		})
	}
}

func TestCommitBranchRunsTheRealFilter(t *testing.T) {
	f := newFixture(t, oneCommit+"save up.sh 'tr a-z A-Z'; git config filter.up.clean 'sh up.sh'; save .gitattributes '*.up filter=up'")
	f.inView("echo 'echo session' > up.sh; echo a > a.up")
	_, err := f.commitBranch("topic")
	check(t, explained(err))
	f.wantReal("git show topic:a.up", "A")
}

func TestCommitBranchLeavesOutTheOwnersEdits(t *testing.T) {
	f := newFixture(t, "git init -q; seq 6 > f; git add f; git commit -qm first; sed -i 1s/.*/owner/ f; chmod +x f; echo u > untracked")
	f.inView("sed -i 6s/.*/session/ f; rm untracked")
	_, err := f.commitBranch("topic")
	check(t, explained(err))
	f.wantReal("git show topic:f | xargs; git ls-tree topic | cut -c-6", "1 2 3 4 5 session\n100644")
}

func TestCommitBranchSigns(t *testing.T) {
	f := newFixture(t, oneCommit+`ssh-keygen -q -t ed25519 -N '' -f ../key; echo "owner@example.com $(cat ../key.pub)" > ../signers
		git config gpg.format ssh; git config user.signingKey ../key; git config gpg.ssh.allowedSignersFile ../signers; git config commit.gpgSign true`)
	f.inView("echo x >> a")
	_, err := f.commitBranch("topic")
	check(t, explained(err))
	f.wantReal("git log -1 --format=%G? topic", "G")
}

func TestCommitBranchRefusals(t *testing.T) {
	for name, c := range map[string]struct {
		setup, session, branch string
		kind                   error
		paths                  []string
	}{
		"overlapping edits": {oneCommit + "echo owner > a; echo owner > b; echo u > u", "echo s > a; rm b; echo s > u", "topic", overlaystore.ErrConflict, []string{"a", "b", "u"}},
		"binary":            {oneCommit + `printf '\0' >> a`, "echo s >> a", "topic", overlaystore.ErrConflict, []string{"a"}},
		"in the way":        {oneCommit + "mkdir d; save d/f; rm -r a d", "mkdir a; touch a/f d", "topic", overlaystore.ErrConflict, []string{"a/f", "d"}},
		"nested repository": {oneCommit + "git init -q n", "touch n/f c", "topic", overlaystore.ErrInvalid, []string{"n/f"}},
		"no change":         {oneCommit, "", "topic", overlaystore.ErrInvalid, nil},
		"no repository":     {"", "touch c", "topic", overlaystore.ErrInvalid, nil},
		"existing":          {oneCommit, "touch c", "main", overlaystore.ErrExists, nil},
		"below existing":    {oneCommit, "touch c", "main/x", overlaystore.ErrExists, nil},
		"current, unborn":   {"git init -q", "touch c", "main", overlaystore.ErrExists, nil},
		"bad name":          {oneCommit, "touch c", "a..b", overlaystore.ErrInvalid, nil},
		"option as name":    {oneCommit, "touch c", "-d", overlaystore.ErrInvalid, nil},
		"empty name":        {oneCommit, "touch c", "", overlaystore.ErrInvalid, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.setup)
			f.inView(c.session)
			before := f.inReal(gitState)
			_, err := f.commitBranch(c.branch)
			wantError(t, err, c.kind, c.paths...)
			f.wantReal(gitState, before)
		})
	}
}
