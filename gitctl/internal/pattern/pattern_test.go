package pattern_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"stagefs/gitctl/internal/pattern"
)

func TestMatchesAsGitDoes(t *testing.T) {
	root := t.TempDir()
	git := func(input string, args ...string) string {
		command := exec.Command("git", args...)
		command.Dir, command.Stdin = root, strings.NewReader(input)
		command.Env = []string{"HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
		output, err := command.Output()
		if err != nil && command.ProcessState.ExitCode() != 1 {
			t.Fatal(args, err)
		}
		return string(output)
	}
	write := func(path, content string) {
		if err := os.WriteFile(filepath.Join(root, path), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	git("", "init", "-q")
	var paths []string
	dirs := []string{"a", "b", "a/a", "a/b", "a/b/a", "b/x.log"}
	for _, dir := range slices.Concat([]string{"."}, dirs) {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"a", "b", "c", "ab", "A", "7", ".env", ".env.example", "x.log", "é", "\xff", "a b", "a ", "#a", "!a", "]", "-", "[", "*", `\`, "{a,b}", "\v"} {
			path := filepath.Join(dir, name)
			if paths = append(paths, path); !slices.Contains(dirs, path) {
				write(path, "")
			}
		}
	}
	lines := []string{
		"a", "a/", "/a", "/a/", "a/b", "a/b/", "b/a", "*", "*/", "/*", "**", "/**", "**/", "***", "**/a", "**/b/a", "a/**", "a/**/", "a/**/a",
		"a/***/c", "a/**/**/c", "a/*", "*/a", "a/*/c", "a**", "**b", "a/**b", "?", "??", "?*?", "*.log", "*.log/", ".env*", ".env.example", "*a*b*",
		"[ab]", "[!ab]", "[^a-b]", "[b-a]", "[]]", "[!]]", "[a-]", "[-a]", "[]-a]", "[a-b-c]", `[\]]`, `[\\]`, `[A-\]]`, "[[]", "[a/b]", "a[/]b", "[é]", "é", "\xff",
		"[[:alpha:]]", "[[:digit:][:upper:]]", "[![:alnum:]]", "[[:punct:]]", "[[:space:]]", "[[:cntrl:]]", "[[:graph:]]", "[[:print:]]", "[[:xdigit:]]",
		"[[:lower:]-7]", "a[[:blank:]]b", "[[:a]", `\#a`, `\!a`, `\*`, `\\`, `a\/b`, "a ", `a\ `, `a\  `, `\\ `, "a b", "a/ ", "{a,b}",
	}
	var lists [][]string
	for _, line := range lines {
		lists = append(lists, []string{line})
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() string { return lines[random.IntN(len(lines)/2)] }
	for range 100 {
		lists = append(lists, []string{pick(), "!" + pick(), pick(), "!" + pick()})
	}
	for _, list := range lists {
		write(".gitignore", strings.Join(list, "\n")+"\n")
		ignored := strings.Split(git("./"+strings.Join(paths, "\x00./")+"\x00", "check-ignore", "--no-index", "-z", "--stdin"), "\x00")
		parsed, err := pattern.Parse(list)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			if got, want := parsed.Match(path, slices.Contains(dirs, path)) != "", slices.Contains(ignored, "./"+path); got != want {
				t.Errorf("%q on %q: got %v, git says %v", list, path, got, want)
				break
			}
		}
	}
}

func TestRefusesWhatCanNeverMatch(t *testing.T) {
	for _, line := range []string{"", " ", "!", "/", "#a", "./a", "../a", "a//b", "[a", "[]", "[!", `[a\`, `a\`, "[[:word:]]", "a\nb", "a\r", ".git", "a/.git/config"} {
		if _, err := pattern.Parse([]string{line}); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}
