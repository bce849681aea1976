package agent

import (
	"slices"
	"strings"

	"stagefs/control/internal/agent/adapter"
)

// passedNames say who and where the user is, how to reach the network, and where tools are installed.
const passedNames = `PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE DO_NOT_TRACK
	XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO
	GOROOT GOPATH GOCACHE GOMODCACHE CARGO_HOME RUSTUP_HOME JAVA_HOME VIRTUAL_ENV`

// filterEnv returns what a CLI may see of the caller's environment. An added entry is NAME or NAME=VALUE.
func filterEnv(env []string, cli adapter.Adapter, added []string) ([]string, error) {
	names, prefixes := strings.Fields(passedNames), append([]string{"LC_"}, cli.EnvPrefixes...)
	values := map[string]string{}
	for _, entry := range added {
		name, value, hasValue := strings.Cut(entry, "=")
		if name == "" || hasNUL(entry) {
			return nil, invalidf("a variable to pass must be NAME or NAME=VALUE, with no NUL byte")
		}
		if names = append(names, name); hasValue {
			values[name] = value
		}
	}
	passed := []string{} // nil would mean all of the daemon's
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := values[name]
		if !replaced && (slices.Contains(names, name) || slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })) {
			passed = append(passed, entry)
		}
	}
	for name, value := range values {
		passed = append(passed, name+"="+value)
	}
	return passed, nil
}

func lookUp(env []string, name string) string {
	for _, entry := range env {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}
