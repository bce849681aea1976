package syntax

import "testing"

func TestClassify(t *testing.T) {
	for _, c := range []struct{ file, source, want string }{
		{"a.go", `if f("\"//", 10) // x`, `kk.c.ssssss..ll..####`},
		{"a.go", "`a\\`+/*\n*/nil", "ssss.#####lll"},
		{"dir/A.PY", "'''\n#''' #", "ssssssss.#"},
		{"run.sh", "echo $# don't # c", "..............###"},
		{"a.js", "\"open\nlet", "sssss.kkk"},
		{"a.c", `"\`, "ss"},
		{"notes", `if "x" 1`, "........"},
	} {
		got := ""
		for _, class := range For(c.file).Classify(c.source) {
			got += string(".#slkc"[class])
		}
		if got != c.want {
			t.Errorf("%s: %q is\n%s, want\n%s", c.file, c.source, got, c.want)
		}
	}
}
