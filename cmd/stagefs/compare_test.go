package main_test

import "testing"

func TestCompareTurnsOneViewIntoTheOther(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo out > .gitignore; mkdir d; for f in both same only-a only-b d/1 d/2 gone; do seq 20 | sed "s,^,$f ," > $f; done
		ln -s both link; git add .; git commit -qm first`)
	p.stagedIn("a", `echo a >> both; echo x >> same; echo a >> only-a; mv d moved; echo a > out; echo a > kind; touch $'odd\nname' .git/hooks/x
		printf '\0a' > binary`)
	p.stagedIn("b", `echo b >> both; echo x >> same; chmod +x only-b; rm gone; echo b > out; mkdir kind; echo b > kind/f; ln -sf same link
		git commit -qam b; git init -q nested; echo b > nested/f`)
	p.sh(`echo owner >> only-a`)

	const copyView = `tar -c --exclude .git --exclude out . | tar -xC `
	p.sh(`mkdir ../a ../b`)
	p.stagedIn("a", copyView+p.top+"/a")
	p.stagedIn("b", copyView+p.top+"/b")
	p.sh(`stagefs compare a b > ../patch; cd ../a; git apply ../patch; diff -r --no-dereference . ../b; test -x only-b`)

	wantEqual(t, "names", p.sh(`stagefs compare a b --name-only | xargs -d '\n'`),
		`binary both d/1 d/2 gone kind kind/f link nested/f "odd\nname" only-a only-b`+"\n")
	wantEqual(t, "a path", p.shExit(1, `cd d; stagefs compare b a ../both --exit-code | tail -n2`).stdout, "-b\n+a\n")
	wantEqual(t, "no difference", p.sh(`stagefs compare a b same .gitignore out --exit-code; stagefs compare a a --exit-code`), "")
	wantEqual(t, "ignored", p.sh(`stagefs compare a b out --ignored --name-only`), "out\n")
	wantContains(t, p.sh(`stagefs compare default b --stat`), "only-b", "files changed")
	wantContains(t, p.shExit(1, `stagefs compare a b typo`).stderr, `"typo" is in neither session`)
	wantContains(t, p.shExit(1, `stagefs compare a typo`).stderr, `no session "typo"`)
	p.shExit(2, `stagefs compare a`)
	p.shExit(2, `stagefs call session.compare '{"from": "a"}'`)
	wantContains(t, p.stagedExit(4, `stagefs compare default default`).stderr, "not permitted inside a run")
}

func TestCompareAcrossBases(t *testing.T) {
	p := newGitProject(t, gitFirst)
	p.sh(`stagefs session new early --from main; echo newer > c; git add c; git commit -qm newer; stagefs session new late --from main; echo wip >> b`)
	p.stagedIn("late", `echo late >> a; git commit -qam late`)
	p.stagefs("-s", "late", "commit")
	wantEqual(t, "two branch sessions", p.sh(`stagefs compare early late --name-only`), "a\nc\n")
	wantEqual(t, "with a live one", p.sh(`stagefs compare late default | grep '^[-+][a-z]'`), "-late\n+wip\n")
}
