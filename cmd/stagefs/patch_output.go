package main

import (
	"bufio"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// patchSink takes the parts of a patch as the daemon sends them.
type patchSink struct {
	out io.Writer
	// stop cancels the call, once out has failed.
	stop  func()
	err   error
	bytes int
	// binary says that the patch is not UTF-8.
	binary bool
}

func (s *patchSink) take(part control.PatchPart) {
	if s.err != nil {
		return
	}
	data, err := control.Diff{Patch: part.Data, Encoding: part.Encoding}.Bytes()
	if err == nil {
		_, err = s.out.Write(data)
	}
	if s.err = err; err != nil {
		s.stop()
	}
	s.bytes, s.binary = s.bytes+len(data), s.binary || part.Encoding == control.Base64
}

// newSpool returns a file with no name, for a patch that cannot be printed as it comes: JSON must
// know its encoding first, and a pager should not keep the daemon waiting.
func newSpool() (*os.File, error) {
	file, err := os.CreateTemp("", "stagefs-patch-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func (a *app) printSpooled(t *target, look *listing, spool *os.File, sink *patchSink, diff control.Diff) error {
	patch := io.NewSectionReader(spool, 0, int64(sink.bytes))
	switch {
	case a.json:
		return a.printPatchJSON(patch, sink.binary, diff)
	case sink.bytes == 0:
		return nil
	}
	return a.paged(t, func(out io.Writer) error { return display.WritePatch(out, patch, look.colour.appliesTo(a.stdout)) })
}

// printPatchJSON prints what printJSON would if diff held the patch.
func (a *app) printPatchJSON(patch io.Reader, binary bool, diff control.Diff) error {
	writeText := writeJSONText
	if diff.Patch, diff.Encoding = "", control.UTF8; binary {
		writeText, diff.Encoding = writeBase64, control.Base64
	}
	encoded, err := json.MarshalIndent(diff, "", "  ")
	if err != nil {
		return err
	}
	const opening = `"patch": "`
	before, after, _ := strings.Cut(harmlessJSON(encoded), opening)
	out := bufio.NewWriter(a.stdout) // which keeps a failure for Flush
	_, _ = out.WriteString(before + opening)
	if err := writeText(out, patch); err != nil {
		return err
	}
	_, _ = out.WriteString(after + "\n")
	return out.Flush()
}

func writeBase64(out io.Writer, data io.Reader) error {
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	_, err := io.Copy(encoder, data)
	return errors.Join(err, encoder.Close())
}

// writeJSONText writes the inside of a JSON string.
func writeJSONText(out io.Writer, text io.Reader) error {
	pieces := bufio.NewScanner(text)
	pieces.Buffer(make([]byte, bufio.MaxScanTokenSize), 0)
	pieces.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		// The last character may be incomplete, so it waits for the next piece.
		end := len(data)
		for !atEnd && end > 0 {
			if end--; utf8.RuneStart(data[end]) {
				break
			}
		}
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for pieces.Scan() {
		quoted, _ := json.Marshal(pieces.Text()) // a string always encodes
		if _, err := io.WriteString(out, harmlessJSON(quoted[1:len(quoted)-1])); err != nil {
			return err
		}
	}
	return pieces.Err()
}
