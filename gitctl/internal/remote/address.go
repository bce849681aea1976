package remote

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// address is where a remote is: on the web, behind ssh, or else in the workspace.
type address struct {
	web   *url.URL
	ssh   *sshAddress
	local string
	// login is what the URL held of a user's name and password. Either may be a token.
	login *url.Userinfo
	// public is the URL without its secrets.
	public string
}

type sshAddress struct{ destination, port, path string }

var errBadURL = inview.Errorf(overlaystore.ErrInvalid, "the remote's URL is malformed; it is not shown, since it may hold a password")

// parseAddress reads a URL as git does. A relative path starts at base, a directory of the workspace.
func parseAddress(workspace repo.Workspace, base, text string) (address, error) {
	const maxBytes = 8 << 10
	if text == "" || len(text) > maxBytes || strings.ContainsRune(text, 0) {
		return address{}, errBadURL
	}
	head, rest, hasColon := strings.Cut(text, ":")
	switch {
	case !hasColon || strings.Contains(head, "/"):
		return localAddress(workspace, base, text)
	case strings.HasPrefix(rest, ":"):
		return address{}, inview.Errorf(errors.ErrUnsupported, "remote helpers are not supported; run git in the view instead")
	case !strings.HasPrefix(rest, "//"):
		return shellAddress(sshAddress{destination: head, path: rest}, text)
	}
	parsed, err := url.Parse(text)
	// A password with a bare slash in it can pass for a port and a path.
	if err != nil || parsed.RawQuery != "" || parsed.Fragment != "" || parsed.Port() != "" && strings.Contains(parsed.Path, "@") {
		return address{}, errBadURL
	}
	login := parsed.User
	switch parsed.User = nil; parsed.Scheme {
	case "file":
		return localAddress(workspace, base, "/"+strings.TrimPrefix(parsed.Path, "/"))
	case "http", "https":
		if parsed.Hostname() == "" {
			return address{}, errBadURL
		}
		return address{web: parsed, login: login, public: parsed.String()}, nil
	case "ssh":
		at := sshAddress{destination: parsed.Hostname(), port: parsed.Port(), path: parsed.Path}
		if strings.HasPrefix(at.path, "/~") {
			at.path = at.path[1:]
		}
		if login != nil {
			at.destination, parsed.User = login.Username()+"@"+at.destination, url.User(login.Username())
		}
		return shellAddress(at, parsed.String())
	}
	return address{}, inview.Errorf(errors.ErrUnsupported, "only https, http, ssh and paths in the workspace are supported; run git in the view instead")
}

func localAddress(workspace repo.Workspace, base, path string) (address, error) {
	abs := repo.Resolve(workspace.Abs(base), path)
	dir, inside := workspace.Rel(abs)
	if !inside {
		return address{}, inview.Errorf(overlaystore.ErrInvalid, "the remote is a path outside the workspace; nothing was changed")
	}
	return address{local: dir, public: abs}, nil
}

func shellAddress(at sshAddress, public string) (address, error) {
	// ssh puts the user and the host into the shell commands of its configuration.
	plain, _ := regexp.MatchString(`^(\w[\w.+-]*@)?[\w:][\w.:-]*$`, at.destination)
	if !plain || at.path == "" || at.path[0] == '-' || strings.ContainsFunc(at.path, unicode.IsControl) {
		return address{}, errBadURL
	}
	return address{ssh: &at, public: public}, nil
}

// origin returns the scheme, host and port of a URL, spelled one way.
func origin(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}
