package policy

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/profile"
	"stagefs/control/internal/workspace"
)

var proxyVariables = strings.Fields(`HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy`)

// fewVariables say who and where the user is, how to reach the network, and where tools are installed.
var fewVariables = append(strings.Fields(`PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LANGUAGE LC_* DO_NOT_TRACK
	XDG_CONFIG_HOME XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO
	GOROOT GOPATH GOCACHE GOMODCACHE CARGO_HOME RUSTUP_HOME JAVA_HOME VIRTUAL_ENV`), proxyVariables...)

// sshAgent leads to keys, so the variable and its socket are hidden, and opened again, together.
const sshAgent = "SSH_AUTH_SOCK"

var (
	// secretName goes by words, so that TOKENIZERS_PARALLELISM and GIT_AUTHOR_NAME stay.
	secretName = regexp.MustCompile(`(?i)(TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|(API|ACCESS|PRIVATE|SECRET)KEY)\d*($|[^a-z])` +
		`|(^|[^a-z])(KEY|PASS|PAT|AUTH|AUTHORIZATION|JWT|DSN|COOKIE|WEBHOOK)\d*($|[^a-z])|_PWD$|^(BW|OP)_SESSION`)
	// secretValue is a URL with a password, a private key, or the start of a well-known kind of token.
	secretValue = regexp.MustCompile(`://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|(?i:authorization: )` +
		`|(^|[\s=:/"'])(gh[pousr]_|github_pat_|glpat-|xox[abprs]-|sk-ant-|sk-proj-|sk_live_|npm_[A-Za-z0-9]{20}|AKIA)[\w-]{16}`)
)

func (r *resolution) filterEnv() error {
	r.callerEnv = slices.Clone(r.request.Env)
	for _, entry := range slices.Concat(r.defaults.Env, plain(r.request.PassEnv)) {
		name, _, hasValue := strings.Cut(entry, "=")
		if name == "" || strings.ContainsRune(entry, 0) {
			return errors.New("a variable to pass must be NAME or NAME=VALUE, with no NUL byte")
		}
		if r.passed = append(r.passed, name); hasValue {
			r.callerEnv = append(r.callerEnv, entry)
		}
	}
	for _, entry := range r.callerEnv {
		name, value, _ := strings.Cut(entry, "=")
		switch {
		case r.isWanted(name):
		case r.defaults.FewVariables && !profile.MatchesAny(fewVariables, name):
			continue
		case !r.hidesSecrets || !holdsSecret(name, value):
		case strings.HasPrefix(name, "GIT_CONFIG_VALUE_"):
			entry = name + "=" // git fails if one of its numbered settings is missing
		default:
			continue
		}
		r.env, r.policy.Env = append(r.env, entry), append(r.policy.Env, control.Path(entry))
	}
	return nil
}

// isWanted reports whether --env, --allow or the command's own profile asks for a variable.
func (r *resolution) isWanted(name string) bool {
	if name == sshAgent && r.hidesSecrets {
		if socket := r.callerEnv.Path("$" + sshAgent); socket != "" && slices.Contains(r.allowed(), workspace.Resolve(socket)) {
			return true
		}
	}
	return profile.MatchesAny(r.passed, name) ||
		slices.ContainsFunc(r.policy.Profiles, func(own string) bool { return r.profiles[own].HasVariable(name) })
}

// holdsSecret spares the proxy's password, without which the command would have no network.
func holdsSecret(name, value string) bool {
	if slices.Contains(proxyVariables, name) || strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	return secretName.MatchString(name) || secretValue.MatchString(value)
}
