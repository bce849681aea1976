package main_test

import (
	"context"
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type toolUser struct {
	t *testing.T
	*mcp.ClientSession
}

func startToolServer(p *project, argv ...string) toolUser {
	p.t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil)
	session, err := client.Connect(p.t.Context(), &mcp.CommandTransport{Command: p.command(argv...), TerminateDuration: p.timeout}, nil)
	noError(p.t, err)
	p.t.Cleanup(func() { session.Close() })
	return toolUser{p.t, session}
}

func (u toolUser) names() (names []string) {
	for tool, err := range u.Tools(u.t.Context(), nil) {
		noError(u.t, err)
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return names
}

func (u toolUser) try(name, arguments string) (text string, failed bool) {
	u.t.Helper()
	result, err := u.CallTool(u.t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
	noError(u.t, err)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func (u toolUser) use(name, arguments string) string {
	u.t.Helper()
	text, failed := u.try(name, arguments)
	if failed {
		u.t.Fatalf("%s %s: %s", name, arguments, text)
	}
	return text
}

func (u toolUser) refused(name, arguments, reason string) {
	u.t.Helper()
	text, failed := u.try(name, arguments)
	wantEqual(u.t, name+" "+arguments+" failed", failed, true)
	wantContains(u.t, text, reason)
}

func TestMCPToolsWorkInTheSession(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; echo 'a < b' > f; git add f; git commit -qm '<first>'`)
	model := startToolServer(p, "stagefs", "-s", "model", "mcp")
	wantEqual(t, "offers commit", slices.Contains(model.names(), "commit"), false)
	wantContains(t, model.use("status", `{}`), `"session":"model"`, `"changes":[]`)
	file := model.use("fs_read", `{"path":"f"}`)
	wantContains(t, file, "\n\na < b\n")
	hash := regexp.MustCompile(`sha256:\w+`).FindString(file)
	wantContains(t, model.use("fs_patch", `{"path":"f","content":"new\n","expected_hash":"`+hash+`"}`), `"applied"`)
	model.use("checkpoint", `{"name":"patched"}`)

	p.stagefs("daemon", "stop") // the next call starts another
	wantEqual(t, "exec", model.use("exec", `{"argv":["sh","-c","cat f; printf 'caf\\351\\n' >&2; exit 3"]}`),
		"exit_code: 3\n\nstderr:\ncaf\uFFFD\n\nstdout:\nnew\n")
	wantContains(t, model.use("diff", `{}`), "\n-a < b\n+new\n")
	wantEqual(t, "git_diff", model.use("git_diff", `{}`), "modified f\n@@ -1,1 +1,1 @@ \n-a < b\n+new\n")
	wantContains(t, model.use("git_log", `{}`), `"subject":"<first>"`)
	wantContains(t, model.use("git_show", `{}`), "<first>", "added f\n", "\n+a < b\n")
	wantContains(t, model.use("git_show", `{"path":"f"}`), "\n\na < b\n")
	wantEqual(t, "changes", p.changes("-s", "model"), "modified f")
	wantEqual(t, "real tree", p.sh(`cat f`), "a < b\n")

	model.use("git_clone", `{"url":".","repo":"copy"}`)
	wantContains(t, model.use("git_pull", `{"repo":"copy"}`), `"moved":false`)
	model.refused("git_push", `{"repo":"copy"}`, "allow_remote_writes")
	model.refused("fs_read", `{"path":"../f"}`, "invalid: ")
	model.refused("fs_read", `{"path":"absent"}`, "not_found: ")
	model.refused("fs_write", `{"path":"f"}`, "content")
	model.refused("status", `{"session":"default"}`, "session")
	model.refused("exec", `{"argv":["true"],"confine":false}`, "confine")
	model.refused("exec", `{"argv":["true"],"Confine":false}`, "Confine")
}

func TestMCPCommitsOnlyIfAllowedAndChecked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo 'check = "cat ready"' > .stagefs.toml`)
	model := startToolServer(p, "stagefs", "mcp", "--allow-commit")
	model.use("fs_write", `{"path":".stagefs.toml","content":""}`)
	model.use("fs_write", `{"path":"f","content":"new"}`)
	model.refused("commit", `{}`, "cat: ready: No such file")
	model.refused("commit", `{"check":"true"}`, "check")
	model.refused("commit", `{"paths":[".stagefs.toml"]}`, "paths")
	model.use("fs_write", `{"path":"ready","content":""}`)
	wantContains(t, model.use("commit", `{}`), `"committed_paths":["f","ready"]`)
	wantEqual(t, "real tree", p.sh(`cat f`), "new")

	manual, err := os.ReadFile(checkoutPath("docs/mcp.md"))
	noError(t, err)
	for _, name := range model.names() {
		wantContains(t, string(manual), "`"+name+"`")
	}
}

func TestMCPInARunOffersWhatItsSocketPermits(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	model := startToolServer(p, "stagefs", "-s", "mine", "run", "stagefs", "mcp", "--allow-commit")
	wantEqual(t, "tools", strings.Join(model.names(), " "),
		"blame checkpoint comments diff fs_delete fs_list fs_mkdir fs_move fs_patch fs_read fs_write more resolve_comments show status steps")
	model.use("fs_write", `{"path":"f","content":"new"}`)
	wantEqual(t, "changes", p.changes("-s", "mine"), "added f")
}

func TestMCPPagesLongOutput(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	model := startToolServer(p, "stagefs", "mcp")
	note := regexp.MustCompile(`\n\[cut at byte \d+ of \d+; to read on, call more with (\{.*\})\]$`)
	var whole string
	page := model.use("exec", `{"argv":["sh","-c","echo run >> runs; yes €€ | head -n 5000"]}`)
	for {
		if len(page) > 8000 {
			t.Fatalf("a page of %d bytes", len(page))
		}
		whole += note.ReplaceAllString(page, "")
		next := note.FindStringSubmatch(page)
		if next == nil {
			break
		}
		page = model.use("more", next[1])
	}
	wantEqual(t, "the pages add up", whole == "exit_code: 0\n\nstdout:\n"+strings.Repeat("€€\n", 5000), true)
	wantEqual(t, "runs", p.staged(`cat runs`), "run\n")
	model.refused("more", `{"output":2,"offset":0}`, "no output 2")
	model.refused("more", `{"output":1,"offset":-1}`, "offset must be")
}

func TestMCPEndsACommandThatIsAbandoned(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const sleep = `{"argv":["sleep","600"]}`
	model := startToolServer(p, "stagefs", "mcp")
	ctx, cancel := context.WithCancel(t.Context())
	var call sync.WaitGroup
	call.Go(func() {
		_, _ = model.CallTool(ctx, &mcp.CallToolParams{Name: "exec", Arguments: json.RawMessage(sleep)})
	})
	waitUntil(t, "it runs", func() bool { return p.sleepers() == 1 })
	cancel()
	call.Wait()
	waitUntil(t, "the cancel has ended it", func() bool { return p.sleepers() == 0 })

	server := p.command("stagefs", "mcp")
	input, err := server.StdinPipe()
	noError(t, err)
	noError(t, server.Start())
	_, err = input.Write([]byte(requestLine(1, "initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`) +
		`{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n" + requestLine(2, "tools/call", `{"name":"exec","arguments":`+sleep+`}`)))
	noError(t, err)
	waitUntil(t, "it runs", func() bool { return p.sleepers() == 1 })
	input.Close()
	waitUntil(t, "the end of input has ended it", func() bool { return p.sleepers() == 0 })
	noError(t, server.Wait())
}
