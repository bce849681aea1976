package main_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// The tests have a network of their own, in which prepare_network in scripts/unprivileged gives these
// addresses to the loopback, and names to them.
const (
	publicAddress  = "192.0.2.10" // listed.test, other.test, wild.test and www.wild.test
	privateAddress = "10.9.8.7"   // private.test
)

// needOwnNetwork stops a test that could otherwise reach a real host or name server.
func needOwnNetwork(t *testing.T) {
	t.Helper()
	loopback, err := net.InterfaceByName("lo")
	noError(t, err)
	addresses, err := loopback.Addrs()
	noError(t, err)
	if !strings.Contains(fmt.Sprint(addresses), publicAddress+"/32") {
		t.Fatal("this test needs a network of its own: use `make test`")
	}
}

// A recorder keeps what a server of the test has been asked.
type recorder struct {
	mu    sync.Mutex
	lines []string
}

func (r *recorder) note(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lines = append(r.lines, line)
}

func (r *recorder) heard() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lines, "\n")
}

// serveHTTP listens on every address of the tests' network, and returns its port.
func serveHTTP(t *testing.T, handler http.HandlerFunc) (port string) {
	t.Helper()
	needOwnNetwork(t)
	listener, err := net.Listen("tcp4", ":0")
	noError(t, err)
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// serveHello answers "hello", and records the host of each request.
func serveHello(t *testing.T) (port string, hosts *recorder) {
	t.Helper()
	hosts = &recorder{}
	return serveHTTP(t, func(reply http.ResponseWriter, request *http.Request) {
		host, _, _ := net.SplitHostPort(request.Host)
		hosts.note(host)
		fmt.Fprintln(reply, "hello")
	}), hosts
}

// serveNames is the name server of the tests' network, so only one test can have it. It knows no name.
func serveNames(t *testing.T) (queries *recorder) {
	t.Helper()
	needOwnNetwork(t)
	server, err := net.ListenPacket("udp4", "127.0.0.1:53")
	noError(t, err)
	t.Cleanup(func() { server.Close() })
	queries = &recorder{}
	go func() {
		for packet := make([]byte, 1500); ; {
			length, client, err := server.ReadFrom(packet)
			if err != nil {
				return
			}
			queries.note(string(packet[:length]))
			packet[2], packet[3] = 0x85, 0x83 // the flags of an answer that says "no such name"
			_, _ = server.WriteTo(packet[:length], client)
		}
	}()
	return queries
}
