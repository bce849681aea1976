package callers

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"stagefs/overlaystore"
)

// groupKind says what a group's first process is.
type groupKind uint8

const (
	command groupKind = iota
	runsProgram
	// standalone is a process outside any run.
	standalone
)

// group is the processes behind one writer.
type group struct {
	writer overlaystore.Writer
	agents agents
	kind   groupKind
	root   int
	// inherited is the argv of the root's parent, which the root has too until it calls exec.
	inherited []string
	outputs   []string

	description atomic.Pointer[description]
	// forked says that the root had not called exec when it was last looked at.
	forked     atomic.Bool
	requests   atomic.Uint64
	lastWriter atomic.Int64
	// becameAgent says that the root lives on as a program, with another group.
	becameAgent atomic.Bool
}

type description struct {
	label string
	role  overlaystore.WriterRole
}

func (t *Table) newGroup(root process, inherited []string, kind groupKind) *group {
	g := &group{agents: t.agents, kind: kind, root: root.pid, inherited: inherited}
	g.writer.Process = g
	if kind != runsProgram {
		g.outputs = outputs(root.pid)
	}
	if g.describe(root.argv); g.forked.Load() {
		go g.awaitExec()
	}
	return g
}

func (g *group) name(label string, role overlaystore.WriterRole) {
	g.description.Store(&description{label, role})
}

func (g *group) describe(argv []string) {
	forked := slices.Equal(argv, g.inherited)
	_, hasScript := shellScript(argv)
	switch {
	case g.kind == runsProgram && isInteractiveShell(argv):
		g.name(programName(argv), overlaystore.ShellWriter)
	case g.kind == runsProgram:
		g.name(g.agents.programLabel(argv), overlaystore.ProgramWriter)
	case g.kind == standalone && isShell(argv) && !hasScript:
		g.name(g.agents.programLabel(argv), overlaystore.ProgramWriter)
	case g.kind == standalone:
		g.name(commandLabel(argv), overlaystore.StandaloneWriter)
	case forked && isShell(argv):
		g.name(programName(argv), overlaystore.CommandWriter) // a subshell: the script is not its own
	default:
		g.name(commandLabel(argv), overlaystore.CommandWriter)
	}
	g.forked.Store(forked)
}

func (g *group) readLabel() {
	if argv := readArgv(g.root); argv != nil {
		g.describe(argv)
	}
}

// awaitExec catches the label of a command that writes nothing after its redirection.
func (g *group) awaitExec() {
	for wait := 50 * time.Microsecond; wait < time.Second && g.forked.Load() && !hasExited(g.root); wait += wait / 2 {
		time.Sleep(wait)
		g.readLabel()
	}
}

// noteWriter is called for each request. A subshell never calls exec, so it is looked at ever less often.
func (g *group) noteWriter(pid int) {
	const eagerly = 8
	g.lastWriter.Store(int64(pid))
	if count := g.requests.Add(1); g.forked.Load() && count > 1 && (count <= eagerly || count&(count-1) == 0) {
		patiently(func() bool { g.readLabel(); return true })
	}
}

func (g *group) Label() string                 { return g.description.Load().label }
func (g *group) Role() overlaystore.WriterRole { return g.description.Load().role }

// Exited waits also for a process that the root left behind, if that was the last to write.
func (g *group) Exited() bool {
	last := int(g.lastWriter.Load())
	rootEnded := g.becameAgent.Load() || hasExited(g.root)
	return rootEnded && (last == g.root || hasExited(last))
}

// PrintsTo looks at a program now, and at a command as it began: that may have exited.
func (g *group) PrintsTo(path string) bool {
	files := g.outputs
	if g.Role() < overlaystore.CommandWriter {
		files = patiently(func() []string { return outputs(g.root) })
	}
	return slices.ContainsFunc(files, func(output string) bool { return strings.HasSuffix(output, "/"+path) })
}
