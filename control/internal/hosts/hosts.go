// Package hosts reads and matches the destinations that --net lists. It does no networking.
package hosts

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// MaxRules bounds a list, since each request goes through it.
const MaxRules = 1000

// sets are the hosts that the usual registries need, downloads included.
var sets = map[string][]string{
	"@npm":    {"registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"},
	"@go":     {"proxy.golang.org", "sum.golang.org", "storage.googleapis.com"},
	"@pypi":   {"pypi.org", "files.pythonhosted.org"},
	"@crates": {"crates.io", "index.crates.io", "static.crates.io"},
	"@github": {"github.com", "*.github.com", "*.githubusercontent.com"},
}

// Rule is a name, an address, "*.DOMAIN" or "*", in its canonical form. Port is zero for any.
// Without a "*" and with a port, it is also the destination of a request.
type Rule struct {
	Host string
	Port uint16
}

// List is rules, without repeats.
type List []Rule

// Parse reads HOST[:PORT], *.DOMAIN[:PORT], *[:PORT] and @SET.
func Parse(entries []string) (List, error) { return List(nil).With(entries) }

// With returns a list that has these entries too.
func (l List) With(entries []string) (List, error) {
	l = slices.Clone(l)
	for _, entry := range entries {
		members, isSet := sets[entry]
		if !isSet {
			members = []string{entry}
		}
		for _, member := range members {
			rule, err := parseRule(member)
			if err != nil {
				return nil, fmt.Errorf("the host %.300q %w", entry, err)
			}
			if !slices.Contains(l, rule) {
				l = append(l, rule)
			}
		}
		if len(l) > MaxRules {
			return nil, fmt.Errorf("there are more hosts than the limit of %d", MaxRules)
		}
	}
	return l, nil
}

func parseRule(text string) (rule Rule, err error) {
	switch {
	case strings.HasPrefix(text, "@"):
		return rule, fmt.Errorf("is no set; there are %s", strings.Join(slices.Sorted(maps.Keys(sets)), ", "))
	case strings.Contains(text, "/"):
		return rule, errors.New("has a slash; write HOST or HOST:PORT, with no scheme, path or prefix length")
	case strings.Contains(text, ","):
		return rule, errors.New("has a comma; give each host by itself")
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	} else if rule.Port, err = parsePort(port); err != nil {
		return rule, err
	}
	switch domain, wild := strings.CutPrefix(host, "*."); {
	case host == "*":
		rule.Host, err = host, nil
	case wild:
		domain, err = canonicalName(domain)
		rule.Host = "*." + domain
	default:
		rule.Host, err = canonicalHost(host)
	}
	return rule, err
}

// Destination reads where a request wants to go.
func Destination(host, port string) (to Rule, err error) {
	if to.Host, err = canonicalHost(host); err == nil {
		to.Port, err = parsePort(port)
	}
	return to, err
}

func parsePort(text string) (uint16, error) {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil || number == 0 {
		return 0, errors.New("needs a port from 1 to 65535")
	}
	return uint16(number), nil
}

func canonicalHost(host string) (string, error) {
	if address, err := netip.ParseAddr(host); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	return canonicalName(host)
}

var (
	// Underscores are not legal in host names, and are common all the same.
	toASCII   = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	wholeName = regexp.MustCompile(`^[a-z0-9_][a-z0-9_-]*(\.[a-z0-9_-]+)*$`)
	// Other programs would take 127.1 or 0x7f000001 for an address.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
)

func canonicalName(name string) (string, error) {
	const longest = 253
	if len(name) <= 4*longest {
		name, err := toASCII.ToASCII(strings.TrimSuffix(name, "."))
		if err == nil && len(name) <= longest && wholeName.MatchString(name) && !endsInNumber.MatchString(name) {
			return name, nil
		}
	}
	return "", errors.New("is not a name, an address, *.DOMAIN or @SET")
}

func (r Rule) String() string {
	if r.Port == 0 {
		return r.Host
	}
	return net.JoinHostPort(r.Host, strconv.Itoa(int(r.Port)))
}

// Address returns the rule's address, unless it has a name.
func (r Rule) Address() (netip.Addr, bool) {
	address, err := netip.ParseAddr(r.Host)
	return address, err == nil
}

// Covers reports whether the list allows all that a rule or a destination does. No wildcard covers
// a private address.
func (l List) Covers(other Rule) bool {
	address, isAddress := other.Address()
	return slices.ContainsFunc(l, func(r Rule) bool {
		suffix, wild := strings.CutPrefix(r.Host, "*")
		byWildcard := wild && strings.HasSuffix(other.Host, suffix) && (!isAddress || !IsPrivate(address))
		return (r.Host == other.Host || byWildcard) && (r.Port == 0 || r.Port == other.Port)
	})
}

// Strings returns the rules as Parse reads them.
func (l List) Strings() (entries []string) {
	for _, rule := range l {
		entries = append(entries, rule.String())
	}
	return entries
}

var (
	otherPrivate = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"),      // reaches this machine
		netip.MustParsePrefix("100.64.0.0/10"),  // carriers, VPNs and some clouds' metadata
		netip.MustParsePrefix("fec0::/10"),      // site-local
		netip.MustParsePrefix("64:ff9b:1::/48"), // a site's own translation to IPv4
	}
	translatedIPv4 = netip.MustParsePrefix("64:ff9b::/96")
)

// IsPrivate reports whether an address leads to this machine or its local networks.
func IsPrivate(address netip.Addr) bool {
	if address = address.Unmap().WithZone(""); translatedIPv4.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return !address.IsGlobalUnicast() || address.IsPrivate() ||
		slices.ContainsFunc(otherPrivate, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}
