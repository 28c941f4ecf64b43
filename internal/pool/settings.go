package pool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

const (
	maxLabels     = 32
	maxLabelBytes = 256
	maxEnvBytes   = 64 << 10
	maxGrants     = 64
	minMemory     = 1 << 20
	maxSeconds    = 1e9 // within a time.Duration
)

// Settings are what a sandbox's owner chose. A zero field follows the server; an empty list or map is
// not zero. The maps and the list are shared, and must not be changed.
type Settings struct {
	Language cellrunner.Language `json:"language,omitzero"`
	Shell    cellrunner.Shell    `json:"shell,omitzero"`
	Env      map[string]string   `json:"env,omitzero"`
	Labels   map[string]string   `json:"labels,omitzero"`
	Memory   int64               `json:"memory,omitzero"`
	Disk     int64               `json:"disk,omitzero"`
	TimeoutS float64             `json:"timeout_s,omitzero"`
	IdleS    float64             `json:"idle_s,omitzero"`
	// Allow is all that the sandbox may reach of what the server allows.
	Allow []string `json:"allow,omitzero"`
	// Preload names modules to import besides the server's.
	Preload []string `json:"preload,omitzero"`
}

// setting is one field of Settings. read's error reads on from the field's name, and quotes no secret.
type setting struct {
	name  string
	field any // a pointer
	read  func(json.RawMessage) error
}

func newSetting[T any](name string, field *T, read func(json.RawMessage) (T, error)) setting {
	return setting{name, field, func(raw json.RawMessage) (err error) {
		*field, err = read(raw)
		return err
	}}
}

func (s setting) value() reflect.Value { return reflect.ValueOf(s.field).Elem() }

func (s *Settings) fields() []setting {
	return []setting{
		newSetting("language", &s.Language, readChoice[cellrunner.Language](language.Names()...)),
		newSetting("shell", &s.Shell, readChoice[cellrunner.Shell]("auto", "ipython", "plain")),
		newSetting("env", &s.Env, readEnv),
		newSetting("labels", &s.Labels, readLabels),
		newSetting("memory", &s.Memory, readSize(minMemory)),
		newSetting("disk", &s.Disk, readSize(1)),
		newSetting("timeout_s", &s.TimeoutS, readSeconds),
		newSetting("idle_s", &s.IdleS, readSeconds),
		newSetting("allow", &s.Allow, readGrants),
		newSetting("preload", &s.Preload, readModules),
	}
}

// SettingNames lists the fields that ParseSettings takes.
func SettingNames() (names []string) {
	for _, field := range new(Settings).fields() {
		names = append(names, field.name)
	}
	return names
}

// ParseSettings reads a JSON object, or nothing. A null field counts as left out. Whether the server
// allows the settings is for the pool to say.
func ParseSettings(data []byte) (Settings, error) {
	var s Settings
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if len(data) == 0 {
		return s, nil
	}
	var given map[string]json.RawMessage
	if !utf8.Valid(data) || json.Unmarshal(data, &given) != nil || given == nil {
		return s, refuse(Invalid, `The settings are not a JSON object in UTF-8. Send one such as {"memory": "512m"}.`)
	}
	for _, field := range s.fields() {
		if raw, ok := given[field.name]; ok && string(raw) != "null" {
			if err := field.read(raw); err != nil {
				return s, refuse(Invalid, "%q %v.", field.name, err)
			}
		}
		delete(given, field.name)
	}
	if len(given) > 0 {
		return s, refuse(Invalid, "There is no setting %.40q. The settings are %s.",
			slices.Min(slices.Collect(maps.Keys(given))), strings.Join(SettingNames(), ", "))
	}
	return s, nil
}

// with returns s with the fields that change sets, and the names of those that differ.
func (s Settings) with(change Settings) (_ Settings, differing []string) {
	old := s.fields()
	for i, field := range change.fields() {
		now, wanted := old[i].value(), field.value()
		if wanted.IsZero() {
			continue
		}
		bothEmpty := (wanted.Kind() == reflect.Map || field.name == "preload") && wanted.Len()+now.Len() == 0
		if !bothEmpty && !reflect.DeepEqual(now.Interface(), wanted.Interface()) {
			differing = append(differing, field.name)
		}
		now.Set(wanted)
	}
	return s, differing
}

func readChoice[T ~string](choices ...string) func(json.RawMessage) (T, error) {
	return func(raw json.RawMessage) (T, error) {
		var text string
		if json.Unmarshal(raw, &text) != nil || !slices.Contains(choices, text) {
			return "", fmt.Errorf("is %.40s; it must be one of %s", raw, strings.Join(choices, ", "))
		}
		return T(text), nil
	}
}

func readSize(least int64) func(json.RawMessage) (int64, error) {
	return func(raw json.RawMessage) (int64, error) {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number stays as it was written
		size, err := units.ParseSize(text)
		if err != nil || size < least {
			return 0, fmt.Errorf(`is %.40s; it must be a size such as "512m", or a number of bytes, from %s up`, raw, units.FormatSize(least))
		}
		return size, nil
	}
}

func readSeconds(raw json.RawMessage) (seconds float64, _ error) {
	if json.Unmarshal(raw, &seconds) != nil || seconds != 0 && (seconds < 0.001 || seconds > maxSeconds) {
		return 0, fmt.Errorf("is %.40s; it must be a number of seconds from 0.001 to %g, or 0 for the server's", raw, maxSeconds)
	}
	return seconds, nil
}

// readStrings differs from json.Unmarshal in that it does not take null for an empty string.
func readStrings(raw json.RawMessage) (map[string]string, error) {
	var given map[string]any
	if json.Unmarshal(raw, &given) != nil {
		return nil, errors.New(`must be an object, such as {"NAME": "value"}`)
	}
	texts := make(map[string]string, len(given))
	for name, value := range given {
		text, ok := value.(string)
		if !ok {
			return nil, fmt.Errorf("has a value for %.40q that is not a string; put it in quotes", name)
		}
		texts[name] = text
	}
	return texts, nil
}

func readEnv(raw json.RawMessage) (map[string]string, error) {
	env, err := readStrings(raw)
	size := 0
	for name, value := range env {
		size += len(name) + len(value)
		before, _, _ := strings.Cut(name, "=") // what follows may be a secret
		if g, err := grant.New(grant.Env, name); err != nil || g.Value != name {
			return nil, fmt.Errorf("has the name %.40q; use letters, digits and underscores, and begin with no digit", before)
		} else if strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("has a NUL byte in the value of %.40s; remove it", name)
		}
	}
	if size > maxEnvBytes {
		return nil, fmt.Errorf("is over %s; put the data in a file", units.FormatSize(maxEnvBytes))
	}
	return env, err
}

func readLabels(raw json.RawMessage) (map[string]string, error) {
	labels, err := readStrings(raw)
	if len(labels) > maxLabels {
		return nil, fmt.Errorf("has %d entries; it may have %d", len(labels), maxLabels)
	}
	for name, value := range labels {
		if name == "" || strings.Contains(name, "=") || strings.ContainsFunc(name, unicode.IsControl) {
			return nil, fmt.Errorf(`has the name %.40q; give one with no "=" or control character`, name)
		} else if max(len(name), len(value)) > maxLabelBytes {
			return nil, fmt.Errorf("has a long entry, %.40q; a name and a value may have %d bytes each", name, maxLabelBytes)
		}
	}
	return labels, err
}

func readModules(raw json.RawMessage) (modules []string, _ error) {
	if json.Unmarshal(raw, &modules) != nil {
		return nil, errors.New(`must be a list of modules, such as ["pandas"]`)
	}
	return modules, language.CheckPreload(modules)
}

// readGrants returns them sorted and in one spelling, so that two lists can be compared.
func readGrants(raw json.RawMessage) ([]string, error) {
	var texts []string
	if json.Unmarshal(raw, &texts) != nil || len(texts) > maxGrants {
		return nil, fmt.Errorf(`must be a list of up to %d grants, such as ["connect=example.org"]`, maxGrants)
	}
	for i, text := range texts {
		g, err := grant.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("has a bad grant: %w", err)
		} else if g.IsLimit() {
			return nil, fmt.Errorf(`has %s; use the settings "memory" and "timeout_s"`, g)
		}
		texts[i] = g.String()
	}
	slices.Sort(texts)
	return slices.Compact(texts), nil
}
