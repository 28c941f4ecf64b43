package installenv

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
)

const (
	// publicVariables are those that a box with cells may have, less the credentials in them.
	publicVariables = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_CERT PIP_NO_INDEX PIP_TRUSTED_HOST " +
		"PIP_TIMEOUT PIP_DEFAULT_TIMEOUT PIP_RETRIES PIP_ONLY_BINARY " +
		"UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_NATIVE_TLS UV_INSECURE_HOST " +
		"NPM_CONFIG_REGISTRY NPM_CONFIG_CAFILE NPM_CONFIG_STRICT_SSL"
	// privateVariables can hold credentials, and an install may fail without them.
	privateVariables = "PIP_CLIENT_CERT PIP_PROXY PIP_CONSTRAINT HTTP_PROXY HTTPS_PROXY ALL_PROXY UV_CONFIG_FILE " +
		"NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY"
)

var npmCredential = regexp.MustCompile(`(?m)^[^#;]*(_auth|_password|keyfile|:registry|proxy)`)

// ReadPublic returns the settings that hold no secret: the indexes, with no user, password, query or token,
// and the certificates of authorities. It leaves out a file that a cell could replace through one of the
// writable folders. partial says that an install may need what was left out.
func ReadPublic(dir string, writable []string) (s Settings, partial bool) {
	values, public := withNpmRegistry(userValues(writable), writable), map[string]string{}
	partial = npmCredential.MatchString(readUnlessIn(writable, values["NPM_CONFIG_USERCONFIG"]))
	values["PIP_CERT"] = cmp.Or(values["PIP_CERT"], values["REQUESTS_CA_BUNDLE"], values["CURL_CA_BUNDLE"], values["SSL_CERT_FILE"])
	values["NPM_CONFIG_CAFILE"] = cmp.Or(values["NPM_CONFIG_CAFILE"], values["NODE_EXTRA_CA_CERTS"])
	for name, value := range values {
		partial = partial || listed(privateVariables, name)
		if !listed(publicVariables, name) {
			continue
		}
		var kept []string
		for _, item := range items(value) {
			part := publicPart(item, writable)
			partial = partial || part != item
			if part != "" {
				kept = append(kept, part)
			}
		}
		if len(kept) > 0 {
			public[name] = strings.Join(kept, " ")
		}
	}
	return place(public, dir), partial
}

// withNpmRegistry adds to values the registry that .npmrc names.
func withNpmRegistry(values map[string]string, writable []string) map[string]string {
	keys := parseINI(readUnlessIn(writable, values["NPM_CONFIG_USERCONFIG"]), "")
	values["NPM_CONFIG_REGISTRY"] = cmp.Or(values["NPM_CONFIG_REGISTRY"], keys["registry"])
	return values
}

// publicPart returns what a cell may know of a path, a URL or a word. That may be nothing.
func publicPart(item string, writable []string) string {
	if path := localPath(item); path != "" {
		if hostpath.PassesThrough(path, writable...) || strings.Contains(readUnlessIn(writable, path), "PRIVATE KEY") {
			return ""
		}
		return item
	}
	if !strings.ContainsAny(item, "@?") {
		return Redact(item, tokensIn(item))
	}
	address, err := url.Parse(item)
	if err != nil || address.Host == "" || strings.Contains(address.Path+address.Fragment, "@") {
		return ""
	}
	address.User, address.RawQuery = nil, ""
	return Redact(address.String(), tokensIn(address.String()))
}

// IndexHost returns the HOST:PORT of pip's index, or of npm's.
func (s Settings) IndexHost(ofNpm bool) string {
	name, index := "PIP_INDEX_URL=", "https://pypi.org"
	if ofNpm {
		name, index = "NPM_CONFIG_REGISTRY=", "https://registry.npmjs.org"
	}
	for _, entry := range s.Env {
		if value, ok := strings.CutPrefix(entry, name); ok {
			index = value
		}
	}
	address, err := url.Parse(index)
	if err != nil {
		return index
	}
	port := "443"
	if address.Scheme == "http" {
		port = "80"
	}
	return net.JoinHostPort(strings.ToLower(address.Hostname()), cmp.Or(address.Port(), port))
}
