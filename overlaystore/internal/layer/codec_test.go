package layer

import (
	"bytes"
	"reflect"
	"testing"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/realtree"
)

func sample() *Layer {
	meta := Meta{Mode: 0o100644, UID: 1, GID: 2, Rdev: 3, Target: "t\xff", Xattrs: PackXattrs(map[string]string{"user.a": "\x00"})}
	identity := realtree.Identity{Ino: 4, Size: 5, Mtime: -6, Ctime: 7}
	linked := &Record{meta, 8, 9, 10, 11, -12, 13, "o", identity, 14, 15, bodies.Empty, bodies.Hash{1}, true, true, true}
	return &Layer{
		Nodes: map[string]*Record{"a\n": linked, "b\xe9": linked},
		Bases: map[string]*Base{"o": {meta, identity, bodies.Empty, true, 16, true, true, true, true}},
	}
}

func TestEveryFieldAndLinkSurvivesEncoding(t *testing.T) {
	decoded, err := Decode(sample().Encode())
	if err != nil || !reflect.DeepEqual(decoded, sample()) {
		t.Fatalf("got %+v, %v", decoded, err)
	}
	if decoded.Nodes["a\n"] != decoded.Nodes["b\xe9"] {
		t.Error("the names of a hard link have separate records")
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample().Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := Decode(data)
		if err != nil {
			return
		}
		again, err := Decode(decoded.Encode())
		if err != nil || !bytes.Equal(again.Encode(), decoded.Encode()) {
			t.Fatalf("it does not decode to itself: %v", err)
		}
	})
}
