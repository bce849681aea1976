package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"stagefs/control"
	"stagefs/control/internal/gateway/link"
	"stagefs/control/internal/hosts"
)

// publishAll takes the ports that are asked for by number first, so that no free choice is in their way.
func (g *Gateway) publishAll() error {
	ports := slices.Clone(g.config.Policy.Ports)
	slices.SortStableFunc(ports, func(a, b control.PortMapping) int { return cmp.Compare(min(b.Outside, 1), min(a.Outside, 1)) })
	for _, port := range ports {
		listener, err := listenOutside(port)
		if err != nil {
			return err
		}
		g.outside = append(g.outside, listener)
		g.published = append(g.published, control.PublishedPort{Inside: port.Inside, Address: listener.Addr().String()})
		go g.relay(listener, func() (net.Conn, error) { return g.dialInside(port.Inside) })
	}
	return nil
}

func listenOutside(port control.PortMapping) (*net.TCPListener, error) {
	listen := func(number uint16) (*net.TCPListener, error) {
		return net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, number)))
	}
	if port.Inside == proxyAddress.Port() {
		return nil, control.NewError(control.Invalid, fmt.Sprintf("port %d is where the run has its proxy", port.Inside), "")
	}
	listener, err := listen(cmp.Or(port.Outside, port.Inside))
	if err != nil && port.Outside == 0 {
		return listen(0)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, control.NewError(control.Failed,
			fmt.Sprintf("cannot publish port %d at %v:%d: %v; nothing was run", port.Inside, loopback, port.Outside, errno),
			fmt.Sprintf("Choose another, or give --port %d to have a free one chosen.", port.Inside))
	}
	return listener, err
}

// dialInside tries both loopback addresses: a server that listens on "localhost" may have either.
func (g *Gateway) dialInside(port uint16) (net.Conn, error) {
	for _, network := range slices.Backward(g.attached()) {
		for _, address := range []netip.Addr{loopback, netip.IPv6Loopback()} {
			if conn, err := network.Dial(netip.AddrPortFrom(address, port)); err == nil {
				return conn, nil
			}
		}
	}
	return nil, syscall.ECONNREFUSED
}

// forwarded returns the listed ports of the owner's loopback, which the run reaches as plain TCP.
func forwarded(rules hosts.List) (addresses []netip.AddrPort) {
	for _, rule := range rules {
		if address, ok := rule.Address(); ok && address.IsLoopback() && rule.Port != 0 {
			addresses = append(addresses, netip.AddrPortFrom(address, rule.Port))
		}
	}
	return addresses
}

func (g *Gateway) forward(network *link.Network, address netip.AddrPort) error {
	listener, err := listenIn(network, address)
	if err == nil {
		go g.relay(listener, func() (net.Conn, error) { return dialer.DialContext(g.life, "tcp", address.String()) })
	}
	return err
}

// listenIn makes a listener that ends with the network, which it would otherwise keep in being.
func listenIn(network *link.Network, address netip.AddrPort) (*net.TCPListener, error) {
	listener, err := network.Listen(address)
	if err == nil {
		go func() {
			<-network.Gone
			_ = listener.Close()
		}()
	}
	return listener, err
}

// relay joins each connection of a listener to a new one.
func (g *Gateway) relay(listener *net.TCPListener, dial func() (net.Conn, error)) {
	for client := range accepted(g.life, g.limit(listener)) {
		go func() {
			defer client.Close()
			if server, err := dial(); err == nil {
				join(g.life, client, server)
			}
		}()
	}
}
