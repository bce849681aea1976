package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/control/internal/hosts"
)

// proxy is an HTTP proxy. It tunnels CONNECT without looking inside, and passes other requests on.
type proxy struct {
	gateway   *Gateway
	upstream  func(*url.URL) (*url.URL, error)
	transport *http.Transport
}

// routeKey finds in a request's context the route that was checked for it.
type routeKey struct{}

// A misbehaving client must not fill the daemon's log.
var unlogged = log.New(io.Discard, "", 0)

func newProxy(g *Gateway) *proxy {
	return &proxy{gateway: g, upstream: ownersProxy(g.config.Env), transport: &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			return request.Context().Value(routeKey{}).(route).upstream, nil
		},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if way := ctx.Value(routeKey{}).(route); way.upstream == nil {
				return way.dial(ctx)
			}
			return dialer.DialContext(ctx, network, address)
		},
		DisableCompression: true, MaxIdleConns: 32, MaxIdleConnsPerHost: 16, IdleConnTimeout: 30 * time.Second,
	}}
}

// Variables returns the environment that sends a run's programs through the proxy.
func (g *Gateway) Variables() (env []control.Path) {
	if !g.HasProxy() {
		return nil
	}
	// The loopback is the run's own, unless all of the owner's is listed.
	direct := slices.DeleteFunc([]string{"localhost", "127.0.0.1", "::1"}, func(host string) bool {
		return host != "localhost" && slices.Contains(g.allowed(), hosts.Rule{Host: host})
	})
	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, control.Path(name+"="+value))
		}
	}
	// npm and Yarn put their own settings files, which may name the owner's proxy, before the usual variables.
	set("http://"+proxyAddress.String(), "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "FTP_PROXY", "http_proxy", "https_proxy", "all_proxy", "ftp_proxy",
		"npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
	set(strings.Join(direct, ","), "NO_PROXY", "no_proxy", "npm_config_noproxy")
	set("1", "NODE_USE_ENV_PROXY")
	return env
}

func (p *proxy) serve(listener net.Listener) {
	server := &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, IdleTimeout: 2 * time.Minute, ErrorLog: unlogged,
		BaseContext: func(net.Listener) context.Context { return p.gateway.life },
	}
	_ = server.Serve(listener) // it ends with the listener
}

func (p *proxy) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	to, err := destinationOf(request)
	if err != nil {
		http.Error(reply, "stagefs: "+err.Error(), http.StatusBadRequest)
		return
	}
	ctx, tunnels := request.Context(), request.Method == http.MethodConnect
	if tunnels {
		ctx = p.gateway.life // the request's ends when the client closes only its sending half
	}
	way, err := p.findRoute(ctx, request.URL.Scheme, to)
	switch {
	case err != nil:
		p.fail(reply, to, err)
	case tunnels:
		p.tunnel(ctx, reply, way)
	default:
		p.passOn(reply, request, way)
	}
}

func destinationOf(request *http.Request) (hosts.Rule, error) {
	usualPort, isWeb := usualPorts[request.URL.Scheme]
	if !isWeb && request.Method != http.MethodConnect {
		return hosts.Rule{}, errors.New("this is the run's proxy; it takes CONNECT, and requests for a whole http or https URL")
	}
	to, err := hosts.Destination(request.URL.Hostname(), cmp.Or(request.URL.Port(), usualPort))
	if err != nil {
		return to, fmt.Errorf("the host %.300q %w", request.URL.Host, err)
	}
	return to, nil
}

func (p *proxy) fail(reply http.ResponseWriter, to hosts.Rule, err error) {
	refused, isRefusal := errors.AsType[refusalError](err)
	if !isRefusal {
		http.Error(reply, fmt.Sprintf("stagefs: cannot reach %v: %v", to, err), http.StatusBadGateway)
		return
	}
	g := p.gateway
	g.config.Refused(g.refusals.count(refused.Refusal))
	http.Error(reply, fmt.Sprintf("stagefs: %v. Its owner can allow that, from outside the run: %s", refused, g.config.Hint(refused.Allow)),
		http.StatusForbidden)
}

func (p *proxy) tunnel(ctx context.Context, reply http.ResponseWriter, way route) {
	server, err := way.dial(ctx)
	if err != nil {
		p.fail(reply, way.to, err)
		return
	}
	defer server.Close()
	client, buffered, err := http.NewResponseController(reply).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, replyErr := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	// A client need not wait for the reply before it goes on.
	if _, err := io.CopyN(server, buffered, int64(buffered.Reader.Buffered())); err == nil && replyErr == nil {
		join(ctx, client, server)
	}
}

func (p *proxy) passOn(reply http.ResponseWriter, request *http.Request, way route) {
	passer := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops what Go cannot parse
			r.Out.URL.Host = way.to.String()
		},
		Transport: p.transport, FlushInterval: -1, ErrorLog: unlogged,
		ErrorHandler: func(reply http.ResponseWriter, _ *http.Request, err error) { p.fail(reply, way.to, err) },
	}
	// A server may answer while the client is still sending.
	_ = http.NewResponseController(reply).EnableFullDuplex()
	passer.ServeHTTP(reply, request.WithContext(context.WithValue(request.Context(), routeKey{}, way)))
}
