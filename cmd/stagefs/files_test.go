package main_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"stagefs/control"
)

func contentHash(content string) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content)))
}

// fileAPI is a project with a mount and a raw client of the same session.
type fileAPI struct {
	*project
	raw        *rawClient
	mountPoint string
}

// inBothModes runs a test of the fs. methods on a real tree that the script makes.
func inBothModes(t *testing.T, script string, test func(t *testing.T, api fileAPI)) {
	t.Parallel()
	for _, mode := range []string{"staged", "immediate"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(script)
			const snapshot = `find . -printf '%p %y %s %m %T@\n' 2>&1 | sort || true`
			before := p.sh(snapshot)
			p.stagefs("session", "mode", mode)
			test(t, fileAPI{p, dialRaw(t, p.ownerSocket()), p.mount()})
			if mode == "staged" {
				wantEqual(t, "the real tree", p.sh(snapshot), before)
			} else {
				wantEqual(t, "changes", p.changes(), "")
				wantEqual(t, "temporary files", p.sh(`find . -name '.stagefs*' 2>/dev/null || true`), "")
			}
		})
	}
}

// want makes a call, and checks its error's kind or else parts of its result.
func (a fileAPI) want(method, params string, parts ...string) {
	a.t.Helper()
	reply := a.raw.call(method, params)
	if reply.Result == nil || len(parts) == 1 && !strings.Contains(parts[0], `"`) {
		wantEqual(a.t, fmt.Sprintf("%s %.200s", method, params), reply.Error.Data.Kind, strings.Join(parts, ""))
		return
	}
	wantContains(a.t, string(reply.Result), append(parts, `"revision":`)...)
}

func (a fileAPI) inMount(script string) string {
	a.t.Helper()
	return a.sh("cd " + a.mountPoint + "; " + script)
}

func (a fileAPI) list(params string) string {
	a.t.Helper()
	var listing control.ListResult
	noError(a.t, json.Unmarshal(a.raw.call("fs.list", params).Result, &listing))
	var names []string
	for _, entry := range listing.Entries {
		names = append(names, entry.Type[:1]+":"+string(entry.Path))
	}
	return fmt.Sprint(names, listing.Truncated)
}

func TestFilesRefuseHalfASurrogatePair(t *testing.T) {
	inBothModes(t, `echo old > f`, func(t *testing.T, api fileAPI) {
		for _, text := range []string{`caf\udce9`, `\ud83d`, `\ud83d\n`, `\ude00\ud83d`, `\\\udce9`} {
			api.want("fs.write", `{"path":"f","content":"`+text+`"}`, "invalid")
			api.want("fs.write", `{"path":"`+text+`","content":""}`, "invalid")
		}
		api.want("fs.write", `{"path":"g","content":"\ud83d\ude00 \\udce9 \ufffd\\"}`, `"created":true`)
		wantEqual(t, "files", api.inMount(`cat *`), "old\n\U0001F600 \\udce9 \uFFFD\\")
	})
}

func TestFilesListAndRead(t *testing.T) {
	const tree = `mkdir -p z/deep .git2 locked; printf 'h\303\251llo' > a; printf 'a\0b' > z/nul; printf 'caf\351' > z/deep/$'caf\351'
		ln -s z link; mkfifo pipe; chmod 640 a; touch -d @1000000000 a; chmod 0 locked; touch .secret; chmod 200 .secret`
	inBothModes(t, tree, func(t *testing.T, api fileAPI) {
		wantEqual(t, "top", api.list(`{}`), "[d:locked d:z f:a s:link o:pipe] false")
		wantEqual(t, "deep", api.list(`{"depth":9,"include_hidden":true}`),
			"[d:.git2 d:locked d:z d:z/deep f:.secret f:a s:link o:pipe f:z/deep/caf\xe9 f:z/nul] false")
		wantEqual(t, "cut", api.list(`{"depth":9,"max_entries":6}`), "[d:locked d:z d:z/deep f:a s:link o:pipe] true")
		wantEqual(t, "exactly full", api.list(`{"path":"link","max_entries":2}`), "[d:link/deep f:link/nul] false")
		api.want("fs.list", `{"path":"a"}`, `{"path":"a","type":"file","size":6,"mtime":"2001-09-09T01:46:40Z","mode":416}`)
		api.want("fs.list", `{"path":"locked"}`, "rejected")
		api.want("fs.list", `{"path":"absent"}`, "not_found")
		api.want("fs.list", `{"depth":-1}`, "invalid")
		api.want("fs.list", `{"max_entries":100001}`, "too_large")

		api.want("fs.read", `{"path":"a"}`, `"content":"héllo","encoding":"utf8","size":6,"hash":"`+contentHash("héllo")+`","binary":false,"truncated":false`)
		api.want("fs.read", `{"path":"a","max_bytes":2}`, `"content":"h","encoding":"utf8"`, contentHash("héllo"), `"truncated":true`)
		api.want("fs.read", `{"path":"a","offset":2,"max_bytes":2}`, `"content":"qWw=","encoding":"base64"`, `"binary":false`)
		api.want("fs.read", `{"path":"a","offset":9223372036854775807}`, `"content":""`, `"truncated":false`)
		api.want("fs.read", `{"path":"a","encoding":"base64"}`, `"content":"aMOpbGxv"`)
		api.want("fs.read", `{"path":"link/nul"}`, `"content":"YQBi","encoding":"base64"`, `"binary":true`)
		api.want("fs.read", `{"path":"\"z/deep/caf\\351\""}`, `"content":"Y2Fm6Q=="`, `"binary":true`)
		for params, kind := range map[string]string{
			`{"path":"z"}`: "invalid", `{"path":"pipe"}`: "invalid", `{"path":"a/b"}`: "invalid", `{"path":"b"}`: "not_found",
			`{"path":".secret"}`: "rejected", `{"path":"locked/f"}`: "rejected", `{"path":"a","encoding":"hex"}`: "invalid",
			`{"path":"a","offset":-1}`: "invalid", `{"path":"a","max_bytes":10485761}`: "too_large",
		} {
			api.want("fs.read", params, kind)
		}
		api.inMount(`echo mounted > m; truncate -s 5G huge`)
		api.want("fs.read", `{"path":"m"}`, `"content":"mounted\n"`)
		api.want("fs.read", `{"path":"huge"}`, "too_large")
		api.want("fs.delete", `{"path":"huge"}`)
	})
}

func TestFilesReadALargeTextInParts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	text := "\ufeff" + strings.Repeat("€\r\n😀x", 400_000)
	noError(t, os.WriteFile(p.path("text"), []byte(text), 0o644))
	client := p.apiClient()
	var received strings.Builder
	for more := true; more; {
		part, err := client.Read(t.Context(), control.ReadParams{Path: "text", Offset: int64(received.Len())})
		noError(t, err)
		wantEqual(t, "part", fmt.Sprint(part.Encoding, part.Hash, part.Size), fmt.Sprint(control.UTF8, contentHash(text), len(text)))
		received.WriteString(part.Content)
		more = part.Truncated
	}
	wantEqual(t, "text", contentHash(received.String()), contentHash(text))
}

func TestFilesChangeWhatTheMountShows(t *testing.T) {
	const tree = `mkdir -p d/e kept/fixed; echo old > run.sh; chmod 750 run.sh; touch d/e/f kept/a kept/fixed/b fixed; chmod 555 kept/fixed fixed
		python3 -c 'import os; os.setxattr("run.sh", "user.note", b"mine")'`
	inBothModes(t, tree, func(t *testing.T, api fileAPI) {
		api.inMount(`cat run.sh d/e/f; ls -R; test ! -e new`)
		api.want("fs.write", `{"path":"run.sh","content":"longer\r\n"}`, `"hash":"`+contentHash("longer\r\n")+`","created":false,"bytes_written":8`)
		api.want("fs.write", `{"path":"new/dir/bin","content":"AP8=","encoding":"base64"}`, `"created":true`)
		api.want("fs.write", `{"path":"empty","content":""}`, `"created":true`)
		wantEqual(t, "written", api.inMount(`cat run.sh new/dir/bin empty; stat -c %a run.sh
			python3 -c 'import os; print(os.getxattr("run.sh", "user.note"))'`), "longer\r\n\x00\xff750\nb'mine'\n")

		for _, refused := range [][3]string{
			{"fs.write", `{"path":"run.sh"}`, "invalid"},
			{"fs.write", `{"path":"run.sh","content":"*","encoding":"base64"}`, "invalid"},
			{"fs.write", `{"path":"run.sh","content":"","overwrite":false}`, "conflict"},
			{"fs.write", `{"path":"run.sh","content":"` + strings.Repeat("x", 10<<20+1) + `"}`, "too_large"},
			{"fs.write", `{"path":"no/f","content":"","create_parents":false}`, "not_found"},
			{"fs.write", `{"path":"no/` + strings.Repeat("n", 256) + `","content":""}`, "invalid"},
			{"fs.write", `{"path":"no/","content":""}`, "invalid"},
			{"fs.write", `{"path":"d","content":""}`, "invalid"},
			{"fs.write", `{"path":".","content":""}`, "invalid"},
			{"fs.write", `{"path":"fixed","content":"x"}`, "rejected"},
			{"fs.write", `{"path":"kept/fixed/no/f","content":"x"}`, "rejected"},
			{"fs.mkdir", `{"path":"no/f"}`, "not_found"},
			{"fs.mkdir", `{"path":"d"}`, "conflict"},
			{"fs.mkdir", `{"path":"empty","recursive":true}`, "conflict"},
			{"fs.move", `{"from":"absent","to":"no/f","create_parents":true}`, "not_found"},
			{"fs.move", `{"from":"empty","to":"no/f"}`, "not_found"},
			{"fs.move", `{"from":"empty","to":"run.sh"}`, "conflict"},
			{"fs.move", `{"from":"d","to":"new","overwrite":true}`, "conflict"},
			{"fs.move", `{"from":"d","to":"d/no/d","create_parents":true}`, "invalid"},
			{"fs.move", `{"from":"kept/fixed/b","to":"no/b","create_parents":true}`, "rejected"},
			{"fs.delete", `{"path":"d"}`, "conflict"},
			{"fs.delete", `{"path":".","recursive":true}`, "invalid"},
			{"fs.delete", `{"path":"absent"}`, "not_found"},
			{"fs.delete", `{"path":"kept","recursive":true}`, "rejected"},
		} {
			api.want(refused[0], refused[1], refused[2])
		}

		api.want("fs.mkdir", `{"path":"x/y","recursive":true}`)
		api.want("fs.mkdir", `{"path":"x","recursive":true}`)
		api.want("fs.move", `{"from":"d","to":"p/q","create_parents":true}`)
		api.want("fs.move", `{"from":"run.sh","to":"empty","overwrite":true}`)
		api.want("fs.delete", `{"path":"new","recursive":true}`)
		api.want("fs.delete", `{"path":"x/y"}`)
		const show, shown = `echo $(find * | sort); cat empty`, "empty fixed kept kept/a kept/fixed kept/fixed/b p p/q p/q/e p/q/e/f x\nlonger\r\n"
		wantEqual(t, "in the mount", api.inMount(show), shown)
		api.killDaemon()
		wantEqual(t, "after a crash", api.staged(show), shown)
	})
}

func TestFilesStayInsideTheWorkspace(t *testing.T) {
	const tree = `mkdir d ../outside; echo secret > ../outside/f; echo in > d/f
		ln -s ../outside up; ln -s "$(dirname "$PWD")/outside" abs; ln -s ../../outside/new d/dangling; ln -s "$PWD/../outside" sly
		ln -s "$PWD/d/f" own; ln -s d/made ahead; ln -s loop loop`
	inBothModes(t, tree, func(t *testing.T, api fileAPI) {
		for _, path := range []string{"/etc/passwd", "../outside/f", "d/../d/f", `d/f\u0000`, "up/f", "abs/f", "sly/f", "loop/f"} {
			for method, params := range map[string]string{
				"fs.list": `{"path":"%s"}`, "fs.read": `{"path":"%s"}`, "fs.mkdir": `{"path":"%s","recursive":true}`, "fs.delete": `{"path":"%s"}`,
				"fs.write": `{"path":"%s","content":""}`, "fs.patch": `{"path":"%s","content":""}`, "fs.move": `{"from":"%s","to":"g"}`,
			} {
				api.want(method, fmt.Sprintf(params, path), "invalid")
			}
			api.want("fs.move", `{"from":"d/f","to":"`+path+`","overwrite":true}`, "invalid")
		}
		api.want("fs.write", `{"path":"d/dangling","content":""}`, "invalid")
		api.want("fs.list", `{"path":"up/"}`, "invalid")
		wantEqual(t, "the link itself", api.list(`{"path":"up"}`), "[s:up] false")
		api.want("fs.move", `{"from":"up","to":"d/up"}`)
		api.want("fs.delete", `{"path":"abs","recursive":true}`)
		api.want("fs.write", `{"path":"own","content":"through "}`, `"created":false`)
		api.want("fs.write", `{"path":"ahead","content":"made"}`, `"created":true`)
		wantEqual(t, "through links", api.inMount(`test -L own -a -L ahead -a -L d/up -a ! -L abs; cat d/f d/made`), "through made")
		api.want("fs.delete", `{"path":"d","recursive":true}`)
		wantEqual(t, "outside", api.sh(`ls ../outside; cat ../outside/f`), "f\nsecret\n")
	})
}

func TestFilesPatchComparesAndSwaps(t *testing.T) {
	inBothModes(t, `printf old > f`, func(t *testing.T, api fileAPI) {
		patch := func(path, content, base string, parts ...string) {
			t.Helper()
			api.want("fs.patch", fmt.Sprintf(`{"path":%q,"content":%q,"expected_hash":%q}`, path, content, base), parts...)
		}
		answer := func(result, before, after string, created bool, written int) string {
			return fmt.Sprintf(`"result":%q,"current_hash":%q,"after_hash":%q,"created":%v,"bytes_written":%d`,
				result, contentHash(before), contentHash(after), created, written)
		}
		patch("f", "new", contentHash("old"), answer("applied", "old", "new", false, 3))
		patch("f", "new", contentHash("old"), answer("stale_base", "new", "new", false, 0))
		patch("f", "new", contentHash("new"), answer("no_op", "new", "new", false, 0))
		patch("f", "blind", "", answer("applied", "new", "blind", false, 5))
		patch("no/f", "x", contentHash("x"), answer("stale_base", "", "", false, 0))
		patch("d/f", "", contentHash(""), answer("applied", "", "", true, 0))
		patch("f", "x", "md5:00", "invalid")
		api.want("fs.patch", `{"path":"f","content":"x","overwrite":false}`, "conflict")
		wantEqual(t, "view", api.inMount(`ls; cat f; printf edited > f`), "d\nf\nblind")
		patch("f", "x", contentHash("blind"), answer("stale_base", "edited", "edited", false, 0))

		racePatches(t, map[control.Path]*control.Client{"count": api.apiClient(), "./count": api.apiClient()})
	})
}

// racePatches has callers replace one file from the same hash, for some rounds. The keys name it.
func racePatches(t *testing.T, clients map[control.Path]*control.Client) {
	t.Helper()
	current := ""
	for round := range 20 {
		winners := make(chan string, 4*len(clients))
		var callers sync.WaitGroup
		for path, client := range clients {
			for caller := range 4 {
				callers.Go(func() {
					content := fmt.Sprint(round, path, caller)
					result, err := client.Patch(t.Context(), control.PatchParams{
						WriteParams: control.WriteParams{Path: path, Content: &content}, ExpectedHash: contentHash(current),
					})
					if err != nil {
						t.Error(err)
					} else if result.Result == control.Applied {
						winners <- content
					}
				})
			}
		}
		if callers.Wait(); len(winners) != 1 {
			t.Fatalf("round %d had %d winners", round, len(winners))
		}
		current = <-winners
	}
}

func TestFilesAreReplacedWholeUnderAReader(t *testing.T) {
	const size = 140_000
	inBothModes(t, `head -c `+strconv.Itoa(size)+` /dev/zero > f`, func(t *testing.T, api fileAPI) {
		var finished atomic.Bool
		var reader sync.WaitGroup
		reader.Go(func() {
			for !finished.Load() {
				content, err := os.ReadFile(api.mountPoint + "/f")
				if err != nil || len(content) != size || strings.Count(string(content), string(content[:1])) != size {
					t.Errorf("a reader got %d bytes, mixed or not; error %v", len(content), err)
					return
				}
			}
		})
		for round := range 12 {
			content := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(string(rune('A'+round)), size)))
			api.want("fs.write", `{"path":"f","encoding":"base64","content":"`+content+`"}`)
		}
		finished.Store(true)
		reader.Wait()
	})
}

func TestFilesWorkInsideARunAndAreCommitted(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 9 > f`)
	p.stagefs("session", "new", "other")
	wantEqual(t, "seen at once", p.staged(`cat f > /dev/null
		stagefs call fs.write '{"path":"f","content":"one\n2\n3\n4\n5\n6\n7\n8\n9\n"}' > /dev/null; head -1 f`), "one\n")
	p.stagedExit(4, `stagefs call fs.write '{"session":"other","path":"f","content":""}'`)
	wantEqual(t, "changes", p.changes()+"|"+p.changes("-s", "other"), "modified f|")
	wantEqual(t, "merged", p.sh(`sed -i s/9/nine/ f; stagefs commit > /dev/null; echo $(cat f)`), "one 2 3 4 5 6 7 8 nine\n")
	wantContains(t, p.stagefs("call", "fs.read", `{"path":"f"}`), "nine")
}

func TestFilesKeepHiddenPathsFromARun(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir d; echo secret > d/.env; touch d/f; ln -s d/.env link`)
	owner := p.apiClient()
	run, err := owner.BeginRun(t.Context(), control.BeginRunParams{Hide: []string{".env"}})
	noError(t, err)
	api := fileAPI{project: p, raw: dialRaw(t, string(run.Socket))}
	wantEqual(t, "listed", api.list(`{"path":"d","include_hidden":true}`), "[f:d/f] false")
	api.want("fs.read", `{"path":"link"}`, "not_found")
	api.want("fs.move", `{"from":"d/.env","to":"out"}`, "not_found")
	api.want("fs.patch", `{"path":"d/.env","content":"","expected_hash":"`+contentHash("x")+`"}`, `"current_hash":"`+contentHash(""))
	api.want("fs.write", `{"path":"d/.env","content":""}`, "rejected")
	api.want("fs.delete", `{"path":"d","recursive":true}`)
	wantContains(t, p.stagefs("call", "fs.read", `{"path":"link"}`), "secret")
	noError(t, owner.EndRun(t.Context(), control.EndRunParams{}))
	wantEqual(t, "changes", p.changes(), "deleted d/f")

	p.sh(`stagefs -s direct session mode immediate`)
	wantContains(t, p.shExit(4, `stagefs -s direct run --hide .env -- true`).stderr, "immediate mode")
}
