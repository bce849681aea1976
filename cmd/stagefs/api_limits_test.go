package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// peakMemory returns the most that a process has had resident, in MiB.
func peakMemory(t *testing.T, pid int) (size int) {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	noError(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &size)
	noError(t, err)
	return size >> 10
}

func TestBadLinesTakeBoundedMemoryWhileOtherClientsGoOn(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	client, other := dialRaw(t, p.ownerSocket()), dialRaw(t, p.ownerSocket())
	before := peakMemory(t, p.daemonPID())

	endless := strings.Repeat("x", 17<<20)
	client.send(endless)
	wantEqual(t, "a line with no end", client.receive().failure(), "null -32005 too_large")
	for range 32 {
		client.send(endless)
		wantEqual(t, "another client", string(other.call("session.list", `{}`).Result), `{"sessions":[]}`)
	}
	client.send("\n")

	const size = 4 << 20
	var members strings.Builder
	for number := 0; members.Len() < size; number++ {
		fmt.Fprintf(&members, `,"%d":0`, number)
	}
	for _, each := range []struct{ name, line, want string }{
		{"a huge batch", "[" + strings.Repeat("1,", size/2) + "1]\n", "null -32600 invalid"},
		{"deep nesting", strings.Repeat("[", size) + "\n", "null -32700 invalid"},
		{"unknown members", `{"jsonrpc":"2.0","id":1,"method":"session.list"` + members.String() + "}\n", "1 -32600 invalid"},
		{"a long unknown field", requestLine(1, "session.status", `{"`+endless[:size]+`":1}`), "1 -32602 invalid"},
	} {
		client.send(each.line)
		_, err := client.replies.Peek(1)
		noError(t, err)
		if reply, _ := client.replies.Peek(client.replies.Buffered()); !strings.HasSuffix(string(reply), "\n") {
			t.Errorf("%s: the refusal is long: %.200s", each.name, reply)
		}
		wantEqual(t, each.name, client.receive().failure(), each.want)
	}
	// Less than the endless line alone, with room for the race detector's shadow memory.
	if grown := peakMemory(t, p.daemonPID()) - before; grown > 512 {
		t.Errorf("the daemon grew by %d MiB", grown)
	}
}
