package files

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"stagefs/control"
)

// draft is a write whose parameters have been checked.
type draft struct {
	name, hash               string
	content                  []byte
	createParents, overwrite bool
}

func newDraft(params control.WriteParams) (d draft, err error) {
	d.name, err = Clean(params.Path)
	switch err = cmp.Or(err, checkEncoding(params.Encoding)); {
	case err != nil:
		return d, err
	case strings.HasSuffix(string(params.Path), "/"):
		return d, invalidf("cannot %s: the path ends in a slash", describe("write", string(params.Path)))
	case params.Content == nil:
		return d, invalidf(`content is missing; give "" for an empty file`)
	case params.Encoding != control.Base64:
		d.content = []byte(*params.Content)
	default:
		if d.content, err = base64.StdEncoding.DecodeString(*params.Content); err != nil {
			return d, invalidf("content is not base64: %v", err)
		}
	}
	if len(d.content) > MaxContentBytes {
		return d, tooLargef("content is longer than the limit of %d bytes; write a larger file through a mount", MaxContentBytes)
	}
	d.hash = hashOf(d.content)
	d.createParents, d.overwrite = params.CreateParents == nil || *params.CreateParents, params.Overwrite == nil || *params.Overwrite
	return d, nil
}

// Write is fs.write.
func (s *Service) Write(ctx context.Context, session Session, params control.WriteParams) (control.WriteResult, error) {
	d, err := newDraft(params)
	if err != nil {
		return control.WriteResult{}, err
	}
	result := control.WriteResult{Hash: d.hash, BytesWritten: len(d.content)}
	result.Revision, err = s.change(ctx, session, describe("write", d.name), func(c *call) error {
		p, err := c.toWrite(d)
		if err != nil {
			return err
		}
		result.Created = !p.last().exists()
		return c.write(p, d, false)
	})
	return result, err
}

// Patch is fs.patch.
func (s *Service) Patch(ctx context.Context, session Session, params control.PatchParams) (control.PatchResult, error) {
	var result control.PatchResult
	d, err := newDraft(params.WriteParams)
	if err != nil {
		return result, err
	}
	if params.ExpectedHash != "" && !hashPattern.MatchString(params.ExpectedHash) {
		return result, invalidf("expected_hash is sha256: and 64 hexadecimal digits, not %.80q", params.ExpectedHash)
	}
	revision, err := s.change(ctx, session, describe("patch", d.name), func(c *call) error {
		p, err := c.toWrite(d)
		if err != nil {
			return err
		}
		file, current := &p[len(p)-1], digest{hash: hashOf(nil)}
		if file.exists() {
			if *file, err = c.open(*file); err != nil {
				return err
			}
			if current, _, err = c.scan(*file, span{}); err != nil {
				return err
			}
		}
		result = control.PatchResult{CurrentHash: current.hash, AfterHash: current.hash}
		switch {
		case params.ExpectedHash != "" && !strings.EqualFold(params.ExpectedHash, current.hash):
			result.Result = control.StaleBase
		case file.exists() && d.overwrite && current.hash == d.hash:
			result.Result = control.NoOp
		default:
			result.Result, result.AfterHash, result.Created, result.BytesWritten = control.Applied, d.hash, !file.exists(), len(d.content)
			return c.write(p, d, true)
		}
		return nil
	})
	result.Revision = revision
	return result, err
}

// toWrite finds a draft's file. In immediate mode it also locks it until the call ends.
func (c *call) toWrite(d draft) (place, error) {
	p, err := c.resolve(d.name, true)
	if err != nil || !c.session.Immediate() {
		return p, err
	}
	locked := p.last().path
	if err := c.lock(locked); err != nil {
		return nil, err
	}
	c.session.Settle()
	if p, err = c.resolve(d.name, true); err == nil && p.last().path != locked {
		err = unix.ESTALE
	}
	return p, err
}

// lock excludes other sessions and other daemons from a real file. Paths share 256 lock files,
// since one that is in use cannot safely be removed.
func (c *call) lock(path string) error {
	if err := os.MkdirAll(c.config.LockDir, 0o700); err != nil {
		return fmt.Errorf("lock it: %v", err)
	}
	sum := sha256.Sum256([]byte(filepath.Join(c.config.Root, path)))
	lock := flock.New(filepath.Join(c.config.LockDir, fmt.Sprintf("%02x.lock", sum[0])))
	if _, err := lock.TryLockContext(c.ctx, 2*time.Millisecond); err != nil {
		return cmp.Or(c.ctx.Err(), fmt.Errorf("lock it: %v", err))
	}
	c.finally = append(c.finally, func() { _ = lock.Close() })
	return nil
}

func (c *call) write(p place, d draft, ifUnchanged bool) error {
	switch file := p.last(); {
	case !file.exists():
	case checkRegular(file) != nil:
		return checkRegular(file)
	case !d.overwrite:
		return errOverwrite
	case !c.user.may(file, unix.W_OK):
		return unix.EACCES
	}
	if !p.parent().exists() && !d.createParents {
		return missingParent("create_parents")
	}
	w, err := c.prepare(p)
	if err != nil {
		return err
	}
	return w.put(p.parent(), p.last(), d.content, ifUnchanged)
}
