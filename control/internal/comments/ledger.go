package comments

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/overlaystore"
)

// The names of the annotations in which a session keeps its comments.
const (
	ledgerName    = "comments"
	outlinePrefix = "comments/"
)

// ledger is a session's comments, oldest first.
type ledger struct {
	LastID  int
	Records []record
}

// record is a comment as it was made, but for its path, which is the last that the file was seen at.
type record struct {
	control.Comment
	// FirstPath is where its code was quoted from, and Outline names that file's outline at the time.
	FirstPath control.Path
	Outline   string
}

func (r record) lines() span { return span{r.Line - 1, r.EndLine} }

func ledgerIn(annotations map[string][]byte) (l ledger, err error) {
	if encoded := annotations[ledgerName]; encoded != nil {
		err = json.Unmarshal(encoded, &l)
	}
	return l, err
}

// revise changes a session's ledger, and drops the outlines that it no longer needs.
func revise(session *overlaystore.Session, change func(l *ledger, annotations map[string][]byte) error) error {
	return session.Annotate(func(annotations map[string][]byte) error {
		l, err := ledgerIn(annotations)
		if err != nil {
			return err
		}
		if err := change(&l, annotations); err != nil {
			return err
		}
		needed := map[string]bool{}
		for _, r := range l.Records {
			needed[r.Outline] = true
		}
		maps.DeleteFunc(annotations, func(name string, _ []byte) bool { return strings.HasPrefix(name, outlinePrefix) && !needed[name] })
		annotations[ledgerName], err = json.Marshal(l)
		return err
	})
}

// add numbers a record and keeps it.
func (l *ledger) add(r *record) error {
	if len(l.Records) >= control.MaxComments {
		oldest := slices.IndexFunc(l.Records, func(r record) bool { return r.Resolved })
		if oldest < 0 {
			return control.NewError(control.TooLarge, fmt.Sprintf("the session has %d open comments, which is the limit", control.MaxComments),
				"Resolve some first; `stagefs comments` lists them.")
		}
		l.Records = slices.Delete(l.Records, oldest, oldest+1)
	}
	l.LastID++
	r.ID = l.LastID
	l.Records = append(l.Records, *r)
	return nil
}
