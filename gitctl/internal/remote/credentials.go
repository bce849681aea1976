package remote

import (
	"context"
	"encoding/base64"
	"net/url"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
	"stagefs/overlaystore"
)

// Credentials are a login for one origin, such as "https://example.com".
type Credentials struct{ Origin, Username, Password string }

// check refuses credentials that are not for an address, before anything is sent to it.
func (c *Credentials) check(at address) error {
	if c == nil {
		return nil
	}
	bound, err := url.Parse(c.Origin)
	if err != nil || bound.Scheme != "http" && bound.Scheme != "https" || bound.Hostname() == "" || bound.User != nil ||
		strings.Trim(bound.Path, "/") != "" || c.Username+c.Password == "" {
		return inview.Errorf(overlaystore.ErrInvalid, "credentials need a username or a password, and an origin such as https://example.com")
	}
	if at.web == nil || origin(at.web) != origin(bound) {
		return inview.Errorf(overlaystore.ErrRefused, "the credentials are for %s, and the remote is somewhere else; nothing was sent", origin(bound))
	}
	return nil
}

// askHelpers returns what the owner's credential helpers have for a URL, or nil. It prompts nobody,
// and tells the helpers nothing afterwards, since they would write it down.
func askHelpers(ctx context.Context, owner gitcmd.Git, at url.URL, username string) *url.Userinfo {
	if username != "" {
		at.User = url.User(username)
	}
	// A failure only means no login, and what a helper prints with it may be secret.
	out, err := owner.WithEnv("GIT_ASKPASS=").WithConfig("credential.interactive=false").Output(ctx, "url="+at.String()+"\n\n", "credential", "fill")
	if err != nil {
		return nil
	}
	var password string
	for _, line := range gitcmd.Split(out, "\n") {
		switch key, value, _ := strings.Cut(line, "="); key {
		case "username":
			username = value
		case "password":
			password = value
		}
	}
	return url.UserPassword(username, password)
}

// secrets are the spellings of every login that a connection has used.
type secrets []string

// header returns the Authorization header for a login, and notes the login as secret.
func (s *secrets) header(login *url.Userinfo) string {
	password, _ := login.Password()
	encoded := base64.StdEncoding.EncodeToString([]byte(login.Username() + ":" + password))
	*s = append(*s, encoded, password, url.QueryEscape(password))
	// Some hosts take the token as the name. A short name would blot out parts of ordinary words.
	if name := login.Username(); password == "" || len(name) >= 16 {
		*s = append(*s, name)
	}
	return "Basic " + encoded
}

func (s *secrets) remove(text string) string {
	for _, secret := range *s {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
