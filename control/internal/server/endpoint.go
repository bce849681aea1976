package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creachadair/jrpc2"

	"stagefs/control"
	"stagefs/control/internal/overview"
	"stagefs/control/internal/unixsocket"
)

// endpoint is a socket that the daemon listens on.
type endpoint struct {
	server   *Server
	path     string
	listener *net.UnixListener
	// onlySession is the session of a restricted socket; empty on the owner's.
	onlySession string
	revoked     bool // guarded by Server.mu
	// prompted says that the session's current prompt came through this socket.
	prompted atomic.Bool
}

// conn is one client.
type conn struct {
	*Server
	endpoint *endpoint
	lines    *lines
	// nextTurn is closed when the next call may begin. It belongs to Assign.
	nextTurn  chan struct{}
	terminals terminals

	subscriptions subscriptions
	skills        hostSkills

	stateMu        sync.Mutex // guards what follows
	defaultSession string
	run            *run
	host           hostWishes
	// watcher is nil until session.watch is called.
	watcher *overview.Watcher
}

func (s *Server) listen(path, onlySession string) (*endpoint, error) {
	if err := s.workspace.MakeRuntimeDir(); err != nil {
		return nil, err
	}
	listener, err := unixsocket.Listen(path)
	if err != nil {
		return nil, err
	}
	e := &endpoint{server: s, path: path, listener: listener, onlySession: onlySession}
	go e.accept()
	return e, nil
}

func (e *endpoint) accept() {
	for {
		socket, err := e.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			slog.Error("cannot accept a client", "error", err) // such as no descriptors left
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := &conn{Server: e.server, endpoint: e, lines: newLines(socket, e.server.methods, e.server.settings.inputGrace), defaultSession: control.DefaultSession}
		if e.onlySession != "" {
			c.defaultSession = e.onlySession
		}
		if uid, err := unixsocket.PeerUID(socket); err == nil && uid == os.Geteuid() && e.admit(c) {
			go c.serve()
		} else {
			socket.Close()
		}
	}
}

// admit counts a client, unless the daemon is stopping. The client then waits for the next daemon.
func (e *endpoint) admit(c *conn) bool {
	s := e.server
	if e.onlySession == "" && s.rootReplaced() {
		slog.Warn("the workspace has been moved or replaced")
		s.stop()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil || e.revoked {
		return false
	}
	s.clients[c] = struct{}{}
	s.conns.Add(1)
	return true
}

func (e *endpoint) closeListener() { e.listener.Close() }

// revoke removes the socket and hangs up on its clients.
func (e *endpoint) revoke() {
	e.closeListener()
	os.Remove(e.path)
	e.server.mu.Lock()
	defer e.server.mu.Unlock()
	e.revoked = true
	for client := range e.server.clients {
		if client.endpoint == e {
			client.lines.hangUp()
		}
	}
}

func (c *conn) serve() {
	defer c.conns.Done()
	// The error is the client's going away.
	_ = jrpc2.NewServer(c, &jrpc2.ServerOptions{
		// With fewer, long calls would hold up the cancel that is meant for them.
		Concurrency:    3 * maxCallsInFlight,
		DisableBuiltin: true,
		RPCLog:         c.lines,
		NewContext:     func() context.Context { return c.life },
	}).Start(c.lines).Wait()
	c.subscriptions.end()
	c.terminals.closeAll()
	c.abandonRun()
	c.lines.socket.Close()

	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.clients, c)
	c.lastClient = time.Now()
}
