package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"stagefs/control/internal/hosts"
)

const (
	// upstreamLookupTime is short, since behind a proxy there may be no name server at all.
	upstreamLookupTime = 2 * time.Second
	// nextAddressDelay is how long one address is waited for before the next is tried beside it.
	nextAddressDelay = 300 * time.Millisecond
)

var usualPorts = map[string]string{"http": "80", "https": "443"}

// route is a checked way to a destination: through the owner's proxy, or else to one of the
// addresses. The name is not looked up again, since the answer could have changed.
type route struct {
	to        hosts.Rule
	upstream  *url.URL
	addresses []netip.Addr
}

// findRoute refuses an unlisted name before looking it up, since a lookup carries data too.
// scheme is empty for a tunnel.
func (p *proxy) findRoute(ctx context.Context, scheme string, to hosts.Rule) (way route, err error) {
	rules := p.gateway.allowed()
	if !rules.Covers(to) {
		return way, notListed(to)
	}
	if scheme == "" && to.Port == 80 {
		scheme = "http"
	}
	way.to = to
	if way.upstream, err = p.upstream(&url.URL{Scheme: cmp.Or(scheme, "https"), Host: to.String()}); err != nil {
		return way, errors.New("the owner's proxy setting is not a URL")
	}
	found, err := lookUp(ctx, to, way.upstream != nil)
	if err != nil && way.upstream == nil {
		return way, err
	}
	var unlisted []netip.Addr
	for _, address := range found {
		address = address.Unmap()
		if hosts.IsPrivate(address) && !rules.Covers(hosts.Rule{Host: address.String(), Port: to.Port}) {
			unlisted = append(unlisted, address)
		} else {
			way.addresses = append(way.addresses, address)
		}
	}
	if slices.ContainsFunc(way.addresses, netip.Addr.IsLoopback) {
		way.upstream = nil // it has another loopback
	}
	// The owner's proxy would choose among all of the name's addresses.
	if len(unlisted) > 0 && (len(way.addresses) == 0 || way.upstream != nil) {
		return way, privateAddress(to, slices.MinFunc(unlisted, netip.Addr.Compare))
	}
	return way, nil
}

func lookUp(ctx context.Context, to hosts.Rule, hasUpstream bool) ([]netip.Addr, error) {
	if strings.HasSuffix("."+to.Host, ".localhost") {
		return []netip.Addr{loopback, netip.IPv6Loopback()}, nil
	}
	if hasUpstream {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, upstreamLookupTime)
		defer cancel()
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", to.Host)
}

// dial gives the addresses a staggered start, so that a dead IPv6 route costs little.
func (r route) dial(ctx context.Context) (net.Conn, error) {
	if r.upstream != nil {
		return dialThrough(ctx, r.upstream, r.to)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connected, failed := make(chan net.Conn), make(chan error, len(r.addresses))
	try := func(address netip.Addr) {
		conn, err := dialer.DialContext(ctx, "tcp", netip.AddrPortFrom(address, r.to.Port).String())
		if err != nil {
			failed <- err
			return
		}
		select {
		case connected <- conn:
		case <-ctx.Done():
			_ = conn.Close()
			failed <- ctx.Err()
		}
	}
	var failures []error
	for started := 0; len(failures) < len(r.addresses); {
		var next <-chan time.Time
		if started < len(r.addresses) {
			go try(r.addresses[started])
			started, next = started+1, time.After(nextAddressDelay)
		}
		select {
		case conn := <-connected:
			return conn, nil
		case err := <-failed:
			failures = append(failures, err)
		case <-next:
		}
	}
	return nil, cmp.Or(append(failures, errors.New("it has no address"))...)
}
