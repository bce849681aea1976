package main_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// TestTerminalSessionsInTheManual runs each command that a page shows, and wants the output shown.
func TestTerminalSessionsInTheManual(t *testing.T) {
	for _, page := range []string{"README.md", "docs/sessions.md", "docs/comments.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(checkoutPath(page))
			noError(t, err)
			sessions := regexp.MustCompile("(?s)```console(\n.*?\n)```").FindAllStringSubmatch(string(text), -1)
			if len(sessions) == 0 {
				t.Fatal("the page shows no session")
			}
			p := newProject(t)
			p.sh(`git init -q; mkdir docs; echo guide > docs/guide.md
				printf 'package main\n\nfunc main()  { println( "hello" ) }\n' > main.go; git add .; git commit -qm start`)
			for _, session := range sessions {
				for _, step := range strings.Split(session[1], "\n$ ")[1:] {
					command, shown, _ := strings.Cut(step, "\n")
					wantEqual(t, command, strings.TrimSpace(p.sh("exec 2>&1; "+command)), strings.TrimSpace(shown))
				}
			}
		})
	}
}
