package control_test

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"

	"stagefs/control"
)

func TestPathQuoting(t *testing.T) {
	for _, c := range []struct{ raw, wire, display string }{
		{"src/a b.go", "src/a b.go", "src/a b.go"},
		{"café", "café", "café"},
		{`say "hi"\`, `say "hi"\`, `say "hi"\`},
		{`"hi"`, `"\"hi\""`, `"\"hi\""`},
		{"caf\xe9\t\\", `"caf\351\t\\"`, `"caf\351\t\\"`},
		{"a\nb\x1b[2J", "a\nb\x1b[2J", `"a\nb\033[2J"`},
		{"\u009b\u202e", "\u009b\u202e", `"\302\233\342\200\256"`},
	} {
		path := control.Path(c.raw)
		if wire, _ := path.MarshalText(); string(wire) != c.wire {
			t.Errorf("%q travels as %s, want %s", c.raw, wire, c.wire)
		}
		if display := path.Display(); display != c.display {
			t.Errorf("%q is shown as %s, want %s", c.raw, display, c.display)
		}
	}
}

func TestAnyPathSurvivesJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sent := control.Path(rapid.SampledFrom([]string{"", `"`}).Draw(t, "start")) + control.Path(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		encoded, err := json.Marshal(sent)
		var received control.Path
		if err == nil {
			err = json.Unmarshal(encoded, &received)
		}
		if err != nil || received != sent {
			t.Fatalf("%q came back as %q, %v", sent, received, err)
		}
	})
}

func TestBadQuotingIsRefused(t *testing.T) {
	for _, wire := range []string{`"`, `"open`, `"a"b"`, `"\q"`, `"\777"`} {
		var path control.Path
		if err := path.UnmarshalText([]byte(wire)); err == nil {
			t.Errorf("%s was read as %q", wire, path)
		}
	}
}
