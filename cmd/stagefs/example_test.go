package main_test

import (
	"os"
	"strings"
	"testing"
)

func TestThePythonExampleOfTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(checkoutPath("docs/control-api.md"))
	noError(t, err)
	_, example, _ := strings.Cut(string(manual), "```python\n")
	example, _, _ = strings.Cut(example, "```")
	p := newProject(t)
	p.sh(`echo 'echo hello' > hello.sh`)
	output := p.execute(0, "python3", "-I", "-S", "-c", example).stdout
	wantContains(t, output, "applied\ngoodbye\nmodified ['hello.sh']\n", "-echo hello\n+echo goodbye\n", "committed ['hello.sh']\n")
	wantEqual(t, "real tree", p.sh(`cat hello.sh`), "echo goodbye\n")
}
