package gateway

import (
	"context"
	"errors"
	"io"
	"iter"
	"net"
	"sync"
	"time"
)

// maxConnections keeps one run from using up the daemon's descriptors. Further ones wait.
const maxConnections = 512

var dialer = net.Dialer{Timeout: 30 * time.Second}

// accepted yields a listener's connections until it is closed.
func accepted(ctx context.Context, listener net.Listener) iter.Seq[net.Conn] {
	return func(yield func(net.Conn) bool) {
		for ctx.Err() == nil {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) || err == nil && !yield(conn) {
				return
			} else if err != nil {
				time.Sleep(100 * time.Millisecond) // such as no descriptors left
			}
		}
	}
}

// limit makes a listener's connections count against the gateway's, and end with it.
// netutil.LimitListener would hide their CloseWrite.
func (g *Gateway) limit(listener *net.TCPListener) net.Listener { return limitedListener{listener, g} }

type limitedListener struct {
	*net.TCPListener
	gateway *Gateway
}

func (l limitedListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	g := l.gateway
	unwatch := context.AfterFunc(g.life, func() { _ = conn.Close() })
	select {
	case g.slots <- struct{}{}:
	case <-g.life.Done():
		return nil, net.ErrClosed
	}
	return &countedConn{TCPConn: conn, release: sync.OnceFunc(func() {
		unwatch()
		<-g.slots
	})}, nil
}

type countedConn struct {
	*net.TCPConn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}

// join copies both ways, and then closes both connections. The end of one direction leaves the other
// open, since a client may say all that it has to say before it listens.
func join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { _, _ = a.Close(), b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pass := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || ok && half.CloseWrite() != nil {
			closeBoth()
		}
	}
	var passing sync.WaitGroup
	passing.Go(func() { pass(a, b) })
	pass(b, a)
	passing.Wait()
}
