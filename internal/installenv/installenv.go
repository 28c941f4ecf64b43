package installenv

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kern-kernel/kern-kernel/internal/hostpath"
)

// Settings are for one box.
type Settings struct {
	// Env holds K=V variables.
	Env []string
	// Files maps a path in the box to the host file or folder to mount there, read-only.
	Files map[string]string
	// Tokens are the parts of the indexes' addresses that may be secret, and that an installer prints.
	Tokens []string
}

// Each list is of names, separated by spaces.
const (
	// pathVariables may name local files.
	pathVariables = "PIP_CERT PIP_CLIENT_CERT PIP_FIND_LINKS PIP_CONSTRAINT PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_FIND_LINKS " +
		"SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS " +
		"NPM_CONFIG_CAFILE NPM_CONFIG_USERCONFIG UV_CONFIG_FILE"
	plainVariables = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY " +
		"PIP_NO_INDEX PIP_TRUSTED_HOST PIP_PROXY PIP_TIMEOUT PIP_DEFAULT_TIMEOUT PIP_RETRIES PIP_ONLY_BINARY " +
		"UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_NATIVE_TLS UV_INSECURE_HOST " +
		"NPM_CONFIG_REGISTRY NPM_CONFIG_PROXY NPM_CONFIG_HTTPS_PROXY NPM_CONFIG_NOPROXY NPM_CONFIG_STRICT_SSL"
)

func listed(list, name string) bool {
	return slices.Contains(strings.Fields(list), strings.ToUpper(name))
}

// Read returns the settings in this process's environment and in pip's, uv's and npm's files, with their
// credentials. The files that they name are placed under dir in the box. It fails if a cell could choose
// the settings, or what a box is shown, through one of the writable folders.
func Read(dir string, writable []string) (Settings, error) {
	home, _ := os.UserHomeDir() // without one, the user's files are simply not found
	values := userValues(writable)
	for _, file := range append(pipFiles(home), values["NPM_CONFIG_USERCONFIG"], values["UV_CONFIG_FILE"]) {
		if _, err := os.Lstat(file); err == nil && hostpath.PassesThrough(file, writable...) {
			return Settings{}, changeable(file)
		}
	}
	s := place(values, dir)
	for _, source := range s.Files {
		resolved, _ := filepath.EvalSymlinks(source) // "" if it has just gone
		if hostpath.PassesThrough(source, writable...) && (resolved == "" || !hostpath.PassesThrough(resolved, writable...)) {
			return Settings{}, changeable(source)
		}
	}
	if values["UV_CONFIG_FILE"] == "" {
		s.Env = append(s.Env, "UV_NO_CONFIG=1") // or uv would obey a file that a cell left in the workspace
	}
	for name, value := range withNpmRegistry(values, writable) {
		if listed(publicVariables, name) {
			s.Tokens = append(s.Tokens, tokensIn(value)...)
		}
	}
	if len(s.Tokens) > 0 {
		s.Env = append(s.Env, "NPM_CONFIG_OMIT_LOCKFILE_REGISTRY_RESOLVED=true") // cells can read the lock files
	}
	return s, nil
}

// CheckFiles fails if a cell could change what is in one of the files, such as a folder of wheels.
// One that is missing counts too, since a cell could make it at any moment. inBox are the other names
// that the writable folders have in a box.
func (s Settings) CheckFiles(writable, inBox []string) error {
	for _, entry := range s.Env {
		name, value, _ := strings.Cut(entry, "=")
		for _, item := range append(strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }), value) {
			file := path.Clean(hostpath.ExpandHome(strings.TrimPrefix(item, "file://")))
			isInBox := slices.ContainsFunc(inBox, func(dir string) bool { return strings.HasPrefix(file+"/", dir+"/") })
			if (listed(pathVariables, name) || strings.HasPrefix(name, "UV_")) && path.IsAbs(file) && (isInBox || hostpath.PassesThrough(file, writable...)) {
				return changeable(file)
			}
		}
	}
	for _, source := range s.Files {
		if hostpath.PassesThrough(source, writable...) {
			return changeable(source)
		}
	}
	return nil
}

func changeable(path string) error {
	return fmt.Errorf("your index settings use %s, which cells can change; move it out of their folders", path)
}

// userValues returns the listed settings that have a value, by the names of their variables. It reads
// no file that a cell could replace through one of the writable folders.
func userValues(writable []string) map[string]string {
	home, _ := os.UserHomeDir() // without one, the user's files are simply not found
	values := map[string]string{}
	for _, file := range pipFiles(home) {
		for key, value := range parseINI(readUnlessIn(writable, file), "global", "install") {
			values["PIP_"+strings.ToUpper(strings.ReplaceAll(key, "-", "_"))] = value
		}
	}
	npmrc := cmp.Or(os.Getenv("NPM_CONFIG_USERCONFIG"), os.Getenv("npm_config_userconfig"), filepath.Join(home, ".npmrc"))
	if _, err := os.Stat(npmrc); err == nil {
		keys := parseINI(readUnlessIn(writable, npmrc), "")
		values["NPM_CONFIG_USERCONFIG"], values["NPM_CONFIG_CAFILE"] = npmrc, keys["cafile"]
	}
	for _, file := range []string{"/etc/uv/uv.toml", filepath.Join(configHome(home), "uv", "uv.toml")} {
		if _, err := os.Stat(file); err == nil {
			values["UV_CONFIG_FILE"] = file
		}
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "npm_config_") {
			name = strings.ToUpper(name)
		}
		values[name] = value
	}
	maps.DeleteFunc(values, func(name, value string) bool {
		return value == "" || !listed(pathVariables, name) && !listed(plainVariables, name)
	})
	shareIndex(values)
	return values
}

// shareIndex gives pip and uv the same index where the user has named it for only one of them.
func shareIndex(values map[string]string) {
	ofPip, ofUV := values["PIP_INDEX_URL"], cmp.Or(values["UV_DEFAULT_INDEX"], values["UV_INDEX_URL"])
	switch {
	case ofPip == "" && strings.HasPrefix(ofUV, "http"):
		values["PIP_INDEX_URL"] = ofUV
	case ofUV == "" && values["UV_CONFIG_FILE"] == "" && strings.HasPrefix(ofPip, "http"):
		values["UV_DEFAULT_INDEX"] = ofPip
	}
}

// place turns values into variables and mounts.
func place(values map[string]string, dir string) Settings {
	s := Settings{Files: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if listed(pathVariables, name) {
			value = s.carry(value, dir)
		}
		s.Env = append(s.Env, name+"="+value)
	}
	return s
}

// items splits a value, which is one path or a list.
func items(value string) []string {
	if _, err := os.Stat(value); err == nil {
		return []string{value}
	}
	return strings.Fields(value)
}

// localPath returns the host's file or folder that an item names, or "".
func localPath(item string) string {
	source := hostpath.ExpandHome(strings.TrimPrefix(item, "file://"))
	if _, err := os.Stat(source); err != nil || !filepath.IsAbs(source) {
		return ""
	}
	return source
}

// carry mounts the local paths in a value, and returns it as the box needs it.
func (s Settings) carry(value, dir string) string {
	all := items(value)
	for i, item := range all {
		source := localPath(item)
		if source == "" {
			continue
		}
		target := path.Join(dir, strconv.Itoa(len(s.Files)), filepath.Base(source))
		s.Files[target], all[i] = source, target
		if strings.HasPrefix(item, "file://") {
			all[i] = "file://" + target
		}
	}
	return strings.Join(all, " ")
}

func configHome(home string) string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
}

// pipFiles returns pip's configuration files, the one that wins last. An environment's own file is
// seen in the box, where pip reads it.
func pipFiles(home string) []string {
	chosen := os.Getenv("PIP_CONFIG_FILE")
	if chosen == os.DevNull {
		return nil
	}
	files := []string{"/etc/xdg/pip/pip.conf", "/etc/pip.conf"}
	if _, err := os.Stat(chosen); err == nil {
		return append(files, chosen)
	}
	return append(files, filepath.Join(home, ".pip", "pip.conf"), filepath.Join(configHome(home), "pip", "pip.conf"))
}

// readUnlessIn returns "" for a folder, a missing file, or one that is reached through a writable folder.
func readUnlessIn(writable []string, file string) string {
	if hostpath.PassesThrough(file, writable...) {
		return ""
	}
	data, _ := os.ReadFile(file)
	return string(data)
}

// parseINI returns the keys of some sections; a later section wins. A line that is indented
// further than its key continues the value.
func parseINI(data string, sections ...string) map[string]string {
	all := map[string]map[string]string{"": {}}
	section, key, keyIndent := "", "", 0
	for line := range strings.Lines(strings.TrimPrefix(data, "\uFEFF")) {
		text := strings.TrimSpace(line)
		at, indent := strings.IndexAny(text, "=:"), len(line)-len(strings.TrimLeft(line, " \t"))
		switch {
		case text == "" || text[0] == '#' || text[0] == ';':
		case key != "" && indent > keyIndent:
			all[section][key] = strings.TrimSpace(all[section][key] + " " + text)
		case text[0] == '[':
			section, key = strings.Trim(text, "[]"), ""
			all[section] = map[string]string{}
		case at > 0:
			key, keyIndent = strings.TrimSpace(text[:at]), indent
			all[section][key] = strings.TrimSpace(text[at+1:])
		}
	}
	values := map[string]string{}
	for _, name := range sections {
		maps.Copy(values, all[name])
	}
	return values
}
