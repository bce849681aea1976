// Package unixsocket dials and listens on unix sockets whose paths may be of any length.
//
// A socket address holds 107 bytes, which a deep runtime directory exceeds. So the socket is always
// named through a descriptor of its directory, as /proc/self/fd/N/NAME.
package unixsocket

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Dial connects to the socket at path.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	return throughDirectory(path, func(address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address)
	})
}

// Listen makes a socket at path that only its owner can open, in place of any file there. The
// directory must be private. Closing the listener leaves the file.
func Listen(path string) (*net.UnixListener, error) {
	return throughDirectory(path, func(address string) (*net.UnixListener, error) {
		_ = os.Remove(address) // if a file stays, bind says so
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address, Net: "unix"})
		if err != nil {
			return nil, err
		}
		// By then the descriptor's number may stand for another directory.
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(address, 0o600); err != nil {
			_ = listener.Close()
			return nil, err
		}
		return listener, nil
	})
}

// PeerUID returns the user at the other end of conn.
func PeerUID(conn *net.UnixConn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var peerErr error
	if err := raw.Control(func(fd uintptr) {
		peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); err != nil {
		return 0, err
	}
	if peerErr != nil {
		return 0, peerErr
	}
	return int(peer.Uid), nil
}

func throughDirectory[T any](path string, use func(address string) (T, error)) (T, error) {
	var none T
	dir, err := unix.Open(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return none, &os.PathError{Op: "socket", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(dir) }()
	result, err := use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, filepath.Base(path)))
	if opErr, ok := err.(*net.OpError); ok { //nolint:errorlint // only the outer error names the address
		return none, &os.PathError{Op: "socket", Path: path, Err: opErr.Err}
	}
	return result, err
}
