package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// webLink is git's smart HTTP. go-git's own client would hold a whole push in memory, and keeps
// credentials across some redirects.
type webLink struct {
	client    *http.Client
	workspace repo.Workspace
	owner     gitcmd.Git
	service   string
	base      *url.URL

	secrets *secrets
	login   *url.Userinfo
	// mayAsk is set until the credential helpers have had their turn.
	mayAsk bool
	// redirected is set for good by the first redirect, and from then on no login is sent.
	redirected bool
	// open holds the responses and the request's file.
	open []io.Closer
}

func newWebLink(ctx context.Context, view inview.View, dir string, at address, service string, given *Credentials, known *secrets) (link, error) {
	l := &webLink{workspace: view.Workspace, owner: view.OwnersGit(dir), service: "git-" + service, base: at.web, secrets: known, login: at.login}
	if given != nil {
		l.login = url.UserPassword(given.Username, given.Password)
	}
	_, complete := l.login.Password()
	l.mayAsk = !complete
	transport, err := ownersTransport(ctx, l.owner, at.public)
	l.client = &http.Client{Transport: transport, CheckRedirect: l.checkRedirect}
	return l, err
}

// ownersTransport applies the owner's http.proxy and http.sslCAInfo.
func ownersTransport(ctx context.Context, owner gitcmd.Git, address string) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	proxy, proxyErr := owner.Lookup(ctx, "config", "--get-urlmatch", "http.proxy", address)
	bundle, bundleErr := owner.Lookup(ctx, "config", "--type=path", "--get-urlmatch", "http.sslCAInfo", address)
	if err := cmp.Or(proxyErr, bundleErr); err != nil {
		return nil, err
	}
	if proxy != "" {
		if !strings.Contains(proxy, "://") {
			proxy = "http://" + proxy
		}
		parsed, err := url.Parse(proxy)
		if err != nil {
			return nil, errors.New("git's setting http.proxy is not a URL")
		}
		transport.Proxy = http.ProxyURL(parsed)
	}
	if bundle = cmp.Or(os.Getenv("GIT_SSL_CAINFO"), bundle); bundle != "" {
		certificates, err := os.ReadFile(repo.Resolve(owner.Dir, bundle))
		if err != nil {
			return nil, fmt.Errorf("git's setting http.sslCAInfo: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates)
	}
	return transport, nil
}

func (l *webLink) checkRedirect(next *http.Request, earlier []*http.Request) error {
	l.redirected = true
	next.Header.Del("Authorization")
	next.URL.User = nil
	previous := earlier[len(earlier)-1]
	if previous.Method != http.MethodGet || len(earlier) == 10 || previous.URL.Scheme == "https" && next.URL.Scheme != "https" {
		return http.ErrUseLastResponse
	}
	return nil
}

func (l *webLink) advertisement(ctx context.Context) (io.Reader, error) {
	const suffix = "/info/refs"
	target := l.base.JoinPath(suffix)
	target.RawQuery = "service=" + l.service
	response, err := l.send(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-"+l.service+"-advertisement") {
		return nil, inview.Errorf(errors.ErrUnsupported, "%s does not speak git's smart HTTP protocol", l.base)
	}
	if final := response.Request.URL; l.redirected {
		l.base = &url.URL{Scheme: final.Scheme, Host: final.Host, Path: strings.TrimSuffix(final.Path, suffix)}
	}
	return bufio.NewReader(response.Body), nil
}

// exchange puts the request in a file first: servers want its length, and may ask for it again
// with a login.
func (l *webLink) exchange(ctx context.Context, request func(io.Writer) error) (io.Reader, error) {
	dir, remove, err := l.workspace.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	spool, err := os.Create(filepath.Join(dir, "request"))
	if err != nil {
		return nil, err
	}
	// It stays open until close, since a server may answer before it has read all of it.
	l.open = append(l.open, spool)
	if err := request(spool); err != nil {
		return nil, err
	}
	size, err := spool.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil, err
	}
	response, err := l.send(ctx, http.MethodPost, l.base.JoinPath(l.service), io.NewSectionReader(spool, 0, size))
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (l *webLink) send(ctx context.Context, method string, target *url.URL, body *io.SectionReader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return nil, err
	}
	// Hosts tell git from a browser by this.
	request.Header.Set("User-Agent", "git/2.0 (stagefs)")
	if body != nil {
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(body, 0, body.Size())), body.Size()
		request.Header.Set("Content-Type", "application/x-"+l.service+"-request")
	}
	if l.login != nil && !l.redirected {
		request.Header.Set("Authorization", l.secrets.header(l.login))
	}
	response, err := l.client.Do(request)
	if err != nil {
		return nil, err
	}
	l.open = append(l.open, response.Body)
	if response.StatusCode == http.StatusUnauthorized && l.mayAsk && !l.redirected {
		l.mayAsk = false
		if l.login = askHelpers(ctx, l.owner, *l.base, l.login.Username()); l.login != nil {
			return l.send(ctx, method, target, body)
		}
	}
	return response, l.explain(response)
}

// explain leaves out the body of a refusal, which may repeat the request's headers.
func (l *webLink) explain(response *http.Response) error {
	final := response.Request.URL
	where := url.URL{Scheme: final.Scheme, Host: final.Host, Path: strings.TrimSuffix(strings.TrimSuffix(final.Path, "/info/refs"), "/"+l.service)}
	message := fmt.Sprintf("%s answered %d %s", &where, response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized, http.StatusForbidden:
		remedy := "Pass credentials that may do this, or set up a git credential helper."
		if l.redirected {
			remedy = "The remote redirected there, and credentials never follow a redirect. If you trust that address, make it the remote's URL."
		}
		return &overlaystore.Error{Kind: overlaystore.ErrRefused, Message: message, Remedy: remedy}
	case http.StatusNotFound:
		return inview.Errorf(overlaystore.ErrNotFound, "%s", message)
	}
	return errors.New(message)
}

func (l *webLink) close() string {
	for _, each := range l.open {
		each.Close()
	}
	l.client.CloseIdleConnections()
	return ""
}
