package main_test

import (
	"os"
	"regexp"
	"testing"
)

func TestAgentTakesSeveralSelections(t *testing.T) {
	p := newAgentProject(t)
	p.sh(`echo secret | tee app.log.1 app.log.2.gz app.log-20240101 app.log.ts > /dev/null`)
	p.turn(0, `ls app* > seen`, "--diagnostic", "the build broke", "--select", "a.txt:1", "--select", "src/b.txt:1", "--diagnostic", "about b", "--diagnostic", "and more")
	prompt, _ := p.heard(1)
	inOrder := regexp.MustCompile(`(?s)no particular file.*the build broke.*1-1 of a.txt.*\na\n.*1-1 of src/b.txt.*\nb\n.*diagnostic there.*about b.*no particular file.*and more`)
	wantEqual(t, "the order in "+prompt, inOrder.MatchString(prompt), true)
	wantEqual(t, "logs in sight", p.staged(`cat seen`), "app.log.ts\n")

	p.turn(0, ``, "--diagnostic", "first", "--select", "a.txt")
	prompt, _ = p.heard(2)
	wantLacks(t, prompt, "no particular file")
	wantContains(t, p.shExit(2, `stagefs call agent.run '{"agent":"claude","prompt":"x","selections":[{"start_line":1,"message":"m"}]}'`).stderr, "needs a path")
}

func TestAgentCheckSyncsAstroFirst(t *testing.T) {
	p := newAgentProject(t)
	p.sh(`mkdir -p node_modules/.bin; echo node_modules >> .gitignore
		echo '{"devDependencies": {"astro": "5"}, "scripts": {"test:types": "grep -q sync synced && grep -q good a.txt"}}' > package.json`)
	noError(t, os.WriteFile(p.path("node_modules/.bin/astro"), []byte("#!/bin/sh\necho $1 > synced\n"), 0o755))
	wantContains(t, p.turn(0, `echo good > a.txt`, "--commit").stderr, "The check passed: npm exec --no -- astro sync && npm run test:types")
	p.turn(4, `echo bad > a.txt`, "--commit")
	wantEqual(t, "real file", p.sh(`cat a.txt; test ! -e synced`), "good\n")
}
