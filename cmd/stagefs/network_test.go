package main_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"stagefs/control"
)

// fetch defines a shell function that prints the status with which each host answers on $PORT, through the proxy.
const fetch = `fetch() { for host; do echo -n "$(curl -s --noproxy '' -o /dev/null -w '%{http_code}' "http://$host:$PORT/") "; done; }
`

// limited runs a script under the flags of run, which are written as in a shell.
func (p *project) limited(flags, script string) outcome {
	p.t.Helper()
	return p.execute(0, "bash", "-c", "exec stagefs run "+flags+` -- bash -ec "$0"`, script)
}

func newNetworkProject(t *testing.T) (p *project, port string, hosts *recorder) {
	t.Parallel()
	p = newProject(t)
	port, hosts = serveHello(t)
	p.setenv("PORT", port)
	return p, port, hosts
}

func TestNetReachesOnlyWhatIsListed(t *testing.T) {
	p, port, hosts := newNetworkProject(t)
	events := p.followEvents("net.refused")
	result := p.limited(`--confine --net listed.test:$PORT --net '*.wild.test' --net other.test:1`, fetch+`
		fetch listed.test LISTED.test. www.wild.test wild.test other.test other.test `+publicAddress+`
		curl -s --proxytunnel http://listed.test:$PORT/
		curl -s --proxytunnel -w '%{http_connect}\n' http://other.test:$PORT/ || true
		curl -s http://other.test:$PORT/`)
	wantContains(t, result.stdout, "200 200 200 403 403 403 403 hello\n403\n", "stagefs -s default net allow other.test:"+port)
	wantContains(t, result.stderr,
		"refused wild.test:"+port+"; --net wild.test:"+port+" allows it", "refused other.test:"+port+" 4 times; --net other.test:"+port+" allows it")
	wantEqual(t, "what the server heard", hosts.heard(), "listed.test\nLISTED.test.\nwww.wild.test\nlisted.test")
	events.await("net.refused", map[string]string{"host": `"other.test"`, "port": port, "reason": `"not_listed"`, "count": "4"})
}

func TestNetRefusesANameThatLeadsToAPrivateAddress(t *testing.T) {
	p, port, hosts := newNetworkProject(t)
	const all = fetch + `fetch listed.test localhost loopback.test private.test link-local.test 127.0.0.1 0.0.0.0 '[::ffff:127.0.0.1]' `
	result := p.limited(`--net '*' --net localhost:$PORT`, all)
	wantEqual(t, "with every name listed", result.stdout, "200 403 403 403 403 403 403 403 ")
	wantEqual(t, "what the server heard", hosts.heard(), "listed.test")
	wantContains(t, result.stderr, "private.test:"+port+", which leads to a private address; --net "+privateAddress+":"+port+" allows it",
		"localhost:"+port+" is the run's own; --net 127.0.0.1:"+port+" reaches yours")
	wantEqual(t, "with the address listed too", p.limited(`--net '*' --net `+privateAddress+`:$PORT`, all).stdout, "200 403 403 200 403 403 403 403 ")
}

func TestAProgramThatIgnoresTheProxyReachesNothing(t *testing.T) {
	p, _, hosts := newNetworkProject(t)
	queries := serveNames(t)
	direct := []string{`exec 3<>/dev/tcp/listed.test/$PORT`, `exec 3<>/dev/tcp/127.0.0.1/$PORT`, standIn(t, "unix", "@"+p.top)}
	wantOnlyConfinementStops(p, "--net=listed.test", direct...)
	p.limited(`--net listed.test --net asked-by-the-proxy.test`, fetch+`
		getent hosts asked-directly.test || true; fetch not-on-the-list.test asked-by-the-proxy.test`)
	wantContains(t, queries.heard(), "asked-by-the-proxy")
	wantLacks(t, queries.heard(), "asked-directly", "not-on-the-list")
	wantEqual(t, "what the server heard", hosts.heard(), "")
}

func TestNetHidesTheSocketsOfResolvers(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.mount()
	p.stagedWith("--home", "true") // later mounts would not reach the namespace below
	// The test makes a /run of its own, with files where the sockets would be.
	p.setenv("SOCKETS", "/run/nscd/socket /run/systemd/resolve/io.systemd.Resolve /run/dbus/system_bus_socket /run/avahi-daemon/socket")
	seen := p.execute(0, "unshare", "--map-current-user", "--keep-caps", "--mount", "bash", "-ec", `
		mount -t tmpfs run /run
		for socket in $SOCKETS; do install -D /dev/null $socket; done
		for flags in --keep=false --net=listed.test '--confine --net=listed.test'; do
			setpriv --ambient-caps -all --inh-caps -all stagefs run $flags -- sh -c 'ls $SOCKETS 2>/dev/null | wc -l'
		done`).stdout
	wantEqual(t, "sockets in sight", seen, "4\n0\n0\n")
}

func TestAListedLoopbackPortIsPlainTCP(t *testing.T) {
	t.Parallel()
	needOwnNetwork(t)
	p := newProject(t)
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	noError(t, err)
	defer listener.Close()
	// Like a database it speaks first. It answers only when the client has closed its sending half.
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "ready ")
			length, _ := io.Copy(io.Discard, conn)
			fmt.Fprint(conn, length)
		}
	}()
	wantEqual(t, "the server's words", p.stagefs("run", "--confine", "--net", listener.Addr().String(), "python3", "-c", fmt.Sprintf(`
import socket
server = socket.create_connection(("localhost", %d))
greeting = server.recv(6)
server.sendall(bytes(3000000))
server.shutdown(socket.SHUT_WR)
print((greeting + server.recv(99)).decode())`, listener.Addr().(*net.TCPAddr).Port)), "ready 3000000\n")
}

func TestNetGoesThroughTheOwnersProxy(t *testing.T) {
	p, port, _ := newNetworkProject(t)
	var asked recorder
	upstream := serveHTTP(t, func(reply http.ResponseWriter, request *http.Request) {
		asked.note(request.Method + " " + request.Host + " " + request.Header.Get("Proxy-Authorization"))
		if request.Method != http.MethodConnect {
			fmt.Fprintln(reply, "passed on")
		} else if conn, buffered, err := http.NewResponseController(reply).Hijack(); err == nil {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = http.ReadRequest(buffered.Reader)
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\ntunnelled\n")
		}
	})
	p.stagefs("daemon", "start") // the settings are the caller's, not the daemon's
	p.setenv("http_proxy", "http://me:made-up@127.0.0.1:"+upstream)
	p.setenv("HTTPS_PROXY", "http://me:made-up@127.0.0.1:"+upstream)
	p.setenv("ftp_proxy", "http://me:made-up@127.0.0.1:"+upstream)
	p.setenv("no_proxy", ".wild.test")
	result := p.limited(`--net listed.test --net www.wild.test --net private.test`, fetch+`
		curl -s http://listed.test:$PORT/; curl -s --proxytunnel http://listed.test:$PORT/; curl -s http://www.wild.test:$PORT/
		fetch other.test private.test; env | grep -c made-up || true`)
	wantEqual(t, "answers", result.stdout, "passed on\ntunnelled\nhello\n403 403 0\n")
	request := " listed.test:" + port + " Basic bWU6bWFkZS11cA=="
	wantEqual(t, "what the owner's proxy was asked", asked.heard(), "GET"+request+"\nCONNECT"+request)
}

// serveSOCKS is a proxy that records the name of each destination, and connects to a port of the loopback instead.
func serveSOCKS(t *testing.T, port string, names *recorder) (address string) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		message := make([]byte, 512)
		_, _ = client.Read(message)
		_, _ = client.Write([]byte{5, 0}) // no login is needed
		_, _ = client.Read(message)
		names.note(string(message[5 : 5+message[4]]))
		_, _ = client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0}) // connected
		if server, err := net.Dial("tcp4", "127.0.0.1:"+port); err == nil {
			defer server.Close()
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func TestTheOwnersProxyCanSpeakSOCKSOrTLS(t *testing.T) {
	p, port, _ := newNetworkProject(t)
	var asked recorder
	secure := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		asked.note(request.Method)
		reply.WriteHeader(http.StatusTeapot)
	}))
	defer secure.Close()
	noError(t, os.WriteFile(p.top+"/ca", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o644))
	p.setenv("SSL_CERT_FILE", p.top+"/ca")
	const both = fetch + `fetch listed.test; curl -s --proxytunnel -o /dev/null -w '%{http_connect}' http://listed.test:$PORT/ || true`
	p.setenv("ALL_PROXY", "socks5h://"+serveSOCKS(t, port, &asked))
	wantEqual(t, "through SOCKS", p.limited(`--net listed.test`, both).stdout, "200 200")
	p.setenv("ALL_PROXY", secure.URL)
	wantEqual(t, "through a proxy that refuses", p.limited(`--net listed.test`, both).stdout, "418 502")
	wantEqual(t, "what they were asked", asked.heard(), "listed.test\nlisted.test\nGET\nCONNECT")
}

func TestTheProxyAnswersBadRequestsAndMoreThanItServesAtOnce(t *testing.T) {
	p, _, hosts := newNetworkProject(t)
	result := p.execute(0, "stagefs", "run", "--net", "listed.test", "python3", "-c", `
import os, socket
def ask(line):
    proxy = socket.create_connection(("127.0.0.1", int(os.environ["HTTP_PROXY"].split(":")[2])))
    proxy.sendall(line + b" HTTP/1.0\r\n\r\n")
    return proxy
def status(proxy):
    with proxy:
        return proxy.recv(12)[9:].decode()
for line in b"\0", b"GET /", b"CONNECT listed.test", b"GET ftp://listed.test/", b"CONNECT 127.1:80", b"CONNECT listed.test:1":
    print(status(ask(line)), end=" ")
print(*{status(proxy) for proxy in [ask(b"CONNECT other.test:1") for _ in range(600)]})`)
	wantEqual(t, "statuses", result.stdout, "400 400 400 400 400 502 403\n")
	wantContains(t, result.stderr, "other.test:1 600 times")
	wantEqual(t, "what the server heard", hosts.heard(), "")
}

func TestNetAllowWidensALiveRunFromOutside(t *testing.T) {
	p, port, _ := newNetworkProject(t)
	wantContains(t, p.shExit(1, `stagefs net allow other.test`).stderr, "no live run")
	run := p.startTurn("stagefs", "run", "--net", "listed.test", "bash", "-c", fetch+`
		stagefs net allow other.test; echo -n "$? "; fetch other.test; echo waiting >&2
		until [ -e ~/widened ]; do sleep 0.02; done
		fetch other.test wild.test; curl -s http://127.0.0.1:$PORT/`)
	run.awaitProgress("waiting")
	wantContains(t, p.stagefs("net", "status"), "hosts: listed.test\n", "refused other.test:"+port)
	wantContains(t, p.shExit(2, `stagefs net allow wild.test https://other.test/`).stderr, "has a slash")
	p.shExit(1, `stagefs -s another net allow wild.test`)
	p.sh(`stagefs net allow other.test 127.0.0.1:$PORT; touch ~/widened`)
	wantEqual(t, "answers", run.finish(0).stdout, "4 403 200 403 hello\n")
	wantContains(t, p.stagefs("net", "status"), "no live run")
	p.setenv("SHELL", "/bin/sh")
	p.shExit(4, `echo 'stagefs net allow other.test' | stagefs shell --net listed.test`)
}

// serveOnce answers one request on port 3000 with the session's name.
const serveOnce = `
import os, socket, sys
server = socket.create_server(("127.0.0.1", 3000))
print("listening", file=sys.stderr, flush=True)
client = server.accept()[0]
client.recv(9999)
client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + os.environb[b"STAGEFS_SESSION"])`

func TestThreeSessionsServeOnOnePort(t *testing.T) {
	p, taken, _ := newNetworkProject(t)
	runs := map[string]*backgroundTurn{}
	for session, port := range map[string]string{"a": "3000", "b": "3000", "c": "3903:3000"} {
		runs[session] = p.startTurn("stagefs", "-s", session, "run", "--port", port, "python3", "-c", serveOnce)
	}
	for _, run := range runs {
		run.awaitProgress("listening")
	}
	wantContains(t, runs["c"].progress(), "port 3000 of the run is at http://127.0.0.1:3903")
	p.shExit(7, `curl -s http://`+publicAddress+`:3903/`)
	for session, run := range runs {
		address := regexp.MustCompile(`http://\S+`).FindString(run.progress())
		wantEqual(t, "the answer at "+address, p.sh(`curl -sS `+address), session)
		run.finish(0)
		p.shExit(7, `curl -s `+address)
	}
	wantContains(t, p.shExit(1, `stagefs run --port $PORT:3000 touch f`).stderr, "127.0.0.1:"+taken+": address already in use; nothing was run")
}

func TestAKeptServerKeepsItsPort(t *testing.T) {
	p, _, _ := newNetworkProject(t)
	p.setenv("SERVER", serveOnce)
	p.limited(`--keep --port 3904:3000`, `read -r _ < <(python3 -c "$SERVER" 2>&1 >/dev/null)`)
	wantEqual(t, "the answer", p.sh(`curl -sS http://127.0.0.1:3904/`), "default")
	waitUntil(t, "the port has gone with the server", func() bool { return strings.Contains(p.stagefs("net", "status"), "no live run") })
	p.stagefs("unmount")
}

func TestNetRefusesBadInputBeforeItStarts(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for flags, reason := range map[string]string{
		`--net ''`:                         "not empty",
		`--net @nmp`:                       "there are @crates",
		`--net a.test --no-network`:        "does not go with --net",
		`--port 70000`:                     "from 1 to 65535",
		`--port 3000 --net 127.0.0.1:3000`: "serves on port 3000 itself",
		`--profile nobody`:                 "no confinement profile",
	} {
		wantContains(t, p.shExit(2, `stagefs run `+flags+` touch f`).stderr, reason)
	}
	wantContains(t, p.stagedExit(4, `stagefs run --net a.test touch f`).stderr, "not permitted inside a run")
	wantEqual(t, "changes", p.changes(), "")
}

func TestNetHoldsForCommandsTerminalsAndChecks(t *testing.T) {
	p, port, _ := newNetworkProject(t)
	both := script(fetch + `fetch listed.test other.test`)
	both.Net = []string{"listed.test"}
	result := mustExec(t, p.dialOwner(), control.ExecParams{Command: both})
	wantEqual(t, "exec.run", result.Stdout, "200 403 ")
	wantEqual(t, "its refusals", fmt.Sprint(result.Network.Refusals), fmt.Sprintf("[{other.test %s not_listed other.test:%[1]s 1}]", port))

	terminal := openRemoteTerminal(p, control.OpenPTYParams{Command: both})
	terminal.await("200 403 ")
	wantEqual(t, "the terminal's refusals", len((<-terminal.exits).Network.Refusals), 1)

	p.sh(`echo 'run.net = ["other.test"]' > .stagefs.toml`)
	wantEqual(t, "by the project's file", p.staged(fetch+`fetch listed.test other.test; touch f`), "403 200 ")
	wantContains(t, p.execute(4, "stagefs", "commit", "--check", `curl -sf http://other.test:$PORT/ && curl -sf http://listed.test:$PORT/`).stderr,
		"hello", "--net listed.test:"+port+" allows it")
}

func TestAnAgentGetsTheHostsOfItsProfile(t *testing.T) {
	p := newAgentProject(t)
	port, _ := serveHello(t)
	p.setenv("PORT", port)
	p.setenv("ANTHROPIC_BASE_URL", "http://listed.test:"+port+"/v1")
	const ask = fetch + `answer=$(fetch listed.test wild.test other.test)`
	var result control.AgentResult
	turn := p.turn(0, ask, "--net", "wild.test", "--env", "PORT", "--json", "--check", `! curl -sf http://listed.test:$PORT/ && curl -sf http://wild.test:$PORT/`)
	noError(t, json.Unmarshal([]byte(turn.stdout), &result))
	wantEqual(t, "the answer", strings.TrimSpace(result.Answer), "200 200 403")
	wantContains(t, fmt.Sprint(result.Network.Hosts, result.Network.Notes), "api.anthropic.com", "--net other.test:"+port+" allows it")

	resumed := p.execute(0, "stagefs", "agent", "resume", "--env", "PORT")
	wantContains(t, resumed.stdout, "200 200 403")
	wantContains(t, resumed.stderr, "--net other.test:"+port+" allows it")
	wantEqual(t, "another command", p.limited(`--net wild.test`, fetch+`fetch listed.test`).stdout, "403 ")
}
