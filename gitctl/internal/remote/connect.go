// Package remote clones, fetches and pushes for a view.
//
// The work is split so that no process has both a credential and a session's configuration. This
// process holds the credentials and talks to the remote, in go-git's implementation of the pack
// protocol. The git program, in the sandbox, makes and takes the packs and moves the refs, under
// its own locks. Only packs and object names pass between them.
//
// A session chooses a remote's URL and its refspecs, and nothing else: credential helpers, the ssh
// command, proxies and certificates come from the owner's configuration.
//
// Trap: a URL may hold a password, and a server may repeat one. No message quotes a URL that was
// not parsed, and every error leaves through connection.finish, which removes the secrets.
package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"

	"stagefs/gitctl/internal/inview"
	"stagefs/overlaystore"
)

// The two services of a remote.
const (
	uploadPack  = "upload-pack"
	receivePack = "receive-pack"
)

// maxAdvertisementBytes bounds a remote's list of refs: about a million.
const maxAdvertisementBytes = 64 << 20

// link carries one conversation with a service: its advertisement, then at most one request.
type link interface {
	advertisement(ctx context.Context) (io.Reader, error)
	exchange(ctx context.Context, request func(io.Writer) error) (response io.Reader, err error)
	// close returns what the other side had to say about a failure.
	close() (complaint string)
}

// connection is a remote whose refs have been read.
type connection struct {
	link    link
	secrets *secrets
	*packp.AdvRefs
}

// connect opens a service at an address. dir is the repository whose owner's configuration applies.
func connect(ctx context.Context, view inview.View, dir string, at address, service string, given *Credentials) (_ *connection, err error) {
	c := &connection{secrets: &secrets{}, AdvRefs: packp.NewAdvRefs()}
	if err := given.check(at); err != nil {
		return nil, err
	}
	switch {
	case at.web != nil:
		c.link, err = newWebLink(ctx, view, dir, at, service, given, c.secrets)
	case at.ssh != nil:
		c.link, err = startSSH(ctx, view.OwnersGit(dir), *at.ssh, service)
	default:
		c.link, err = startLocal(ctx, view, at.local, service)
	}
	if err != nil {
		return nil, err
	}
	if err := c.readRefs(ctx); err != nil {
		return nil, c.finish(ctx, err)
	}
	return c, nil
}

func (c *connection) readRefs(ctx context.Context) error {
	body, err := c.link.advertisement(ctx)
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: body, N: maxAdvertisementBytes}
	var start startOf
	err = c.Decode(io.TeeReader(limited, &start))
	switch {
	case bytes.Contains(start, []byte("object-format=sha256")):
		return inview.Errorf(errors.ErrUnsupported, "the remote uses SHA-256, and transport works only with SHA-1; run git in the view instead")
	case limited.N == 0:
		return inview.Errorf(errors.ErrUnsupported, "the remote's list of refs is longer than the limit of 64 MiB")
	case err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs):
		return fmt.Errorf("cannot read the remote's refs: %w", err)
	}
	for name := range c.References {
		if !strings.HasPrefix(name, "refs/") || plumbing.ReferenceName(name).Validate() != nil {
			delete(c.References, name)
		}
	}
	return nil
}

// startOf keeps enough of an advertisement to hold its capabilities.
type startOf []byte

func (s *startOf) Write(data []byte) (int, error) {
	if len(*s) < 1024 {
		*s = append(*s, data...)
	}
	return len(data), nil
}

// defaultBranch returns the full name of the branch that the remote's HEAD is on, or "".
func (c *connection) defaultBranch() string {
	for _, symref := range c.Capabilities.Get(capability.SymRef) {
		if target, ok := strings.CutPrefix(symref, "HEAD:"); ok {
			return target
		}
	}
	return ""
}

// agree returns those of the wanted capabilities that the remote has.
func (c *connection) agree(wanted ...capability.Capability) *capability.List {
	agreed := capability.NewList()
	for _, each := range wanted {
		if c.Capabilities.Supports(each) {
			_ = agreed.Set(each) // fails only for one that needs a value
		}
	}
	return agreed
}

// demultiplex takes the remote's remarks out of a response.
func (c *connection) demultiplex(response io.Reader, remarks io.Writer) *bufio.Reader {
	if c.Capabilities.Supports(capability.Sideband64k) {
		demuxer := sideband.NewDemuxer(sideband.Sideband64k, response)
		demuxer.Progress = remarks
		response = demuxer
	}
	return bufio.NewReaderSize(response, pktline.MaxPayloadSize)
}

// finish ends the connection, and makes the error of the work on it safe to show.
func (c *connection) finish(ctx context.Context, err error) error {
	complaint := c.link.close()
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	safe := overlaystore.Error{Message: err.Error()}
	if typed, ok := errors.AsType[*overlaystore.Error](err); ok {
		safe.Kind, safe.Remedy = typed.Kind, typed.Remedy
	} else if errors.Is(err, errors.ErrUnsupported) {
		safe.Kind = errors.ErrUnsupported
	}
	safe.Message = c.secrets.remove(strings.TrimSpace(safe.Message + "\n" + complaint))
	return &safe
}
