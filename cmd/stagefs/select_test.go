package main_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// choice returns an entry of select for the present version of a change. more is JSON members.
func (p *project) choice(path string, more ...string) string {
	p.t.Helper()
	var status struct {
		Changes []struct{ Path, Version string }
	}
	p.decode(&status, "status")
	for _, change := range status.Changes {
		if change.Path == path {
			return "{" + strings.Join(append(more, fmt.Sprintf(`"path":%q,"version":%q`, path, change.Version)), ",") + "}"
		}
	}
	p.t.Fatalf("%s is not among the changes: %s", path, p.changes())
	return ""
}

func (p *project) callSelect(exit int, verb string, choices ...string) outcome {
	p.t.Helper()
	return p.execute(exit, "stagefs", "call", "session."+verb, `{"select":[`+strings.Join(choices, ",")+`]}`)
}

// twoHunks makes f with the lines 1 to 20, and stages "two" for 2 and "nineteen" for 19.
func twoHunks(t *testing.T) *project {
	p := newProject(t)
	p.sh(`seq 20 >f`)
	p.staged(`sed -i 's/^2$/two/; s/^19$/nineteen/' f`)
	return p
}

const showWords = `grep '[a-z]' f | xargs`

func (p *project) wantWords(real, view string) {
	p.t.Helper()
	wantEqual(p.t, "words in the real tree", strings.TrimSpace(p.sh(showWords+" || true")), real)
	wantEqual(p.t, "words in the view", strings.TrimSpace(p.staged(showWords+" || true")), view)
}

func TestSelectKeepsEveryByte(t *testing.T) {
	t.Parallel()
	const base, edited = "\xef\xbb\xbfa\r\nb\r\ncaf\xe9\r\nd\r\nend", "\xef\xbb\xbfA\r\nb\r\nCAF\xc9\r\nd\r\nend\r\nmore"
	p := newProject(t)
	p.execute(0, "sh", "-c", `printf %s "$0" >f`, base)
	p.stagefs("run", "--", "sh", "-c", `printf %s "$0" >f`, edited)
	var shown struct {
		Files []struct{ Hunks []json.RawMessage }
	}
	noError(t, json.Unmarshal([]byte(p.stagefs("call", "session.hunks", `{"paths":["f","unchanged"]}`)), &shown))
	wantEqual(t, "files", len(shown.Files), 1)
	wantEqual(t, "the second hunk", strings.Join(strings.Fields(string(shown.Files[0].Hunks[1])), ""),
		`{"old_line":3,"new_line":3,"before":"b\r\n","removed":"\"caf\\351\\r\\n\"","added":"\"CAF\\311\\r\\n\"","after":"d\r\n"}`)

	p.callSelect(0, "commit", p.choice("f", `"hunks":[1]`))
	wantEqual(t, "real", p.sh(`cat f`), "\xef\xbb\xbfa\r\nb\r\nCAF\xc9\r\nd\r\nend")
	wantEqual(t, "view", p.staged(`cat f`), edited)
	p.callSelect(0, "discard", p.choice("f", `"hunks":[0]`))
	wantEqual(t, "view", p.staged(`cat f`), "\xef\xbb\xbfa\r\nb\r\nCAF\xc9\r\nd\r\nend\r\nmore")
	p.sh(`stagefs daemon stop; stagefs undo; stagefs undo`)
	wantEqual(t, "real after undo", p.sh(`cat f`), base)
	wantEqual(t, "view after undo", p.staged(`cat f`), edited)
	p.stagefs("commit")
	wantEqual(t, "real at last", p.sh(`cat f`), edited)
}

func TestSelectNeverLosesAnEditToTheRealTree(t *testing.T) {
	t.Parallel()
	for _, then := range []string{"stagefs commit", "stagefs undo; stagefs commit", "stagefs sync; stagefs commit"} {
		t.Run(then, func(t *testing.T) {
			p := twoHunks(t)
			p.sh(`sed -i 's/^10$/owner/' f`)
			p.callSelect(0, "commit", p.choice("f", `"hunks":[0]`))
			p.wantWords("two owner", "two nineteen")
			p.sh(then)
			p.wantWords("two owner nineteen", "two owner nineteen")
		})
	}
}

func TestSelectLeavesConflictMarkersGuarded(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.sh(`sed -i 's/^19$/owner/' f; stagefs sync || true`)
	p.callSelect(0, "commit", p.choice("f", `"hunks":[0]`))
	wantContains(t, p.shExit(3, `stagefs commit`).stderr, "conflict markers")
	wantEqual(t, "real", p.sh(showWords), "two owner\n")
}

func TestSelectModeAndRename(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.staged(`chmod 755 f`)
	p.callSelect(0, "commit", p.choice("f", `"hunks":[0]`))
	wantEqual(t, "modes", p.sh(`stat -c %a f`)+p.staged(`stat -c %a f`), "644\n755\n")
	p.callSelect(0, "discard", p.choice("f", `"hunks":[]`, `"mode":true`))
	wantEqual(t, "mode", p.staged(`stat -c %a f`), "644\n")
	p.wantWords("two", "two nineteen")

	p.sh(`stagefs commit`)
	p.staged(`mv f g; (echo first; cat g; echo last) >"$TMPDIR/g"; cat "$TMPDIR/g" >g`)
	wantEqual(t, "changes", p.changes(), "renamed f -> g")
	p.callSelect(0, "commit", p.choice("g", `"hunks":[1]`))
	wantEqual(t, "real", p.sh(`ls; grep '[a-z]' g | xargs`), "g\ntwo nineteen last\n")
	wantEqual(t, "changes", p.changes(), "modified g")
	p.stagefs("undo")
	wantEqual(t, "changes after undo", p.changes(), "renamed f -> g")
	wantEqual(t, "view after undo", p.staged(`grep '[a-z]' g | xargs`), "first two nineteen last\n")
}

func TestSelectRefusesWhatHasChanged(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.sh(`git init -q; echo out >.gitignore; echo old >gone`)
	p.staged(`mkdir out; echo 1 >out/a; echo new >added; rm gone`)
	choices := []string{p.choice("f"), p.choice("f", `"hunks":[0]`), p.choice("added"), p.choice("out"), p.choice("gone")}
	p.staged(`echo more >>f; chmod +x added; echo 2 >out/a; echo other >gone`)
	before := p.stagefs("diff", "--ignored")
	for _, choice := range choices {
		for _, verb := range []string{"commit", "discard"} {
			wantContains(t, p.callSelect(3, verb, choice).stderr, "changed since it was shown")
		}
	}
	wantEqual(t, "changes", p.stagefs("diff", "--ignored"), before)
	p.callSelect(0, "commit", p.choice("out"), p.choice("added"))
	wantEqual(t, "real", p.sh(`cat out/a added`), "2\nnew\n")
}

func TestSelectTakesNothingElseAlong(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p old gone/deep; echo a >old/a; echo b >old/b; touch gone/x gone/deep/y`)
	p.staged(`mv old new; echo A >new/a; echo B >new/b; rm -r gone`)
	wantContains(t, p.callSelect(3, "commit", p.choice("new"), p.choice("new/a")).stderr, "new/b")
	wantContains(t, p.callSelect(3, "discard", p.choice("new")).stderr, "new/a", "new/b")
	p.callSelect(0, "commit", p.choice("new"), p.choice("new/a"), p.choice("new/b"), p.choice("gone/deep/y"))
	wantEqual(t, "real", p.sh(`find * | sort | xargs`), "gone gone/x new new/a new/b\n")
	p.callSelect(0, "commit", p.choice("gone/x"))
	wantEqual(t, "real", p.sh(`ls`), "new\n")
	wantEqual(t, "changes", p.changes(), "")
}

func TestSelectRefusesBadInput(t *testing.T) {
	t.Parallel()
	p := twoHunks(t)
	p.sh(`seq 20 >linked; printf '\0a' >binary`)
	p.staged(`echo new >added; ln linked other; echo more >>linked; printf '\0b' >binary`)
	for want, choices := range map[string][]string{
		"select is empty":    {},
		"no hunk 2":          {p.choice("f", `"hunks":[2]`)},
		"no hunk -1":         {p.choice("f", `"hunks":[-1]`)},
		"are empty":          {p.choice("f", `"hunks":[]`)},
		"mode goes with":     {p.choice("f", `"mode":true`)},
		"twice":              {p.choice("f"), p.choice("f", `"hunks":[0]`)},
		"needs the version":  {`{"path":"f"}`},
		"added can only be":  {p.choice("added", `"hunks":[0]`)},
		"linked can only be": {p.choice("linked", `"hunks":[0]`)},
		"binary can only be": {p.choice("binary", `"hunks":[0]`)},
	} {
		wantContains(t, p.callSelect(2, "discard", choices...).stderr, want)
	}
	p.wantWords("", "two nineteen")
}
