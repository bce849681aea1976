package main_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"stagefs/control"
)

// gitClient calls the git methods of a project's daemon.
type gitClient struct {
	*control.Client
	t *testing.T
}

func (p *project) gitClient() gitClient {
	client, err := control.Dial(p.t.Context(), p.ownerSocket())
	noError(p.t, err)
	p.t.Cleanup(func() { client.Close() })
	return gitClient{client, p.t}
}

func gitResult[Result any](c gitClient, method, params string) (result Result) {
	c.t.Helper()
	reply, err := c.Call(c.t.Context(), method, json.RawMessage(params))
	if err != nil {
		c.t.Fatalf("%s %s: %v", method, params, err)
	}
	noError(c.t, json.Unmarshal(reply, &result))
	return result
}

// do returns a call's result as it was sent.
func (c gitClient) do(method, params string) string {
	c.t.Helper()
	return string(gitResult[json.RawMessage](c, method, params))
}

// refused checks the kind of a call's error, and returns all that it says.
func (c gitClient) refused(kind control.Kind, method, params string) string {
	c.t.Helper()
	reply, err := c.Call(c.t.Context(), method, json.RawMessage(params))
	failure, ok := errors.AsType[*control.Error](err)
	if !ok || failure.Kind != kind {
		c.t.Errorf("%s %s: got %s, %#v; want %s", method, params, reply, err, kind)
		return ""
	}
	return failure.Message + " " + failure.Remedy
}

// awkwardHistory has renames, binaries, merges, tags and odd names.
const awkwardHistory = `
	at() { export GIT_AUTHOR_DATE="@$((1700000000 + $1)) +0130" GIT_COMMITTER_DATE="@$((1700000000 + $1)) -0800"; }
	git init -q; mkdir dir; at 0
	for name in 'with space' $'new\nline' $'caf\351' '"quote' ./-dash 'star*' stars dir/a both; do seq -f "$RANDOM line %g" 30 > "$name"; done
	printf 'PNG\0\1\2' > logo.png; printf 'a\r\nb' > crlf; ln -s crlf link; : > empty
	git add -A; git commit -qm $'First\nof two lines\n\nThe body.'; git tag plain; git tag -am Note annotated
	git switch -qc side; at 10; echo side >> dir/a; git commit -qam Side
	git switch -q main; at 10; git mv $'caf\351' $'dir/th\351 2'; echo more >> stars; printf '\0' >> logo.png; git commit -qam Rename
	at 20; git merge -q --no-edit side
	git switch -qc dropped; at 30; echo lost >> 'star*'; git commit -qam Dropped
	git switch -q main; at 25; git merge -q -s ours --no-edit dropped
	git switch -qc theirs; at 40; echo theirs >> both; git commit -qam Theirs; git branch -qu main
	git switch -q main; at 40; echo ours >> both; git commit -qam Ours; git branch -qu theirs; git pack-refs --all; git repack -qd
`

// awkwardWork leaves a conflict and every kind of change, in the index and the work tree.
const awkwardWork = `
	git merge -q theirs > /dev/null || true
	git mv $'new\nline' $'newer\nline'; sed -i '3s/$/ x/' $'newer\nline' 'with space'; git add 'with space'
	sed -i '20d' 'with space' $'dir/th\351 2'; echo 'diff --git a/stars b/stars' >> 'star*'; printf '\r\nc' >> crlf
	printf '\3' >> logo.png; rm ./-dash link; echo file > link; chmod +x empty; touch -d 2001-01-01 stars dir/a
	echo new > $'untracked \377'; echo intent > intent; git add -N intent
`

func TestGitResultsAgreeWithGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(awkwardHistory)
	p.staged(awkwardWork)
	c := p.gitClient()

	status := gitResult[control.GitStatus](c, "git.status", `{}`)
	var entries []string
	for _, file := range status.Files {
		entry := strings.ReplaceAll(file.Index+file.WorkTree, ".", " ") + " " + string(file.Path)
		if entries = append(entries, entry); file.OldPath != "" {
			entries = append(entries, string(file.OldPath))
		}
		wantEqual(t, "conflict of "+entry, file.Conflict, file.Path == "both")
	}
	want := strings.Split(strings.TrimSuffix(p.staged(`git status --porcelain -z`), "\x00"), "\x00")
	wantEqual(t, "status", fmt.Sprintf("%q", slices.Sorted(slices.Values(entries))), fmt.Sprintf("%q", slices.Sorted(slices.Values(want))))
	wantEqual(t, "position", fmt.Sprintln(status.Branch, status.Upstream, status.Ahead, status.Behind, status.Head), "main theirs 1 1 "+p.sh(`git rev-parse HEAD`))
	wantContains(t, c.do("git.status", `{}`), `{"path":"\"untracked \\377\"","index":"?","work_tree":"?","conflict":false}`)

	for params, args := range map[string]string{
		`{}`:                                  `--ours`,
		`{"context":0}`:                       `--ours -U0`,
		`{"staged":true}`:                     `--staged`,
		`{"staged":true,"from":"plain"}`:      `--staged plain`,
		`{"from":"annotated"}`:                `annotated`,
		`{"from":"plain","to":"@{upstream}"}`: `plain theirs`,
		`{"from":"plain","paths":["star*","-dash","dir"]}`: `plain -- ':(literal)star*' -dash dir`,
	} {
		wantSameDiff(t, p, gitResult[control.GitDiff](c, "git.diff", params).Files, "git diff", args)
	}
	for _, ref := range []string{"plain", "HEAD~2", "HEAD~3"} {
		shown := gitResult[control.GitShow](c, "git.show", `{"ref":"`+ref+`"}`)
		wantSameDiff(t, p, shown.Files, "git show --format= --first-parent", ref)
	}
	wantContains(t, c.do("git.diff", `{"paths":["logo.png","link","both","empty"]}`),
		`"binary":true,"image":true`, `"path":"link","kind":"typechange","old_mode":"120000","new_mode":"100644"`,
		`"conflict":true`, `{"kind":"added","text":"theirs","new_line":34}`, `"text":"ours","old_line":31,"new_line":32}`, `"new_mode":"100755"`)

	for params, args := range map[string]string{
		`{}`: ``, `{"ref":"theirs","skip":2,"limit":3}`: `theirs --skip=2 -3`, `{"ref":"annotated"}`: `annotated`,
		`{"paths":["dir"]}`: `-- dir`, `{"paths":["star*"]}`: `-- ':(literal)star*'`, `{"paths":["."]}`: `-- .`,
		`{"paths":["\"caf\\351\"","dir/a"]}`: `-- $'caf\351' dir/a`, `{"paths":["never"]}`: `-- never`,
	} {
		log := gitResult[control.GitLog](c, "git.log", params)
		var got strings.Builder
		for _, commit := range log.Commits {
			const layout = "2006-01-02T15:04:05-07:00"
			fmt.Fprintln(&got, commit.ID, strings.Join(commit.Parents, " "), commit.Author.Name, commit.Author.Email,
				commit.Author.Time.Format(layout), commit.Committer.Time.Format(layout), commit.Subject, commit.Message)
		}
		wantEqual(t, "log "+params, got.String(), p.sh(`git log --format='%H %P %an %ae %aI %cI %s %B' `+args))
		wantEqual(t, "has_more of "+params, log.HasMore, strings.Contains(params, "limit"))
	}

	var refs strings.Builder
	for _, branch := range gitResult[control.GitBranches](c, "git.branches", `{}`).Branches {
		fmt.Fprintln(&refs, branch.Name, branch.Commit, branch.Upstream, branch.Current)
	}
	wantEqual(t, "branches", refs.String(), p.sh(`git branch --format='%(refname:short) %(objectname) %(upstream:short) %(if)%(HEAD)%(then)true%(else)false%(end)'`))
	first := strings.TrimSpace(p.sh(`git rev-parse plain`))
	wantContains(t, c.do("git.tags", `{}`), `{"name":"annotated","target":"`+first+`","annotated":true,"message":"Note\n","tagger":{"name":"test"`,
		`{"name":"plain","target":"`+first+`","annotated":false}`)

	wantEqual(t, "text file", gitResult[control.GitShow](c, "git.show", `{"ref":"plain","path":"\"caf\\351\""}`).File.Content, p.sh(`git show plain:$'caf\351'`))
	wantEqual(t, "part of a binary", *gitResult[control.GitShow](c, "git.show", `{"path":"logo.png","offset":1,"max_bytes":3}`).File,
		control.GitFile{Content: base64.StdEncoding.EncodeToString([]byte("NG\x00")), Encoding: "base64", Size: 7, Binary: true, Truncated: true})
}

// wantSameDiff compares names, counts and hunks with what a git command prints in the view.
func wantSameDiff(t *testing.T, p *project, files []control.GitFileDiff, command, args string) {
	t.Helper()
	var counts, hunks strings.Builder
	for _, file := range files {
		numbers, name := fmt.Sprintf("%d\t%d", file.LinesAdded, file.LinesRemoved), string(file.Path)
		if file.Binary {
			numbers = "-\t-"
		}
		if file.OldPath != "" {
			name = "\x00" + string(file.OldPath) + "\x00" + name
		}
		if file.Conflict && len(file.Hunks) > 0 {
			fmt.Fprintf(&counts, "0\t0\t%s\x00", name) // git lists it twice
		}
		fmt.Fprintf(&counts, "%s\t%s\x00", numbers, name)
		for _, hunk := range file.Hunks {
			header := fmt.Sprintf("@@ -%d,%d +%d,%d @@ %s", hunk.OldStart, hunk.OldLines, hunk.NewStart, hunk.NewLines, hunk.Heading)
			fmt.Fprintln(&hunks, strings.TrimSpace(strings.ReplaceAll(header, ",1 ", " ")))
			for _, line := range hunk.Lines {
				fmt.Fprintln(&hunks, map[string]string{"context": " ", "added": "+", "removed": "-"}[line.Kind]+line.Text)
				if line.NoNewline {
					fmt.Fprintln(&hunks, `\ No newline at end of file`)
				}
			}
		}
	}
	wantEqual(t, command+" "+args, counts.String()+hunks.String(),
		p.staged(fmt.Sprintf(`%[1]s --numstat -z %[3]s; %[1]s %[2]s | grep -a '^[-+ @\\]' | grep -avE '^(---|\+\+\+) '`, command, args, strings.TrimSuffix(args, " -U0"))))
}

func TestGitReadingStagesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(awkwardHistory + `touch -d 2001-01-01 stars; echo more >> both; git config core.untrackedCache true`)
	p.stagefs("session", "new", "default")
	c, before, revision := p.gitClient(), p.fingerprint(), p.status().Revision
	for _, method := range []string{"repos", "status", "diff", "log", "show", "branches", "tags"} {
		c.do("git."+method, `{}`)
	}
	wantEqual(t, "files", len(gitResult[control.GitDiff](c, "git.diff", `{"from":"main"}`).Files), 1)
	wantEqual(t, "revision", p.status().Revision, revision)
	wantEqual(t, "changes", p.changes("--all"), "")
	wantSameTree(t, "the real tree", p.fingerprint(), before)
}

func TestGitDiffCapsEachFile(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; seq 1000 > long; head -c 300000 /dev/zero | tr '\0' x > minified; echo 1 > short; git add -A`)
	var got []string
	for _, file := range gitResult[control.GitDiff](p.gitClient(), "git.diff", `{"staged":true,"max_file_bytes":31}`).Files {
		lines := 0
		for _, hunk := range file.Hunks {
			lines += len(hunk.Lines)
		}
		got = append(got, fmt.Sprint(file.Path, " ", file.LinesAdded, lines, file.Truncated))
	}
	wantEqual(t, "files", strings.Join(got, ", "), "long 1000 10 true, minified 1 0 true, short 1 1 false")
}

func TestGitChangesAreStagedAndSeenInTheMount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(awkwardHistory)
	c, before, git := p.gitClient(), p.fingerprint(), "git -C "+p.mount()+" "
	head := func() string { return p.sh(git + "status -sb") }
	head()

	wantContains(t, c.do("git.checkout", `{"ref":"side"}`), `{"branch":"side","head":"`+strings.TrimSpace(p.sh(`git rev-parse side`)))
	wantEqual(t, "switched", head(), "## side\n")
	c.do("git.checkout", `{"ref":"annotated","detach":true}`)
	wantEqual(t, "detached", head(), "## HEAD (no branch)\n")
	c.do("git.checkout", `{"ref":"work/new","create":true,"start_point":"main~1"}`)
	wantEqual(t, "created", head()+p.sh(git+"rev-parse HEAD"), "## work/new\n"+p.sh(`git rev-parse main~1`))
	c.do("git.create_tag", `{"name":"blob","target":"main:both"}`)
	c.do("git.create_tag", `{"name":"v1","message":"# Heading\n--force"}`)
	wantEqual(t, "tags", p.sh(git+`tag -l blob v1 --format='%(objecttype) %(contents)'`), "blob \ntag # Heading\n--force\n\n")

	c.refused(control.Rejected, "git.delete_branch", `{"name":"work/new","force":true}`)
	c.refused(control.Rejected, "git.delete_branch", `{"name":"theirs"}`)
	c.do("git.delete_branch", `{"name":"theirs","force":true}`)
	c.do("git.delete_branch", `{"name":"side"}`)
	wantEqual(t, "branches", p.sh(git+"branch"), "  dropped\n  main\n* work/new\n")
	wantSameTree(t, "the real tree", p.fingerprint(), before)

	p.stagefs("commit")
	wantEqual(t, "after the commit", p.sh(`git status -sb; git tag`), "## work/new\nannotated\nblob\nplain\nv1\n")
}

func TestGitRefusalsChangeNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(awkwardHistory + `ln -s .. out; printf 'caf*\nout\n' > .git/info/exclude; echo precious > $'caf\351'; echo edit >> both`)
	c := p.gitClient()
	for kind, calls := range map[control.Kind][]string{
		control.Invalid: {
			`log {"ref":"--output=x"}`, `show {"ref":"-p"}`, `diff {"from":"--output=x"}`, `diff {"from":"main","to":"--output=x"}`,
			`checkout {"ref":"--orphan=x"}`, `checkout {"ref":"-"}`, `checkout {"ref":"x","create":true,"start_point":"-f"}`,
			`checkout {"ref":"@{-1}","create":true}`, `checkout {"ref":"plain"}`, `checkout {}`, `checkout {"ref":"x","create":true,"detach":true}`,
			`create_tag {"name":"-d"}`, `create_tag {"name":"a b"}`, `create_tag {"name":"x","target":"--force"}`, `delete_branch {"name":"-r"}`,
			`log {"ref":"a..b"}`, `log {"ref":"a\u0000"}`, `log {"limit":-1}`, `log {"limit":10001}`, `log {"paths":[]}`, `log {"paths":["../x"]}`,
			`diff {"to":"main"}`, `diff {"context":-1}`, `show {"path":"dir"}`, `show {"offset":1}`,
			`status {"repo":"out"}`, `status {"repo":"/"}`, `status {"repo":".."}`, `status {"repo":"both"}`,
		},
		control.NotFound: {
			`log {"ref":"absent"}`, `log {"ref":"side@{u}"}`, `show {"path":"absent"}`, `show {"ref":"` + strings.Repeat("1", 40) + `"}`,
			`diff {"from":"absent"}`, `checkout {"ref":"absent"}`, `checkout {"ref":"both"}`, `delete_branch {"name":"absent"}`, `status {"repo":"absent"}`,
		},
		control.Conflict: {
			`checkout {"ref":"theirs"}`, `checkout {"ref":"side","create":true}`, `checkout {"ref":"side/x","create":true}`, `create_tag {"name":"plain"}`,
		},
	} {
		for _, call := range calls {
			method, params, _ := strings.Cut(call, " ")
			c.refused(kind, "git."+method, params)
		}
	}
	p.sh(`git checkout -q both`)
	wantContains(t, c.refused(control.Conflict, "git.checkout", `{"ref":"side"}`), "caf")
	wantEqual(t, "changes", p.changes("--all"), "")
}

func TestGitInEveryKindOfRepository(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`
		fill() { mkdir $1/d; for n in 1 2 3; do echo $n > $1/f; echo $n > $1/d/g; git -C $1 add -A; git -C $1 commit -qm $n; done; }
		git init -q plain; fill plain; git init -q --object-format=sha256 sha256; fill sha256; git init -q empty
		git init -q ../outside; fill ../outside; git clone -q --shared ../outside borrowing
		git clone -q --depth 2 "file://$PWD/plain" shallow; git clone -q --sparse plain sparse
		git -C plain worktree add -q ../linked; git -C ../outside worktree add -q "$PWD/foreign"`)
	p.staged(`git init -q made; for r in plain sha256 empty borrowing shallow sparse linked foreign made; do echo edit > $r/f; done`)
	c := p.gitClient()
	wantContains(t, c.do("git.status", `{}`), `"is_repo":false`)
	c.refused(control.NotFound, "git.log", `{}`)
	c.refused(control.Invalid, "git.diff", `{"repo":"plain","paths":["f"]}`)
	wantContains(t, c.do("git.diff", `{"repo":"plain/d","paths":["plain/f"]}`), `"path":"plain/f"`)
	wantEqual(t, "repos", fmt.Sprint(gitResult[control.GitRepos](c, "git.repos", `{}`).Repos),
		"[{borrowing main} {empty main} {foreign foreign} {linked linked} {made main} {plain main} {sha256 main} {shallow main} {sparse main}]")

	for repo, commits := range map[string]int{"plain": 3, "sha256": 3, "empty": 0, "made": 0, "borrowing": 3, "shallow": 2, "sparse": 3, "linked": 3, "foreign": 3} {
		params := `{"repo":"` + repo + `"`
		wantContains(t, c.do("git.status", params+`}`), `"files":[{"path":"`+repo+`/f"`)
		wantEqual(t, "diff of "+repo, len(gitResult[control.GitDiff](c, "git.diff", params+`,"from":"HEAD"}`).Files), min(commits, 1))
		if repo == "foreign" {
			c.refused(control.Unsupported, "git.checkout", params+`,"ref":"x","create":true}`)
		} else {
			wantContains(t, c.do("git.checkout", params+`,"ref":"in-`+repo+`","create":true}`), `"branch":"in-`+repo)
		}
		if repo == "sha256" {
			c.refused(control.Unsupported, "git.log", params+`}`)
			continue
		}
		log := gitResult[control.GitLog](c, "git.log", params+`}`).Commits
		wantEqual(t, "commits of "+repo, len(log), commits)
		wantEqual(t, "a current branch in "+repo, strings.Contains(c.do("git.branches", params+`}`), `"current":true`), commits > 0)
		if commits > 0 {
			wantContains(t, c.do("git.show", params+`,"ref":"`+log[commits-1].ID+`"}`), `"path":"`+repo+`/d/g","kind":"added"`)
		}
	}
}

func TestGitKeepsASessionsConfigurationInItsSandbox(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.setenv("SOME_TOKEN", "hunter2")
	p.sh(`git init -q; echo 1 > f; git add f; git commit -qm 1; git init -q ../other`)
	p.staged(`echo 'f filter=x' > .gitattributes; echo 2 > f
		git config filter.x.clean 'touch "$HOME/escaped"; echo "token:$SOME_TOKEN"; tail -n +3 /proc/net/dev | cut -d: -f1 | xargs'
		mkdir astray; echo "gitdir: $HOME/../other/.git" > astray/.git; mkdir loop; echo "gitdir: $STAGEFS_MOUNT/.git" > loop/.git`)
	c := p.gitClient()
	wantContains(t, c.do("git.diff", `{"paths":["f"]}`), `"text":"token:"`, `"text":"lo"`)
	p.sh(`test ! -e ~/escaped`)
	c.refused(control.Invalid, "git.log", `{"repo":"astray"}`)
	c.refused(control.Invalid, "git.log", `{"repo":"loop"}`)
}

func TestGitHistoryPassesOverWhatGitDoes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; git commit -q --allow-empty -m 1; git maintenance run --task=loose-objects; git prune-packed
		GIT_AUTHOR_DATE='@1700000000 +9900' git commit -q --allow-empty -m 2
		cd .git; : > refs/heads/main.lock; echo junk > refs/heads/.DS_Store; : > objects/pack/pack-$(printf %040d 1).pack`)
	c := p.gitClient()
	wantEqual(t, "commits", len(gitResult[control.GitLog](c, "git.log", `{}`).Commits), 2)
	wantEqual(t, "branches", len(gitResult[control.GitBranches](c, "git.branches", `{}`).Branches), 1)
	p.sh(`git config extensions.refStorage reftable`)
	wantContains(t, c.refused(control.Unsupported, "git.log", `{}`)+c.refused(control.Unsupported, "git.fetch", `{}`), "reftable")
	p.sh(`git config -f .git/config --unset extensions.refStorage`)
}

func TestGitCheckoutLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; git commit -q --allow-empty -m start; echo secret > .env`)
	p.staged(`git checkout -q --detach; git commit -q --allow-empty -m detached`)
	const checkout = `stagefs call git.checkout '{"ref": "main"}'`
	wantContains(t, p.shExit(3, checkout).stderr, "no branch or tag has the detached commit")
	p.sh(`stagefs call git.checkout '{"ref": "kept", "create": true}'; ` + checkout)
	p.sh(`stagefs run --keep --hide .env -- true`)
	wantContains(t, p.shExit(4, checkout).stderr, "hiding paths")
}
