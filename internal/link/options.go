package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/cellrequest"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// OptionError refuses one of a library's options. Message reads on from its name.
type OptionError struct {
	Option, Message string
	// Mount says that a path may not be given to a box.
	Mount bool
}

func (e *OptionError) Error() string { return e.Option + " " + e.Message }

func refuse(option, format string, args ...any) *OptionError {
	return &OptionError{Option: option, Message: fmt.Sprintf(format, args...)}
}

// Options are the arguments of a library's Sandbox. Their names and defaults are kern-sandbox's.
type Options struct {
	given map[string]bool
	// policy has those that a Config has a field for. A Memory or Pids of zero asks for no limit.
	policy     cellrunner.Config
	env        map[string]string
	labels     map[string]string
	trackFiles bool
}

// reader takes an option's value, which is never null. Its error reads on from the option's name.
type reader func(json.RawMessage) error

// ParseOptions reads the JSON object of the options that the caller gave, or nothing.
func ParseOptions(data json.RawMessage) (*Options, error) {
	o := &Options{given: map[string]bool{}, trackFiles: true, policy: cellrunner.Config{
		Memory: 512 << 20, Pids: 256, Timeout: 30 * time.Second, MaxOutput: 64 << 20,
		DepsReadOnly: true, Prewarm: 1, Shell: cellrunner.ShellPlain,
	}}
	var fields map[string]json.RawMessage
	if len(data) > 0 && json.Unmarshal(data, &fields) != nil {
		return nil, refuse("options", "must be an object")
	}
	readers := o.readers()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		read, known := readers[name]
		switch {
		case !known:
			return nil, refuse(fmt.Sprintf("%.40s", name), "is not an option that this kern-kernel knows")
		case string(fields[name]) != "null":
			if err := read(fields[name]); err != nil {
				return nil, &OptionError{name, err.Error(), errors.Is(err, warmbox.ErrPolicy) || errors.As(err, new(mountError))}
			}
		case name == "memory_mb":
			o.policy.Memory = 0
		case name == "pids":
			o.policy.Pids = 0
		case name == "timeout_s":
			return nil, refuse(name, "must be a positive number of seconds")
		default:
			continue
		}
		o.given[name] = true
	}
	if o.policy.Network && len(o.policy.EgressAllow) > 0 {
		return nil, refuse("egress_allow", "opens a part of the network, and network opens all of it; give one of them")
	}
	return o, nil
}

func (o *Options) readers() map[string]reader {
	p := &o.policy
	const text, flag, list, table = "a string", "true or false", "a list of strings", "a mapping of names to strings"
	return map[string]reader{
		"image": into(&p.Image, text), "setup": into(&p.Setup, "a shell command, as a string"), "workspace": into(&p.Workspace, "a path"),
		"python": into(&p.Python, "a path"), "node": into(&p.Node, "a path"), "engine": into(&p.Engine, text), "shell": into(&p.Shell, text),
		"network": into(&p.Network, flag), "require_limits": into(&p.RequireLimits, flag), "rollback": into(&p.Rollback, flag),
		"deps_readonly": into(&p.DepsReadOnly, flag), "track_files": into(&o.trackFiles, flag),
		"egress_allow": into(&p.EgressAllow, list), "profiles": into(&p.Profiles, list), "allow": into(&p.Allow, list),
		"env": o.readEnv, "labels": into(&o.labels, table), "mounts": o.readMounts, "preload": o.readPreload,

		"memory_mb":           number(1, 1<<30, func(n float64) { p.Memory = int64(n * (1 << 20)) }),
		"workspace_max_bytes": number(1, 1<<60, func(n float64) { p.Disk = int64(n) }),
		"max_output_bytes":    number(1, 1<<50, func(n float64) { p.MaxOutput = int64(n) }),
		"pids":                whole(1, mostPids, func(n int) { p.Pids = n }),
		"cpus":                number(0.01, 1<<20, func(n float64) { p.CPUs = n }),
		"prewarm":             whole(0, 256, func(n int) { p.Prewarm = n }),
		"timeout_s":           number(0.001, longestTimeout.Seconds(), func(n float64) { p.Timeout, _ = cellrequest.Timeout(n) }),

		"pyc_cache":        only("false", "no bytecode is compiled for an image; build it into the image"),
		"enforce_limits":   only("true", "limits are always held, by a cgroup or else by the watchdog"),
		"persist":          only("false", "a private server ends with its caller; give name and url for a sandbox that lasts"),
		"persist_ttl_s":    only("3600", "a server's --cull-idle says when its sandboxes stop"),
		"cap_drop":         only(`["ALL"]`, "a box never has a capability"),
		"tmpfs":            only("", "every box has a /tmp of its own, which counts as its memory"),
		"user":             only("", "cells run as the user who started kern-kernel"),
		"apparmor":         only("", "boxes enter no AppArmor profile"),
		"security_profile": only("", "every box has a seccomp filter and no capability, and there is no other profile"),
	}
}

// into never quotes the value, which may hold a secret.
func into[T any](field *T, want string) reader {
	return func(raw json.RawMessage) error {
		if json.Unmarshal(raw, field) != nil {
			return errors.New("must be " + want)
		}
		return nil
	}
}

func number(least, most float64, set func(float64)) reader {
	return func(raw json.RawMessage) error {
		var n float64
		if json.Unmarshal(raw, &n) != nil || n < least || n > most {
			return fmt.Errorf("is %.40s; it must be a number from %g to %.0f", raw, least, most)
		}
		set(n)
		return nil
	}
}

func whole(least, most int, set func(int)) reader {
	return func(raw json.RawMessage) error {
		var n float64
		if json.Unmarshal(raw, &n) != nil || n < float64(least) || n > float64(most) || n != math.Trunc(n) {
			return fmt.Errorf("is %.40s; it must be a whole number from %d to %d", raw, least, most)
		}
		set(int(n))
		return nil
	}
}

// only takes the one value, if there is one, that says what kern-kernel does anyway.
func only(value, why string) reader {
	return func(raw json.RawMessage) error {
		if !strings.EqualFold(strings.Join(strings.Fields(string(raw)), ""), value) {
			return errors.New("is not supported: " + why)
		}
		return nil
	}
}

func (o *Options) readEnv(raw json.RawMessage) error {
	var env map[string]*string
	if json.Unmarshal(raw, &env) != nil {
		return errors.New("must be a mapping of names to strings")
	}
	o.env = map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] == nil || strings.Contains(name, "=") {
			return errors.New(`must map each name, which has no "=", to a string`)
		}
		o.env[name] = *env[name]
		o.policy.Env = append(o.policy.Env, name+"="+*env[name])
	}
	return nil
}

func (o *Options) readPreload(raw json.RawMessage) error {
	if json.Unmarshal(raw, &o.policy.Preload) != nil {
		return errors.New(`must be a list of modules, such as ["pandas"]`)
	}
	return language.CheckPreload(o.policy.Preload)
}

type mountError struct{ error }

// readMounts looks at no file, since a remote server must not say what it has.
func (o *Options) readMounts(raw json.RawMessage) error {
	var mounts map[string]json.RawMessage
	if json.Unmarshal(raw, &mounts) != nil {
		return errors.New(`must map host paths to paths in the box, such as {"/data": "/data"}`)
	}
	for _, source := range slices.Sorted(maps.Keys(mounts)) {
		spec := []string{"", "rw"}
		if json.Unmarshal(mounts[source], &spec[0]) != nil && json.Unmarshal(mounts[source], &spec) != nil ||
			len(spec) != 2 || spec[1] != "ro" && spec[1] != "rw" {
			return mountError{fmt.Errorf(`must give %.200q a path, or a path and a mode of "ro" or "rw"`, source)}
		} else if !strings.HasPrefix(source, "/") || !strings.HasPrefix(spec[0], "/") || strings.Contains(spec[0], ":") {
			return mountError{fmt.Errorf("has %.200q at %.200q; both must be absolute paths, and the second have no colon", source, spec[0])}
		}
		mount, err := warmbox.ParseMount(source + ":" + spec[0] + ":" + spec[1])
		if err != nil {
			return fmt.Errorf("is refused: %w", err)
		}
		o.policy.Mounts = append(o.policy.Mounts, mount)
	}
	return nil
}
