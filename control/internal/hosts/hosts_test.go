package hosts_test

import (
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"stagefs/control/internal/hosts"
)

func TestParseGivesCanonicalRules(t *testing.T) {
	for entries, want := range map[string]string{
		"Example.COM. example.com example.com:443": "example.com example.com:443",
		"*.Example.com:8443 * *:443":               "*.example.com:8443 * *:443",
		"bücher.example my_host":                   "xn--bcher-kva.example my_host",
		"::1 [::1] [0::1]:80 ::ffff:10.0.0.1":      "::1 [::1]:80 10.0.0.1",
		"@pypi pypi.org":                           "pypi.org files.pythonhosted.org",
	} {
		rules, err := hosts.Parse(strings.Fields(entries))
		if got := strings.Join(rules.Strings(), " "); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", entries, got, err, want)
		}
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	const noName, noPort = "is not a name", "needs a port"
	for entry, want := range map[string]string{
		"@node": "there are @crates, @github, @go, @npm, @pypi", "https://example.com": "has a slash", "10.0.0.0/8": "has a slash", "a.test,b.test": "has a comma",
		"a.test:": noPort, "a.test:0": noPort, "a.test:65536": noPort, "a.test:https": noPort,
		"": noName, ":80": noName, "*.": noName, "a.*.test": noName, "*example.com": noName, ".example.com": noName, "a..test": noName,
		"a b": noName, "a.test\r": noName, "me@a.test": noName, "\x1b[2J": noName, "fe80::1%lo": noName,
		"127.1": noName, "0x7f000001": noName, "2130706433": noName, "*.0.0.1": noName, strings.Repeat("a.", 1<<20): noName,
	} {
		_, err := hosts.Parse([]string{entry})
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 500 || strings.ContainsAny(err.Error(), "\r\x1b") {
			t.Errorf("%.40q: got %.600v, want %q", entry, err, want)
		}
	}
}

func TestAListIsBounded(t *testing.T) {
	var entries []string
	for i := range hosts.MaxRules {
		entries = append(entries, fmt.Sprintf("host%d.test", i))
	}
	full, err := hosts.Parse(entries)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := full.With([]string{"more.test"}); err == nil || !strings.Contains(err.Error(), "limit of 1000") {
		t.Errorf("got %v", err)
	}
}

func TestCovers(t *testing.T) {
	for _, each := range []struct{ rule, covered, uncovered string }{
		{"example.com", "example.com:443 EXAMPLE.com.:22", "www.example.com:443 badexample.com:443 example.com.test:443"},
		{"example.com:443", "example.com:443", "example.com:80"},
		{"*.example.com", "a.example.com:1 a.b.example.com:443", "example.com:443 badexample.com:443"},
		{"*", "example.com:1 192.0.2.1:80", "127.0.0.1:80 10.0.0.1:80 [::1]:80 [::ffff:127.0.0.1]:80"},
		{"127.0.0.1:5432", "127.0.0.1:5432 [::ffff:127.0.0.1]:5432", "127.0.0.1:5433 127.0.0.2:5432 localhost:5432"},
		{"@npm", "registry.npmjs.org:443", "www.npmjs.org:443"},
		{"@go", "proxy.golang.org:443 sum.golang.org:443", "github.com:443"},
		{"@crates", "index.crates.io:443 static.crates.io:443", "pypi.org:443"},
		{"@github", "github.com:443 api.github.com:443 raw.githubusercontent.com:443", "someone.github.io:443"},
	} {
		rules, err := hosts.Parse([]string{each.rule})
		if err != nil {
			t.Fatal(err)
		}
		for want, destinations := range map[bool]string{true: each.covered, false: each.uncovered} {
			for destination := range strings.FieldsSeq(destinations) {
				host, port, _ := net.SplitHostPort(destination)
				if to, err := hosts.Destination(host, port); err != nil || rules.Covers(to) != want {
					t.Errorf("%s covers %s: want %v; error %v", each.rule, destination, want, err)
				}
			}
		}
	}
}

func TestIsPrivate(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.7.7 100.64.0.1 224.0.0.1 255.255.255.255
			:: ::1 fe80::1%lo fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::1`,
		false: "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if hosts.IsPrivate(netip.MustParseAddr(address)) != want {
				t.Errorf("%s: want %v", address, want)
			}
		}
	}
}
