package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"stagefs/control/internal/gateway/link"
	"stagefs/control/internal/unixsocket"
	"stagefs/control/sandbox/internal/restrict"
)

// gateway is the socket of the daemon's gateway, or empty.
func (p Plan) gateway() string {
	if p.Policy.Network == nil {
		return ""
	}
	return string(p.Policy.Network.Gateway)
}

// enterNetwork moves the thread to a network of its own, and returns when the gateway has furnished
// that. It must come before the mounts, which hide the gateway's socket.
func enterNetwork(plan Plan) error {
	if err := restrict.LoopbackOnly(); err != nil {
		return refusal("cut off the network", fmt.Errorf("no network namespace is to be had (%w)", err))
	}
	if plan.gateway() == "" {
		return nil
	}
	namespace, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(namespace) }()
	conn, err := unixsocket.Dial(context.Background(), plan.gateway())
	if err != nil {
		return fmt.Errorf("cannot reach the run's gateway: %w", err)
	}
	furnished := make(chan error, 2)
	// On another thread, since this one is about to give up its rights.
	go func() {
		runtime.LockOSThread()
		if err := unix.Setns(namespace, unix.CLONE_NEWNET); err != nil {
			furnished <- err
			return
		}
		link.Serve(conn.(*net.UnixConn), sync.OnceFunc(func() { furnished <- nil }))
		furnished <- errors.New("the daemon could not set up the run's network, so nothing was run; its log says why")
	}()
	return <-furnished
}
