package callers

import (
	"path"
	"slices"
	"strings"

	"stagefs/control/sandbox"
)

// Ancestry cannot tell a launcher from an agent that runs one command, so they are listed.
var (
	shells       = []string{"sh", "bash", "dash", "zsh", "fish", "ksh", "ash"}
	interpreters = []string{"node", "nodejs", "bun", "perl", "ruby"}
	// wrappers start one program, and wait for it.
	wrappers = []string{"timeout", "time", "sudo", "doas", "flock", "script", "strace", "unshare", "setsid", "bwrap", "firejail", "tini", "dumb-init"}
	// packageRunners are the first words of what fetches a package and starts it.
	packageRunners = [][]string{
		{"npx"}, {"pnpx"}, {"bunx"}, {"uvx"}, {"npm", "exec"}, {"npm", "x"}, {"pnpm", "dlx"}, {"pnpm", "exec"}, {"yarn", "dlx"},
		{"bun", "x"}, {"uv", "run"}, {"pipx", "run"}, {"poetry", "run"},
	}
)

func isShell(argv []string) bool {
	return len(argv) > 0 && slices.Contains(shells, strings.TrimPrefix(path.Base(argv[0]), "-"))
}

func isBridge(argv []string) bool { return len(argv) > 1 && argv[0] == sandbox.BridgeName }

func isInterpreter(argv []string) bool {
	name := path.Base(argv[0])
	return isShell(argv) || slices.Contains(interpreters, name) || strings.HasPrefix(name, "python")
}

// asTyped undoes what starting a program did to its command line: it drops the interpreter that a #!
// line added, and the directory that PATH did.
func asTyped(argv []string) []string {
	if len(argv) == 1 && strings.Contains(argv[0], " ") && !path.IsAbs(argv[0]) {
		return strings.Fields(argv[0]) // a title that the process gave itself, as npm does
	}
	if len(argv) > 1 && isInterpreter(argv) && startedByKernel(argv[0], argv[1]) {
		argv = argv[1:]
	}
	if len(argv) > 0 && path.IsAbs(argv[0]) {
		argv = slices.Concat([]string{path.Base(argv[0])}, argv[1:])
	}
	return argv
}

// startedByKernel tells `npm test` and `./build.sh` from `node tool.js`.
func startedByKernel(interpreter, script string) bool {
	return path.IsAbs(script) && (path.IsAbs(interpreter) || strings.Contains(script, "/bin/") || strings.Contains(script, "/.bin/")) ||
		path.IsAbs(interpreter) && strings.HasPrefix(script, "./")
}

// programName is the name by which people know a program.
func programName(argv []string) string {
	if argv = asTyped(argv); len(argv) == 0 {
		return ""
	}
	return strings.TrimPrefix(strings.TrimSuffix(strings.TrimSuffix(path.Base(argv[0]), ".js"), ".exe"), "-")
}

func runsPackage(argv []string) bool {
	if argv = asTyped(argv); len(argv) == 0 {
		return false
	}
	words := append([]string{strings.TrimSuffix(programName(argv), "-cli")}, argv[1:min(2, len(argv))]...)
	return slices.ContainsFunc(packageRunners, func(runner []string) bool {
		return slices.Equal(runner, words[:min(len(runner), len(words))])
	})
}

// launches reports whether parent is there only to start child.
func (a agents) launches(parent, child []string) bool {
	if len(parent) == 0 || len(child) == 0 {
		return false
	}
	switch {
	case isShell(parent) && slices.Equal(parent, child):
		return false // a subshell
	case runsPackage(parent), slices.Contains(wrappers, programName(parent)):
		return true
	case isSandbox(child):
		return false
	}
	// A shim or an adapter starts the native build of its agent, or itself with other options for node.
	sameAgent := isInterpreter(parent) && a.of(parent) != "" && a.of(parent) == a.of(child)
	return sameAgent || strings.HasPrefix(path.Base(parent[0]), "node") && scriptName(parent) == scriptName(child)
}

// scriptOf returns the file that an interpreter runs, or "".
func scriptOf(argv []string) string {
	at := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") })
	if at < 0 || !isInterpreter(argv) {
		return ""
	}
	return argv[1+at]
}

// scriptName is programName, or for an interpreter the name of its script.
func scriptName(argv []string) string {
	if script := scriptOf(argv); script != "" {
		return programName([]string{path.Base(script)})
	}
	return programName(argv)
}
