package main_test

import (
	"strings"
	"testing"
)

// commentPlaces gives the heading of each open comment.
func (p *project) commentPlaces() string {
	p.t.Helper()
	return strings.ReplaceAll(strings.TrimSpace(p.sh(`stagefs comments | sed -n 's/^Comment //p'`)), "\n", ", ")
}

func TestCommentsFollowTheirLinesAndFiles(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]string{"live": "true", "branch": "stagefs run --from main true"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`git init -qb main; mkdir src; seq 20 >src/f; echo bye >gone; git add .; git commit -qm first; ` + start)
			p.staged(`sed -i 's/^5$/five/' src/f; printf 'a\r\nb\033[2J\r\nc' >$'new:1 \xe9\n'; rm gone`)
			p.sh(`cd src; stagefs comment f:5 'say "why"'; printf 'two\r\nlines\r\n' | stagefs comment f:10-11 -
				stagefs comment ../$'new:1 \xe9\n':2 odd; stagefs comment ../gone:1 'keep this'`)
			wantContains(t, p.stagefs("comments"), "Comment 1 on src/f:5\n> five\nsay \"why\"\n", "Comment 2 on src/f:10-11\n> 10\n> 11\ntwo\nlines\n",
				`Comment 3 on "new:1 \351\n":2`+"\n"+`> b\033[2J`+"\nodd\n", "Comment 4 on gone:1 (on removed lines)\n> bye\n")

			p.staged(`sed -i '1i top' src/f; sed -i 's/^five$/FIVE/' src/f; mv src lib; mv new* renamed`)
			p.killDaemon()
			const moved = "4 on gone:1 (on removed lines), 1 on lib/f:6 (the code has changed since), 2 on lib/f:11-12, 3 on renamed:2"
			wantEqual(t, "after edits, moves and a crash", p.commentPlaces(), moved)
			p.sh(`stagefs commit` + map[string]string{"branch": " -m work"}[kind])
			wantEqual(t, "after a commit", p.commentPlaces(), moved)

			wantContains(t, p.staged(`stagefs comments resolve 1 3 4`), "1 open comment")
			wantContains(t, p.shExit(1, `stagefs comments resolve 2 9`).stderr, "no comment 9")
			wantEqual(t, "open", p.commentPlaces(), "2 on lib/f:11-12")
			wantContains(t, p.stagefs("comments", "--all"), "Comment 3 on renamed:2 (resolved)")
			wantContains(t, p.sh(`stagefs comments resolve --reopen 3`), "2 open comments")

			p.sh(`stagefs session rm --force default; stagefs daemon stop; stagefs run true`)
			wantEqual(t, "in a new session of that name", p.stagefs("comments"), "")
		})
	}
}

func TestCommentRefusesWhatHasNoLines(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 3 >f; printf '\0' >blob; ln -s /etc/passwd link; mkfifo pipe; truncate -s 9M huge`)
	for command, want := range map[string]string{
		`f text`: "names no line", `f:0 text`: "names no line", `f:4 text`: "has no line 4: it has 3", `f:3-2 text`: "cannot end before",
		`f:1 ' '`: "empty", `f:1 a b`: "in quotes", `f:1 $'\xff'`: "not UTF-8", `f:1 "$(seq 9000)"`: "8 KiB", `typo:1 text`: "no file typo",
		`blob:1 text`: "binary", `link:1 text`: "not a regular file", `pipe:1 text`: "not a regular file", `huge:1 text`: "8 MiB", `../x:1 text`: "outside",
	} {
		wantContains(t, p.sh(`! stagefs comment `+command+` 2>&1`), want)
	}
	wantContains(t, p.shExit(0, `stagefs comments`).stderr, "no open comments")
}

func TestARunReadsAndResolvesCommentsButNotHiddenOnes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo code >f; echo hunter2 >private; stagefs comment f:1 first; stagefs comment private:1 second; stagefs comment f:1 third`)
	shown := p.sh(`stagefs run --confine --hide private -- sh -c '
		stagefs comments --all; ! stagefs comments resolve 2 && ! stagefs comment f:1 mine && ! stagefs call marks.set && stagefs comments resolve 1' 2>&1`)
	wantContains(t, shown, "> code\nfirst", "no comment 2", "comments.add is not permitted", "marks.set is not permitted", "1 open comment")
	wantLacks(t, shown, "hunter2", "second")

	model := startToolServer(p, "stagefs", "run", "--hide", "private", "--", "stagefs", "mcp")
	listed := model.use("comments", `{}`)
	wantContains(t, listed, `"id":3`, `"path":"f"`, `"code":"code\n"`, `"text":"third"`)
	wantLacks(t, listed, "hunter2", "first")
	wantContains(t, model.use("resolve_comments", `{"ids":[3]}`), `"open":0`)
	wantEqual(t, "the owner's", p.commentPlaces(), "2 on private:1")
}

func TestAgentResumeSendsTheComments(t *testing.T) {
	p := newAgentProject(t)
	p.turn(0, `echo draft >>a.txt`)
	wantContains(t, p.shExit(1, `stagefs agent resume --comments`).stderr, "no open comments")
	p.sh(`stagefs comment a.txt:2 'finish this'; stagefs agent resume --comments 'be brief' -- 'stagefs comments resolve 1 >&2'`)
	prompt, _ := p.heard(2)
	wantContains(t, prompt, "be brief\n\nAddress these", "a.txt:2\n> draft\nfinish this")
	wantEqual(t, "open", p.commentPlaces(), "")
}

func TestReviewComments(t *testing.T) {
	t.Parallel()
	for _, size := range [][2]string{{"80", "24"}, {"180", "50"}} {
		t.Run(size[0], func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.setenv("NAME", "日本 \033[2J\n$(x)")
			p.sh(`seq 20 >"$NAME"; echo same >unchanged`)
			p.staged(`sed -i 's/^2$/two\nmore/; /^19$/d' "$NAME"`)
			mount := p.mount()
			s := startOnScreen(p, size[0], size[1], "stagefs review")
			s.press("", "+ two")
			s.press("m q ? é", "New comment on this hunk, lines 2-3", "q?é")
			s.press("Enter", "Comment 1 on lines 2-3", "1 comment")
			s.press("m Down Down o l d", "New comment on removed line 2")
			s.press("Enter", "Comment 2 on removed line 2")
			s.press("j m x", "New comment")
			s.press("Escape", "not New comment")
			s.press("m w h y Enter", "Comment 3 on removed line 19")
			wantContains(t, p.stagefs("comments"), `\n$(x)":2-3`+"\n> two\n> more\nq?é\n", "(on removed lines)\n> 19\nwhy\n")

			// The lines move while a comment is typed, and then another's lines go.
			s.press("k m Down Down Down l a t e", "New comment on line 2")
			p.sh(`sed -i '1i top' ` + mount + `/"$NAME"`)
			s.press("", "+ top", "Comment 1 on lines 3-4")
			s.press("Enter", "Comment 4 on line 3")
			s.press("m Down g o n e", "New comment on line 1")
			p.sh(`sed -i 1d ` + mount + `/"$NAME"`)
			s.press("Enter", "m brings your text back")
			s.press("q", "not + top", "Comment 4 on line 2")
			s.press("m", "gone▏")

			s.press("Escape", "not New comment")
			p.sh(`stagefs comment unchanged:1 'from outside'`)
			s.press("", "5 comments")
			s.press("M", "unchanged:1  from outside")
			s.press("k k k k Enter", "Resolved comment 5", "4 comments")
		})
	}
}

func TestReviewKeepsItsMarks(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.staged(`chmod +x f; echo new >$'g\xff\n'; echo new >h`)
	s := startReview(p)
	s.press("", "+ two")
	s.press("Enter a d a", "✓ 1 accepted", "✗ 1 to discard", "+ new")
	s.press("A A q", "Kept your marks on 3 changes", "exit status 0")
	p.staged(`echo unseen >h`)
	p.stagefs("daemon", "stop")
	s.press("Enter", "✓ 2 accepted", "↻ 1 changed", "2 of 3 ✗ to discard", "3 of 3 ✓ accepted")
	s.press("c y", "Committed 2 changes")
	p.wantWords("nineteen", "nineteen")
	wantEqual(t, "the real tree", p.sh(`stat -c %a f; cat g*; ls -b | wc -l`), "755\nnew\n2\n")

	// A terminal that is closed gives no chance to save.
	s.press("q", "not Committed 2 changes", "↻ 1 changed", "+ unseen")
	s.press("d", "1 to discard")
	waitUntil(t, "the mark is stored", func() bool { return strings.Contains(p.sh(`stagefs call marks.get`), `"version"`) })
	s.tmux("respawn-pane", "-k")
	s.press("", "not That was the last one", "1 to discard")
}
