// Package callers finds the command behind a request to a mount.
//
// A run's supervisor starts its *program*, perhaps through launchers such as npx. Each process that
// the program starts is a *command*, with all that is below it. An orphan, which the supervisor
// adopts, is a command too. An agent is a program wherever it starts, unless another agent started it.
// Outside a run, each process stands for itself.
//
// Traps:
//   - The kernel names a thread, not a process.
//   - A shell opens `> file` between fork and exec, when the new process still has the shell's argv.
//   - Reading /proc can wait for a lock that the process holds while it waits for the mount. So no
//     lock of ours is held meanwhile, and a request waits only so long for the answer.
package callers

import (
	"maps"
	"os"
	"sync"
	"time"

	"stagefs/control/internal/profile"
	"stagefs/control/sandbox"
	"stagefs/overlaystore"
)

// MethodVariable, in the environment of a run's program, makes the whole run one command with that label.
const MethodVariable = "STAGEFS_METHOD"

const (
	// threadLife is far less than it takes for a thread's number to be given out again.
	threadLife = time.Second
	patience   = 2 * time.Second
	maxDepth   = 1000
	// sweepSlack is how many entries a map gains, beyond doubling, before the dead ones are dropped.
	sweepSlack = 256
)

// Table knows the callers of one mount.
type Table struct {
	agents agents

	mu      sync.Mutex // guards the rest
	threads map[uint32]thread
	// known has the processes whose place in a run is settled.
	known   map[identity]*member
	sweepAt int
}

// NewTable returns a table that knows the agents by their profiles.
func NewTable(profiles profile.Set) *Table {
	return &Table{agents: agentsIn(profiles), threads: map[uint32]thread{}, known: map[identity]*member{}}
}

type thread struct {
	*member
	expires time.Time
}

// place is what a process is to a run.
type place uint8

const (
	outside place = iota
	supervisor
	// program may turn out to be a launcher, by what it starts.
	program
	inCommand
)

// member is a process with its place. It does not change.
type member struct {
	process
	place place
	// inAgent says that an agent started it, or started a process above it.
	inAgent bool
	// group has its writes. It is nil for a supervisor, and for one outside that has not written.
	group *group
}

// Identify returns the writer that a thread belongs to. It returns nil for 0, which is the kernel
// writing back a mapping, and where /proc does not tell.
func (t *Table) Identify(tid uint32) *overlaystore.Writer {
	if tid == 0 {
		return nil
	}
	t.mu.Lock()
	found := t.threads[tid]
	t.mu.Unlock()
	if found.member == nil || time.Now().After(found.expires) {
		if found.member = patiently(func() *member { return t.find(tid) }); found.member == nil {
			return nil
		}
	}
	found.group.noteWriter(found.pid)
	return &found.group.writer
}

func patiently[T any](read func() T) (result T) {
	answer := make(chan T, 1)
	go func() { answer <- read() }()
	select {
	case result = <-answer:
	case <-time.After(patience):
	}
	return result
}

func (t *Table) find(tid uint32) *member {
	p, found := processOf(int(tid))
	if !found {
		return nil
	}
	m := t.memberFor(p, maxDepth)
	if m.group == nil {
		p.argv = readArgv(p.pid)
		m = &member{process: p, place: m.place, group: t.newGroup(p, readArgv(p.parent), standalone)}
	} else if m.place == program {
		m.group.readLabel() // a wrapper script may have become the agent
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.known[m.identity]; first != nil && first.group != nil {
		m = first // another of its threads got here first
	}
	t.known[m.identity], t.threads[tid] = m, thread{m, time.Now().Add(threadLife)}
	t.sweep()
	return m
}

// memberFor works out a process's place from its parent's.
func (t *Table) memberFor(p process, depth int) *member {
	t.mu.Lock()
	m := t.known[p.identity]
	t.mu.Unlock()
	if m != nil {
		return t.afterExec(m)
	}
	p.argv = readArgv(p.pid)
	parent := &member{}
	// A daemon that was started inside a run is no part of it, and neither is what it starts.
	if above, _, found := readStat(p.parent); found && depth > 0 && p.parent != os.Getpid() {
		parent = t.memberFor(above, depth-1)
	}
	m = t.below(parent, p)

	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.known[p.identity]; first != nil {
		return first
	}
	t.known[p.identity] = m
	return m
}

// afterExec makes a program of a shell that has become an agent since it was first seen.
func (t *Table) afterExec(m *member) *member {
	if m.place != inCommand || m.inAgent || !isShell(m.argv) {
		return m
	}
	now := &member{process: m.process}
	if now.argv = readArgv(m.pid); t.agents.of(now.argv) == "" {
		return m
	}
	t.makeProgram(now)
	t.mu.Lock()
	defer t.mu.Unlock()
	if first := t.known[m.identity]; first != nil && first != m {
		return first
	}
	if m.group.root == m.pid {
		m.group.becameAgent.Store(true)
	}
	delete(t.threads, uint32(m.pid))
	t.known[m.identity] = now
	return now
}

// below returns the member for a child of parent.
func (t *Table) below(parent *member, p process) *member {
	m := &member{process: p, place: parent.place, inAgent: parent.inAgent, group: parent.group}
	switch {
	case parent.place != supervisor && len(p.argv) > 0 && p.argv[0] == sandbox.SupervisorName:
		m.place, m.group = supervisor, nil
	case parent.place == outside:
		m.group = nil
	case parent.place == supervisor && isFirstChild(p):
		t.makeProgram(m)
	case parent.place == supervisor:
		m.place, m.group = inCommand, t.newGroup(p, nil, command)
	case parent.place == program:
		// The program may have become another since it was first seen, as a wrapper script does.
		launcher := readArgv(parent.pid)
		m.inAgent = m.inAgent || t.agents.of(launcher) != ""
		startsAgent := isBridge(launcher) && isFirstChild(p) // its later children are the agent's commands
		if startsAgent || t.agents.launches(launcher, p.argv) || parent.isLaunchersShell(launcher) {
			t.makeProgram(m)
		} else {
			m.place, m.group = inCommand, t.newGroup(p, launcher, command)
		}
	}
	if m.place == inCommand && !m.inAgent && t.agents.of(p.argv) != "" {
		t.makeProgram(m) // an hour with an agent is more than one command
	}
	return m
}

func (t *Table) makeProgram(m *member) {
	m.place, m.group = program, t.newGroup(m.process, nil, runsProgram)
	if method := variable(m.pid, MethodVariable); method != "" {
		m.place = inCommand
		m.group.name(method, overlaystore.CommandWriter)
	}
}

// isLaunchersShell reports whether a program is the `sh -c` through which npx starts its package.
func (m *member) isLaunchersShell(argv []string) bool {
	_, isScript := shellScript(argv)
	return isScript && runsPackage(readArgv(m.parent))
}

// sweep keeps the maps in proportion to the processes that are alive.
func (t *Table) sweep() {
	if len(t.known)+len(t.threads) < t.sweepAt {
		return
	}
	now := time.Now()
	maps.DeleteFunc(t.threads, func(_ uint32, each thread) bool { return now.After(each.expires) })
	maps.DeleteFunc(t.known, func(id identity, _ *member) bool { return hasExited(id.pid) })
	t.sweepAt = 2*(len(t.known)+len(t.threads)) + sweepSlack
}
