// Package gateway is the only way in and out of a run's own network: a proxy for the hosts that the
// policy lists, plain TCP to the listed ports of the owner's loopback, and published ports.
//
// It runs in the daemon, out of the command's reach. Each command that starts under the policy has a
// network of its own, whose supervisor connects to the gateway's socket: see package link.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"stagefs/control"
	"stagefs/control/internal/gateway/link"
	"stagefs/control/internal/hosts"
	"stagefs/control/internal/unixsocket"
)

var (
	loopback = netip.MustParseAddr("127.0.0.1")
	// proxyAddress is inside the run. Its port lies above those that the kernel hands out.
	proxyAddress = netip.AddrPortFrom(loopback, 61080)
)

// Config describes a gateway.
type Config struct {
	// Policy names the socket to listen on.
	Policy control.NetworkPolicy
	// Env has the owner's own proxy settings.
	Env   []string
	Label string
	// Hint is what a refused program is told to pass on: the command that would allow a host.
	Hint func(host string) string
	// Refused must not wait.
	Refused func(control.Refusal)
}

// Gateway serves one run.
type Gateway struct {
	config Config
	life   context.Context
	end    context.CancelFunc
	proxy  *proxy
	// outside are the listeners that Close must have released when it returns.
	outside   []net.Listener
	published []control.PublishedPort
	// slots has a value for each connection that is open.
	slots    chan struct{}
	refusals refusals

	// changing is held while listeners are added inside the networks; taken before mu.
	changing sync.Mutex
	mu       sync.Mutex // guards what follows
	rules    hosts.List
	networks []*link.Network
}

// Open starts a gateway, and publishes its ports.
func Open(config Config) (_ *Gateway, err error) {
	g := &Gateway{config: config, slots: make(chan struct{}, maxConnections)}
	g.life, g.end = context.WithCancel(context.Background())
	g.proxy = newProxy(g)
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	if g.rules, err = g.widened(config.Policy.Hosts); err != nil {
		return nil, err
	}
	if err := g.publishAll(); err != nil {
		return nil, err
	}
	listener, err := unixsocket.Listen(string(config.Policy.Gateway))
	if err != nil {
		return nil, err
	}
	g.outside = append(g.outside, listener)
	go func() {
		for conn := range accepted(g.life, listener) {
			go g.attach(conn.(*net.UnixConn))
		}
	}()
	return g, nil
}

// Close ends every connection.
func (g *Gateway) Close() {
	g.end()
	for _, listener := range g.outside {
		_ = listener.Close()
	}
	g.proxy.transport.CloseIdleConnections()
	_ = os.Remove(string(g.config.Policy.Gateway))
}

// Wait returns when the processes of the networks that are attached now have gone.
func (g *Gateway) Wait() {
	for _, network := range g.attached() {
		<-network.Gone
	}
}

// attach serves one command's network, for as long as that lasts.
func (g *Gateway) attach(conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(g.life, func() { _ = conn.Close() })()
	network := link.Accept(conn)
	if err := g.furnish(network); err != nil {
		slog.Warn("a run's network failed", "run", g.config.Label, "error", err)
		_ = conn.Close()
	}
	<-network.Gone
	g.mu.Lock()
	defer g.mu.Unlock()
	g.networks = slices.DeleteFunc(g.networks, func(other *link.Network) bool { return other == network })
}

// furnish makes the listeners that the command must find when it starts.
func (g *Gateway) furnish(network *link.Network) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	if g.HasProxy() {
		listener, err := listenIn(network, proxyAddress)
		if err != nil {
			return err
		}
		go g.proxy.serve(g.limit(listener))
	}
	for _, address := range forwarded(g.allowed()) {
		if err := g.forward(network, address); err != nil {
			return err
		}
	}
	g.mu.Lock()
	g.networks = append(g.networks, network)
	g.mu.Unlock()
	return network.Ready()
}

// HasProxy is false for a run that has ports and no way out.
func (g *Gateway) HasProxy() bool { return g.config.Policy.Proxy }

// Allow adds hosts to those that the run may reach.
func (g *Gateway) Allow(entries []string) error {
	g.changing.Lock()
	defer g.changing.Unlock()
	rules, err := g.widened(entries)
	if err != nil {
		return err
	}
	// Rule by rule, so that the list stays true if a port turns out to be taken.
	for count := len(g.allowed()); count < len(rules); count++ {
		for _, address := range forwarded(rules[count : count+1]) {
			for _, network := range g.attached() {
				if err := g.forward(network, address); err != nil && !errors.Is(err, net.ErrClosed) {
					return control.NewError(control.Failed, err.Error(), "")
				}
			}
		}
		g.mu.Lock()
		g.rules = rules[:count+1]
		g.mu.Unlock()
	}
	return nil
}

// widened returns the rules with the entries added at the end.
func (g *Gateway) widened(entries []string) (hosts.List, error) {
	rules, err := g.allowed().With(entries)
	for _, address := range forwarded(rules) {
		if address == proxyAddress {
			err = fmt.Errorf("%v is where the run has its proxy", address)
		}
		if slices.ContainsFunc(g.config.Policy.Ports, func(port control.PortMapping) bool { return port.Inside == address.Port() }) {
			err = fmt.Errorf("the run serves on port %d itself, so %v cannot lead out of it", address.Port(), address)
		}
	}
	if err != nil {
		return nil, control.NewError(control.Invalid, err.Error(), "")
	}
	return rules, nil
}

func (g *Gateway) allowed() hosts.List {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.rules
}

func (g *Gateway) attached() []*link.Network {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.networks)
}

// Report says what the gateway lets through, and what it has refused so far.
func (g *Gateway) Report() control.Network {
	report := control.Network{Label: g.config.Label, Hosts: g.allowed().Strings(), Ports: g.published}
	report.Refusals, report.Unlisted = g.refusals.all()
	report.Notes = slices.Concat(describe(report.Refusals, report.Unlisted), describeLocalhost(g.allowed()))
	return report
}
