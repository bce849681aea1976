package main_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"stagefs/control"
)

func (p *project) dialOwner() *control.Client {
	p.t.Helper()
	client, err := control.Dial(p.t.Context(), p.ownerSocket())
	noError(p.t, err)
	p.t.Cleanup(func() { client.Close() })
	return client
}

func script(text string) control.Command { return control.Command{Argv: []string{"bash", "-c", text}} }

func mustExec(t *testing.T, client *control.Client, params control.ExecParams) control.ExecResult {
	t.Helper()
	result, err := client.Exec(t.Context(), params)
	noError(t, err)
	return result
}

func errorKind(err error) control.Kind {
	if failure, ok := errors.AsType[*control.Error](err); ok {
		return failure.Kind
	}
	return control.Kind(fmt.Sprint(err))
}

// sleepers counts the processes that the scripts of these tests leave behind.
func (p *project) sleepers() (count int) {
	for _, arguments := range p.processes() {
		if strings.HasPrefix(arguments, "sleep 600") {
			count++
		}
	}
	return count
}

func TestExecStagesWhatTheCommandWrites(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`mkdir only-staged`)
	client := p.dialOwner()
	command := script(`cat > f; pwd; echo "$GREETING $1"; stagefs commit 2>/dev/null; echo $?; printf 'caf\351' >&2; exit 7`)
	command.Argv = append(command.Argv, "bash", `"$(not run)`)
	command.Cwd, command.Env = "only-staged", map[string]string{"GREETING": "hello"}
	result := mustExec(t, client, control.ExecParams{Command: command, Stdin: "AAH/", StdinEncoding: control.Base64})
	wantEqual(t, "result", result, control.ExecResult{
		ExitCode: 7, Stdout: p.real + "/only-staged\nhello \"$(not run)\n4\n", StdoutEncoding: "utf8",
		Stderr: "Y2Fm6Q==", StderrEncoding: "base64", Checkpoint: result.Checkpoint,
	})
	wantEqual(t, "real tree", p.sh(`ls`), "")
	wantEqual(t, "file", p.staged(`cat only-staged/f`), "\x00\x01\xff")
	p.stagefs("restore", fmt.Sprint(result.Checkpoint))
	wantEqual(t, "at its checkpoint", p.staged(`find *`), "only-staged\n")
	wantEqual(t, "a missing program", mustExec(t, client, control.ExecParams{Command: control.Command{Argv: []string{"absent"}}}).ExitCode, 127)
}

func TestExecRefusesBadParameters(t *testing.T) {
	t.Parallel()
	client := dialRaw(t, newProject(t).ownerSocket())
	const invalid, notFound = "1 -32602 invalid", "1 -32002 not_found"
	for params, want := range map[string]string{
		`{}`:                                                      invalid,
		`{"argv":"true"}`:                                         invalid,
		`{"argv":["true","\u0000"]}`:                              invalid,
		`{"argv":["true"],"cwd":".."}`:                            invalid,
		`{"argv":["true"],"cwd":"/"}`:                             invalid,
		`{"argv":["true"],"cwd":"absent"}`:                        notFound,
		`{"argv":["true"],"env":{"A=B":""}}`:                      invalid,
		`{"argv":["true"],"timeout_ms":-1}`:                       invalid,
		`{"argv":["true"],"allow":["relative"]}`:                  invalid,
		`{"argv":["true"],"stdin":"?","stdin_encoding":"base64"}`: invalid,
	} {
		wantEqual(t, params, client.call("exec.run", params).failure(), want)
	}
}

func TestExecStreamsAllOutputAndKeepsItsEnd(t *testing.T) {
	t.Parallel()
	client := newProject(t).dialOwner()
	var streamed strings.Builder
	client.Listen(control.Listener{Output: func(output control.Output) {
		wantEqual(t, "encoding of a piece", output.Encoding, control.UTF8)
		streamed.WriteString(output.Data)
	}})
	noError(t, client.ConfigureHost(t.Context(), control.HostParams{Notifications: []string{"output"}}))
	text := strings.Repeat("€", 1<<20) // a cut at any power of two splits a character
	result := mustExec(t, client, control.ExecParams{Command: script("cat"), Stdin: text})
	wantEqual(t, "all was streamed", streamed.String() == text, true)
	wantEqual(t, "the end was kept", result.Stdout == strings.Repeat("€", (1<<20)/3), true)
	wantEqual(t, "truncated", result.Truncated, true)
}

func TestExecIsConfinedByParametersAndSettings(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir ~/open`)
	client := p.dialOwner()
	written := func(name string, command control.Command) string {
		command.Argv = script(`touch ~/` + name + ` ~/open/` + name).Argv
		mustExec(t, client, control.ExecParams{Command: command})
		return p.sh(`cd; find . -name ` + name + ` | sort`)
	}
	wantEqual(t, "with allow", written("a", control.Command{Allow: []control.Path{control.Path(p.home + "/open")}}), "./open/a\n")
	p.sh(`touch a.key b.pem c; echo 'run.hide = ["*.key"]' > .stagefs.toml`)
	wantEqual(t, "hides add up", mustExec(t, client, control.ExecParams{Command: control.Command{Argv: []string{"ls"}, Hide: []string{"*.pem"}}}).Stdout, "c\n")
	p.sh(`printf '[run]\nconfine = true\nno-network = true\n' > .stagefs.toml`)
	wantEqual(t, "by the settings", written("b", control.Command{}), "")
	wantEqual(t, "turned off", written("c", control.Command{Confine: new(false)}), "./c\n./open/c\n")
	inside := mustExec(t, client, control.ExecParams{Command: script(`readlink /proc/self/ns/net`)}).Stdout
	wantEqual(t, "has a network of its own", strings.HasPrefix(inside, "net:") && inside != p.sh(`readlink /proc/self/ns/net`), true)
	p.execute(anyExit, "stagefs", "commit", "--check", "echo > ~/open/d")
	wantEqual(t, "by a check", p.sh(`ls ~/open`), "a\nc\n")
}

func TestNoProcessOutlivesAnExec(t *testing.T) {
	t.Parallel()
	const tree = `echo staged > f; echo started; (setsid sleep 600 &); sleep 600 & sleep 600`
	for name, end := range map[string]func(*project, *control.Client, context.CancelFunc){
		"cancel":      func(_ *project, _ *control.Client, cancel context.CancelFunc) { cancel() },
		"lost client": func(_ *project, client *control.Client, _ context.CancelFunc) { client.Close() },
		"dead daemon": func(p *project, _ *control.Client, _ context.CancelFunc) { p.killDaemon() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			client := p.dialOwner()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var call sync.WaitGroup
			call.Go(func() { _, _ = client.Exec(ctx, control.ExecParams{Command: script(tree)}) })
			waitUntil(t, "they run", func() bool { return p.sleepers() == 3 })
			end(p, client, cancel)
			call.Wait()
			waitUntil(t, "they have gone", func() bool { return p.sleepers() == 0 })
			wantEqual(t, "changes", p.changes(), "added f")
		})
	}
	t.Run("timeout", func(t *testing.T) {
		t.Parallel()
		p := newProject(t)
		// The limit doubles until it is long enough, on this machine, for the command to have started.
		var result control.ExecResult
		for limit := int64(1000); result.Stdout == "" && limit < 60_000; limit *= 2 {
			result = mustExec(t, p.dialOwner(), control.ExecParams{Command: script(`trap '' TERM; ` + tree), TimeoutMS: limit})
		}
		wantEqual(t, "result", fmt.Sprint(result.TimedOut, result.ExitCode, result.Stdout), "true 137started\n")
		wantEqual(t, "left", p.sleepers(), 0)
	})
}

func TestACancelRightBehindItsCallIsTyped(t *testing.T) {
	t.Parallel()
	client := dialRaw(t, newProject(t).ownerSocket())
	for id := range 50 {
		client.send(requestLine(id, "exec.run", `{"argv":["sleep","600"]}`) +
			fmt.Sprintf(`{"jsonrpc":"2.0","method":"cancel","params":{"id":%d}}`+"\n", id))
		wantEqual(t, "reply", client.receive().failure(), fmt.Sprintf("%d -32800 cancelled", id))
	}
}

func TestAClientThatDoesNotReadHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	stuck := dialRaw(t, p.ownerSocket())
	stuck.send(requestLine(1, "host.configure", `{"notifications":["output"]}`) +
		requestLine(2, "exec.run", `{"argv":["sh","-c","echo new > f; yes"]}`))
	waitUntil(t, "it runs", func() bool { return strings.Contains(p.stagefs("diff"), "+new") })
	p.stagefs("commit")
	p.stagefs("daemon", "stop", "--force")
	wantEqual(t, "real tree", p.sh(`cat f`), "new\n")
}

func TestSubscribersFollowAnExec(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	subscriber := dialRaw(t, p.ownerSocket())
	subscriber.call("events.subscribe", `{"types":["output","exit"]}`)
	dialRaw(t, p.ownerSocket()).call("exec.run", `{"argv":["sh","-c","echo said >&2; exit 3"]}`)
	for _, want := range [][]string{{`"type":"output"`, `"stream":"stderr","data":"said\n"`}, {`"type":"exit"`, `"exit_code":3`}} {
		event, err := subscriber.replies.ReadString('\n')
		noError(t, err)
		wantContains(t, event, want...)
	}
}

func TestExecWritesThroughInImmediateMode(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.stagefs("session", "mode", "immediate")
	wantEqual(t, "exit", mustExec(t, p.dialOwner(), control.ExecParams{Command: script(`echo new > f`)}).ExitCode, 0)
	wantEqual(t, "real tree", p.sh(`cat f`), "new\n")
}

func TestATimeoutDuringTheStartLeavesNoProcess(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// The longer that /proc takes to read, the more easily a search of it misses a new process.
	crowd := p.command("bash", "-c", `for n in {1..300}; do cat <&0 & done; wait`)
	disperse, err := crowd.StdinPipe()
	noError(t, err)
	noError(t, crowd.Start())
	defer func() { noError(t, errors.Join(disperse.Close(), crowd.Wait())) }()

	client, limit := p.dialOwner(), int64(10)
	command := script(`echo started; exec sleep 600`)
	command.Confine = new(true)
	for range 30 {
		ctx, cancel := context.WithTimeout(t.Context(), p.timeout/2)
		result, err := client.Exec(ctx, control.ExecParams{Command: command, TimeoutMS: limit})
		cancel()
		noError(t, err)
		wantEqual(t, "timed out", result.TimedOut, true)
		wantEqual(t, "left", p.sleepers(), 0)
		// The limit homes in on the moment of the start.
		if limit += limit/3 + 1; result.Stdout != "" {
			limit = limit/2 + 1
		}
	}
}
