package callers

import (
	"path"
	"slices"
	"strings"
)

// Ancestry cannot tell a launcher from an agent that runs one command, so they are listed.
var (
	agents       = []string{"claude", "codex", "gemini", "opencode", "copilot", "qwen"}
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

// agentOf returns the known agent that a command line starts, or "". Its native build may have the
// platform after its name.
func agentOf(argv []string) string {
	name, _, _ := strings.Cut(programName(argv), "-")
	if slices.Contains(agents, name) {
		return name
	}
	return ""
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
func launches(parent, child []string) bool {
	if len(parent) == 0 || len(child) == 0 {
		return false
	}
	switch {
	case isShell(parent) && slices.Equal(parent, child):
		return false // a subshell
	case runsPackage(parent), slices.Contains(wrappers, programName(parent)):
		return true
	case isInteractiveShell(parent):
		return agentOf(child) != "" // an hour with an agent is more than one command
	case !isInterpreter(parent) || isSandbox(child):
		return false
	}
	// A shim starts the native build of its agent, or itself with other options for node.
	sameAgent := agentOf(parent) != "" && agentOf(parent) == agentOf(child)
	return sameAgent || strings.HasPrefix(path.Base(parent[0]), "node") && scriptName(parent) == scriptName(child)
}

// scriptName is programName, or for an interpreter the name of its script.
func scriptName(argv []string) string {
	if !isInterpreter(argv) {
		return programName(argv)
	}
	if at := slices.IndexFunc(argv[1:], func(word string) bool { return !strings.HasPrefix(word, "-") }); at >= 0 {
		return programName([]string{path.Base(argv[1+at])})
	}
	return programName(argv)
}
