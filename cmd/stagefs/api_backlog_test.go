package main_test

import (
	"strings"
	"testing"
	"time"
)

func TestUnreadRepliesTakeBoundedMemory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`head -c 4M /dev/zero | tr '\0' x > big; echo x > small`)
	client, other := dialRaw(t, p.ownerSocket()), dialRaw(t, p.ownerSocket())
	const big, calls = `{"path":"big","max_bytes":4194304}`, 200
	for id := range calls {
		client.send(requestLine(id, "fs.read", big))
	}
	// The daemon has done all that it will once its memory stops growing.
	pid := p.daemonPID()
	for last := 0; last != peakMemory(t, pid); time.Sleep(time.Second) {
		last = peakMemory(t, pid)
	}
	// The replies come to 800 MiB. This leaves room for the race detector's shadow memory.
	if peak := peakMemory(t, pid); peak > 600 {
		t.Errorf("the daemon took %d MiB", peak)
	}
	wantContains(t, string(other.call("fs.read", `{"path":"small"}`).Result), `"content":"x\n"`)
	for range 6 {
		if reply := client.receive(); len(reply.Result) < 4<<20 {
			t.Fatalf("a reply that had to wait: %s", reply.failure())
		}
	}

	batch := func(size int, params string) string {
		var members []string
		for id := range size {
			members = append(members, strings.TrimSpace(requestLine(id, "fs.read", params)))
		}
		other.send("[" + strings.Join(members, ",") + "]\n")
		line, err := other.replies.ReadString('\n')
		noError(t, err)
		return line
	}
	wantEqual(t, "answers to a batch of small reads", strings.Count(batch(calls, `{"path":"small"}`), `"content"`), calls)
	const large = 12
	replies := batch(large, big)
	answered, refused := strings.Count(replies, `"content"`), strings.Count(replies, "too_large")
	if answered < 8 || answered > 10 || answered+refused != large {
		t.Errorf("of a batch of large reads, %d were answered and %d refused", answered, refused)
	}
}
