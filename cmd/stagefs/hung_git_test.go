package main_test

import "testing"

func TestAHungGitStopsNeitherStatusNorDiscard(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hangs, mends string }{
		"wrapper": {`printf '#!/bin/sh\ntrap "" TERM; sleep 600\n' > ../bin/git; chmod +x ../bin/git`, `rm ../bin/git`},
		"fifo":    {`cp .git/config ~/saved; mkfifo ~/fifo; git config include.path ~/fifo`, `cp ~/saved .git/config`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`git init -q; echo old > f; git add .; git commit -qm start`)
			p.staged(`echo new > f; echo g > g`)
			status := p.shExit(0, `stagefs daemon stop; `+c.hangs+`; timeout 100 stagefs status`)
			wantContains(t, status.stdout, " f", " g")
			wantContains(t, status.stderr, "hung")
			p.sh(`timeout 100 stagefs discard g`)

			p.sh(c.mends + `; stagefs commit`)
			wantEqual(t, "once git answers", p.sh(`ls; cat f`), "f\nnew\n")
		})
	}
}
