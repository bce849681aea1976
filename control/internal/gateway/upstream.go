package gateway

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"stagefs/control/internal/hosts"
	"stagefs/control/internal/profile"
)

// ownersProxy returns the owner's choice of a proxy for each URL.
func ownersProxy(env profile.Env) func(*url.URL) (*url.URL, error) {
	either := func(name string) string { return cmp.Or(env.Get(strings.ToLower(name)), env.Get(name)) }
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(either("HTTP_PROXY"), either("ALL_PROXY")),
		HTTPSProxy: cmp.Or(either("HTTPS_PROXY"), either("ALL_PROXY")),
		NoProxy:    either("NO_PROXY"),
	}
	return settings.ProxyFunc()
}

// dialThrough opens a tunnel through the owner's proxy. Its errors reach the run, so they leave out
// the proxy's password.
func dialThrough(ctx context.Context, upstream *url.URL, to hosts.Rule) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialer.Timeout)
	defer cancel()
	usualPort, speaksHTTP := usualPorts[upstream.Scheme]
	if !speaksHTTP {
		through, err := socks.FromURL(upstream, &dialer)
		if err != nil {
			return nil, err
		}
		return through.(socks.ContextDialer).DialContext(ctx, "tcp", to.String())
	}
	conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), usualPort)))
	if err != nil {
		return nil, fmt.Errorf("the owner's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	tunnel := conn
	if upstream.Scheme == "https" {
		tunnel = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()})
	}
	if err := askForTunnel(tunnel, upstream.User, to); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("the owner's proxy: %w", err)
	}
	return tunnel, nil
}

func askForTunnel(conn net.Conn, user *url.Userinfo, to hosts.Rule) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(bufio.NewReader(byteByByte{conn}), request)
	if err == nil && reply.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %.80q", reply.Status)
	}
	return err
}

// byteByByte keeps a buffer from swallowing the first words of a server that speaks first.
type byteByByte struct{ net.Conn }

func (b byteByByte) Read(into []byte) (int, error) { return b.Conn.Read(into[:min(len(into), 1)]) }
