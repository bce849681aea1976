package files

import (
	"cmp"
	"context"
	"encoding/base64"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"stagefs/control"
)

// Read is fs.read.
func (s *Service) Read(ctx context.Context, session Session, params control.ReadParams) (control.ReadResult, error) {
	var result control.ReadResult
	name, err := Clean(params.Path)
	switch err = cmp.Or(err, checkEncoding(params.Encoding)); {
	case err != nil:
		return result, err
	case params.Offset < 0 || params.MaxBytes < 0:
		return result, invalidf("offset and max_bytes cannot be negative")
	case params.MaxBytes > MaxContentBytes:
		return result, tooLargef("max_bytes is more than the limit of %d; read in parts, with offset", MaxContentBytes)
	}
	wanted := span{min(params.Offset, MaxFileBytes), cmp.Or(params.MaxBytes, defaultReadBytes)}
	err = s.look(ctx, session, describe("read", name), func(c *call) error {
		revision := session.Revision()
		p, err := c.find(name, true)
		if err != nil {
			return err
		}
		file, err := c.open(p.last())
		if err != nil {
			return err
		}
		whole, part, err := c.readPart(file, wanted)
		result = control.ReadResult{
			Size: whole.size, Hash: whole.hash, Binary: whole.binary, Truncated: wanted.offset+int64(len(part)) < whole.size, Revision: revision,
		}
		// A part that starts inside a character, or is shorter than one, is no text either.
		text := wholeRunes(part)
		if whole.binary || params.Encoding == control.Base64 || !utf8.Valid(text) || len(text) == 0 && len(part) > 0 {
			result.Content, result.Encoding = base64.StdEncoding.EncodeToString(part), control.Base64
		} else {
			result.Content, result.Encoding = string(text), control.UTF8
		}
		return err
	})
	return result, err
}

func checkEncoding(encoding control.Encoding) error {
	if encoding != "" && encoding != control.UTF8 && encoding != control.Base64 {
		return invalidf("encoding is utf8 or base64, not %.40q", encoding)
	}
	return nil
}

func checkRegular(file step) error {
	switch {
	case file.isDir():
		return unix.EISDIR
	case !file.is(unix.S_IFREG):
		return errNotRegular
	}
	return nil
}

// open checks that a file can be read, and returns it with the attributes of its content.
func (c *call) open(file step) (step, error) {
	if err := checkRegular(file); err != nil {
		return file, err
	}
	if !c.user.may(file, unix.R_OK) {
		return file, unix.EACCES
	}
	// A read brings to light the real edits that no watch reports, as through another hard link.
	_, err := c.view.Read(file.ID, nil, 0)
	if err == nil {
		file.Attr, err = c.view.GetAttr(file.ID)
	}
	if err == nil && file.Size > MaxFileBytes {
		err = errHuge
	}
	return file, err
}

// readPart spares a client that pages through a large file the hashing of all of it for each page.
func (c *call) readPart(file step, wanted span) (digest, []byte, error) {
	before := c.versionOf(file.Attr)
	whole, known := c.digests.get(before)
	var part []byte
	var err error
	if known {
		part = make([]byte, max(0, min(wanted.length, whole.size-wanted.offset)))
		_, err = c.view.Read(file.ID, part, wanted.offset)
	} else {
		whole, part, err = c.scan(file, wanted)
	}
	after, _ := c.view.GetAttr(file.ID)
	switch unchanged := c.versionOf(after) == before; {
	case err != nil:
	case known && !unchanged:
		err = unix.ESTALE
	case !known && unchanged:
		c.digests.put(before, whole)
	}
	return whole, part, err
}

// wholeRunes drops a character that the end of text cuts in two.
func wholeRunes(text []byte) []byte {
	for start := len(text) - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if !utf8.RuneStart(text[start]) {
			continue
		}
		if !utf8.FullRune(text[start:]) {
			return text[:start]
		}
		break
	}
	return text
}
