package main_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"stagefs/control"
)

// apiClient connects to the project's daemon until the test ends.
func (p *project) apiClient() *control.Client {
	p.t.Helper()
	client, err := control.Dial(p.t.Context(), p.ownerSocket())
	noError(p.t, err)
	p.t.Cleanup(func() { client.Close() })
	return client
}

// eventReader checks the header of each event that it passes.
type eventReader struct {
	t      *testing.T
	stream *control.Subscription
	giveUp func()
	last   uint64
	// files has each path of the fs.changed events so far, as "source kind path".
	files []string
	// unclaimed has the events that no await has matched.
	unclaimed []control.Event
}

func (p *project) followEvents(types ...string) *eventReader {
	p.t.Helper()
	ctx, cancel := context.WithCancel(p.t.Context())
	p.t.Cleanup(cancel)
	stream, err := p.apiClient().Subscribe(ctx, control.SubscribeParams{Types: types})
	noError(p.t, err)
	return &eventReader{t: p.t, stream: stream, giveUp: cancel, last: stream.Revision}
}

func (r *eventReader) next(awaited string) control.Event {
	r.t.Helper()
	defer time.AfterFunc(time.Minute, r.giveUp).Stop()
	event, err := r.stream.Next()
	if err != nil {
		r.t.Fatalf("waiting for %s: %v; seen: %s", awaited, err, tail(fmt.Sprint(r.files)))
	}
	if event.Revision <= r.last || event.Epoch != r.stream.Epoch || event.Epoch == "" || event.Session != "default" {
		r.t.Errorf("after revision %d came %s", r.last, tail(string(event.JSON)))
	}
	r.last, r.unclaimed = event.Revision, append(r.unclaimed, event)
	if event.Type == "fs.changed" {
		var changed control.FilesChanged
		noError(r.t, event.Decode(&changed))
		for _, path := range changed.Paths {
			r.files = append(r.files, fmt.Sprintf("%s %s %s", changed.Source, changed.Kind, path))
		}
	}
	return event
}

func (r *eventReader) awaitFiles(changes ...string) {
	r.t.Helper()
	for _, change := range changes {
		for !slices.Contains(r.files, change) {
			r.next(change)
		}
	}
}

// await reads up to an event that has this type and these JSON values. Only the events of one type
// have a fixed order.
func (r *eventReader) await(eventType string, values map[string]string) {
	r.t.Helper()
	for matches := false; !matches; {
		at := slices.IndexFunc(r.unclaimed, func(event control.Event) bool { return event.Type == eventType })
		if at < 0 {
			r.next(fmt.Sprint(eventType, values))
			continue
		}
		var fields map[string]json.RawMessage
		noError(r.t, json.Unmarshal(r.unclaimed[at].JSON, &fields))
		r.unclaimed, matches = slices.Delete(r.unclaimed, at, at+1), true
		for name, value := range values {
			matches = matches && string(fields[name]) == value
		}
	}
}

func TestEventsFollowASessionsWork(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo old > kept; echo old > gone`)
	events := p.followEvents()
	p.staged(`echo 12345 > new; echo x > kept; rm gone`)
	events.await("session.pending", map[string]string{"count": "3", "bytes": "8"})
	events.awaitFiles("mount created new", "mount modified kept", "mount deleted gone")

	p.stagefs("discard", "kept")
	events.await("session.discard", map[string]string{"paths": `["kept"]`})
	events.awaitFiles("api modified kept")
	p.stagefs("commit")
	events.await("session.commit", map[string]string{"paths": `["gone","new"]`})
	events.await("session.pending", map[string]string{"count": "0", "bytes": "0"})

	p.stagefs("session", "rm", "default")
	p.staged(`echo again > again`)
	events.awaitFiles("mount created again")
}

func TestEventsReachDirectoriesThatNobodyVisited(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir -p a/b/c out/deep; echo out > .gitignore; echo old > a/b/c/f`)
	events := p.followEvents("fs.changed")
	p.mount()
	p.stagefs("unmount") // which must not take the watches along

	p.sh(`echo x > out/deep/unseen; git add a; echo new >> a/b/c/f; mkdir -p x/y; echo 1 > x/y/$'odd\xff'`)
	events.awaitFiles("real_tree modified a/b/c/f", "real_tree created x/y/odd\xff")
	p.sh(`rm x/y/odd*`)
	events.awaitFiles("real_tree deleted x/y/odd\xff")
	wantEqual(t, "an ignored tree is watched", slices.Contains(events.files, "real_tree created out/deep/unseen"), false)
	wantEqual(t, ".git is reported", slices.Contains(events.files, "real_tree created .git/index"), false)

	// The second edit is reported only after the watches have followed the first.
	p.sh(`: > .gitignore`)
	events.awaitFiles("real_tree modified .gitignore")
	p.sh(`touch marker`)
	events.awaitFiles("real_tree created marker")
	p.sh(`rm out/deep/unseen`)
	events.awaitFiles("real_tree deleted out/deep/unseen")
}

func TestASlowSubscriberIsToldWhatItMissed(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	slow := p.followEvents("fs.changed")
	// 3,000 paths of 3 KB are more than the socket and the queue hold.
	p.staged(`name=$(printf %0250d 0); for i in {1..12}; do mkdir $name; cd $name; done; touch {1..3000}`)
	quick := p.followEvents("fs.changed")
	p.staged(`touch last`)
	quick.awaitFiles("mount created last")

	slow.await("events.missed", nil)
	slow.awaitFiles("mount created last")
}

func TestEventsCommandPrintsLinesUntilTheDaemonStops(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	command := p.command("stagefs", "events", "--type", "fs.changed")
	stdout, err := command.StdoutPipe()
	noError(t, err)
	stderr, err := command.StderrPipe()
	noError(t, err)
	noError(t, command.Start())
	ready, _ := bufio.NewReader(stderr).ReadString('\n')
	wantContains(t, ready, "following session default")
	p.sh(`mkdir $'a\xc2\x9b\n'`)
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	wantContains(t, line, `"type":"fs.changed"`, `"paths":["a\u009b\n"]`, `"source":"real_tree"`)
	p.stagefs("daemon", "stop")
	_ = command.Wait()
	wantEqual(t, "exit status", command.ProcessState.ExitCode(), 1)
}

func TestTheAuditJournalRecordsCallsThatChange(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo a > a; echo b > b; stagefs status; ! stagefs call session.commit`)
	p.sh(`stagefs commit --dry-run; stagefs commit a; ! stagefs discard absent; stagefs session new other; stagefs daemon stop`)
	var audit control.Audit
	p.decode(&audit, "log", "--audit")
	var calls []string
	for _, entry := range slices.Backward(audit.Entries) {
		calls = append(calls, fmt.Sprintf("%s %v %s %v", entry.Method, entry.Paths, entry.Outcome, entry.InRun))
	}
	wantEqual(t, "calls", fmt.Sprint(calls), fmt.Sprint([]string{
		"run.begin [] ok false", "session.commit [] rejected true", "run.end [] ok false",
		"session.commit [a] ok false", "session.discard [absent] not_found false", "daemon.stop [] ok false",
	}))
	wantContains(t, p.stagefs("-s", "other", "log", "--audit"), "session.create")
}

func TestEventsFollowGit(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir src; echo 1 > src/f; git add .; git commit -qm one; git branch upstream; git branch -qu upstream`)
	events := p.followEvents("git.changed")
	quoted := func(line string) string { return strconv.Quote(strings.TrimSpace(line)) }
	p.sh(`echo 2 > src/f`)
	events.await("git.changed", map[string]string{"dirty": "true", "branch": `"main"`, "ahead": "0"})
	head := p.sh(`git commit -qam two; git rev-parse HEAD`)
	events.await("git.changed", map[string]string{"dirty": "false", "head": quoted(head), "ahead": "1", "behind": "0"})
	head = p.staged(`git commit -q --allow-empty -m three; git rev-parse HEAD`)
	events.await("git.changed", map[string]string{"head": quoted(head), "ahead": "2"})
	// The git that runs for the subscriber must not pass for a run.
	p.sh(`for i in {1..10}; do touch real$i; sleep 0.1; stagefs unmount; done; stagefs session rm --force default`)
}

func TestCapabilitiesDescribeTheMachine(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantContains(t, string(dialRaw(t, p.ownerSocket()).call("capabilities", `{}`).Result),
		`"supports":{"mount":true,"allow_other":true,"user_namespaces":true,"git":true}`, `"max_content_bytes":10485760`)
	p.sh(`stagefs daemon stop; PATH=` + p.top + `/bin stagefs daemon start`)
	wantContains(t, p.stagefs("call", "capabilities"), `"git": false`)
	p.stagefs("daemon", "stop")
}
