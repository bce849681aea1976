package leftovers_test

import (
	"regexp"
	"strings"
	"testing"

	"stagefs/control/internal/leftovers"
)

func TestALockFileIsMatchedWithItsOwnPackages(t *testing.T) {
	commands := regexp.MustCompile("`.*?`")
	for _, c := range []struct{ landed, staged, want string }{
		{"pnpm-lock.yaml", "a/node_modules/x dist node_modules/y node_modules/z/node_modules",
			"`stagefs commit --ignored \"a/node_modules\" \"node_modules\"` `pnpm install`"},
		{"api/uv.lock", "api/.venv apis/.venv web/node_modules", "`stagefs commit --ignored \"api/.venv\"` `uv sync`"},
		{"yarn.lock", "1/node_modules 2/node_modules 3/node_modules 4/node_modules 5/node_modules 6/node_modules", "`stagefs commit --ignored` `yarn install`"},
		{"web/package-lock.json", "node_modules", ""},
		{"package-lock.json", "dist .venv", ""},
		{"package.json", "node_modules", ""},
		{"node_modules/x/yarn.lock", "node_modules/x/node_modules", ""},
	} {
		notes := leftovers.Commit{Paths: strings.Fields(c.landed)}.Notes(strings.Fields(c.staged))
		if got := strings.Join(commands.FindAllString(strings.Join(notes, "\n"), -1), " "); got != c.want {
			t.Errorf("%s without %s suggests %s, want %s", c.landed, c.staged, got, c.want)
		}
	}
}
