// Package link is both ends of the connection between the daemon and a run's own network.
//
// The daemon cannot enter that network. But a socket stays in the network where it was made, so the
// run's supervisor makes sockets and sends them, and the daemon listens and connects with those. A
// request is one byte, and so is its answer.
package link

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A request is an address family, for a TCP socket, or else this: the command may start.
const ready byte = unix.AF_UNSPEC

// patience bounds the wait for a supervisor that has been stopped, or a server whose queue is full.
const patience = 10 * time.Second

// Serve is the supervisor's end, and needs a locked thread in the run's network. It returns when the
// daemon hangs up.
func Serve(conn *net.UnixConn, onReady func()) {
	for request := make([]byte, 1); ; {
		if _, err := conn.Read(request); err != nil {
			return
		}
		if request[0] == ready {
			onReady()
			continue
		}
		socket, err := unix.Socket(int(request[0]), unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if errno, failed := errors.AsType[unix.Errno](err); failed {
			_, _ = conn.Write([]byte{byte(errno)}) // if the daemon has gone, the next read says so
			continue
		}
		_, _, _ = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(socket), nil)
		_ = unix.Close(socket)
	}
}

// Network is the daemon's end: the inside of one run's network.
type Network struct {
	conn    *net.UnixConn
	asking  sync.Mutex // held from a request to its answer
	answers chan answer
	// Gone is closed when the supervisor has exited, or the connection is closed.
	Gone chan struct{}
}

type answer struct {
	socket int
	err    error
}

// Accept takes over the connection that a supervisor has made.
func Accept(conn *net.UnixConn) *Network {
	n := &Network{conn: conn, answers: make(chan answer, 1), Gone: make(chan struct{})}
	go func() {
		defer close(n.Gone)
		defer close(n.answers)
		for status, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4)); ; {
			length, rightsLength, _, _, err := conn.ReadMsgUnix(status, rights)
			if err != nil || length == 0 {
				return
			}
			n.answers <- parseAnswer(status[0], rights[:rightsLength])
		}
	}()
	return n
}

func parseAnswer(status byte, rights []byte) answer {
	if status != 0 {
		return answer{err: unix.Errno(status)}
	}
	if messages, _ := unix.ParseSocketControlMessage(rights); len(messages) == 1 {
		if sockets, _ := unix.ParseUnixRights(&messages[0]); len(sockets) == 1 {
			return answer{socket: sockets[0]}
		}
	}
	return answer{err: unix.EMFILE} // the kernel drops a descriptor that there is no room for
}

// Ready lets the command start.
func (n *Network) Ready() error {
	_, err := n.conn.Write([]byte{ready})
	return err
}

// Listen listens inside the network.
func (n *Network) Listen(address netip.AddrPort) (*net.TCPListener, error) {
	socket, err := n.socket(address, func(socket int, name unix.Sockaddr) error {
		if err := unix.Bind(socket, name); err != nil {
			return err
		}
		return unix.Listen(socket, unix.SOMAXCONN)
	})
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %v in the run: %w", address, err)
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// Dial connects inside the network.
func (n *Network) Dial(address netip.AddrPort) (net.Conn, error) {
	socket, err := n.socket(address, func(socket int, name unix.Sockaddr) error {
		limit := unix.NsecToTimeval(patience.Nanoseconds())
		if err := unix.SetsockoptTimeval(socket, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &limit); err != nil {
			return err
		}
		for {
			if err := unix.Connect(socket, name); err != unix.EINTR {
				return err
			}
		}
	})
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	return net.FileConn(socket)
}

// socket gets a socket for an address, and prepares it.
func (n *Network) socket(address netip.AddrPort, prepare func(socket int, name unix.Sockaddr) error) (*os.File, error) {
	family, name := byte(unix.AF_INET6), unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, name = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	got := n.ask(family)
	if got.err != nil {
		return nil, got.err
	}
	if err := prepare(got.socket, name); err != nil {
		_ = unix.Close(got.socket)
		return nil, err
	}
	return os.NewFile(uintptr(got.socket), "socket"), nil
}

func (n *Network) ask(family byte) answer {
	n.asking.Lock()
	defer n.asking.Unlock()
	// A late answer would pass for that of the next request.
	defer time.AfterFunc(patience, func() { _ = n.conn.Close() }).Stop()
	if _, err := n.conn.Write([]byte{family}); err != nil {
		return answer{err: err}
	}
	if got, open := <-n.answers; open {
		return got
	}
	return answer{err: net.ErrClosed}
}
