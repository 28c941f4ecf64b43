package link

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// This file fits a library's options to a server that someone else has set up.

// checkFixed refuses an option that only the operator can set, unless it says what the server does anyway.
func (o *Options) checkFixed(server cellrunner.Config) error {
	asked := o.policy
	same := func(a, b any) bool {
		first, second := reflect.ValueOf(a), reflect.ValueOf(b)
		return reflect.DeepEqual(a, b) || first.Kind() == reflect.Slice && first.Len()+second.Len() == 0
	}
	for _, fixed := range []struct {
		option string
		agrees bool
	}{
		{"image", asked.Image == server.Image},
		{"setup", asked.Setup == server.Setup},
		{"python", asked.Python == server.Python},
		{"node", asked.Node == server.Node},
		{"engine", asked.Engine == server.Engine},
		{"pids", asked.Pids == 0 || asked.Pids == cmp.Or(server.Pids, 256)},
		{"cpus", asked.CPUs == server.CPUs},
		{"profiles", same(asked.Profiles, server.Profiles)},
		{"rollback", asked.Rollback == server.Rollback},
		{"deps_readonly", asked.DepsReadOnly == server.DepsReadOnly},
		{"require_limits", !asked.RequireLimits || server.RequireLimits},
		{"network", !asked.Network || server.Network},
	} {
		if o.given[fixed.option] && !fixed.agrees {
			return refuse(fixed.option, "is not as on this server, where only --%s sets it", strings.ReplaceAll(fixed.option, "_", "-"))
		}
	}
	switch {
	case o.given["workspace"]:
		return refuse("workspace", "names a folder of yours, which a server cannot reach; write or restore the files instead")
	case len(asked.Mounts) > 0:
		return refuse("mounts", "names paths of yours, which a server cannot reach; write or restore the files instead")
	case asked.Network && o.given["allow"]:
		return refuse("allow", "lists all that a server's sandbox may reach, so it cannot go with network")
	case o.given["prewarm"] && asked.Prewarm != min(1, server.Prewarm):
		return refuse("prewarm", "is %d, and this server keeps %d for each sandbox", asked.Prewarm, min(1, server.Prewarm))
	case o.given["timeout_s"] && asked.Timeout > server.MaxTimeout:
		return refuse("timeout_s", "is above this server's --max-timeout of %s", units.FormatDuration(server.MaxTimeout))
	case o.given["max_output_bytes"] && asked.MaxOutput > server.MaxOutput:
		return refuse("max_output_bytes", "is above this server's --max-output of %s", units.FormatSize(server.MaxOutput))
	}
	return nil
}

// settings returns those that the caller gave, each of which the server allows.
func (o *Options) settings(server pool.Pool) (pool.Settings, error) {
	asked, fields := o.policy, map[string]any{}
	var domains []string
	for _, domain := range asked.EgressAllow {
		domains = append(domains, "connect="+domain, "connect=*."+domain)
	}
	modules := o.modulesBeside(server.Policy())
	var settings pool.Settings
	for _, each := range []struct {
		option, setting string
		value           any
		given           bool
	}{
		{"memory_mb", "memory", asked.Memory, asked.Memory != 0},
		{"workspace_max_bytes", "disk", asked.Disk, true},
		{"shell", "shell", asked.Shell, true},
		{"env", "env", o.env, true},
		{"labels", "labels", o.labels, true},
		{"preload", "preload", modules, len(modules) > 0},
		{"network", "allow", []string{}, !asked.Network},
		{"egress_allow", "allow", append([]string{}, domains...), !asked.Network},
		{"allow", "allow", append([]string{}, slices.Concat(domains, asked.Allow)...), true},
	} {
		if !o.given[each.option] || !each.given {
			continue
		}
		fields[each.setting] = each.value
		var err error
		settings, err = pool.ParseSettings(marshal(fields))
		if err == nil {
			err = server.Check(settings)
		}
		if err != nil {
			return settings, refuse(each.option, "cannot be honoured by this server: %v", err)
		}
	}
	return settings, nil
}

// modulesBeside returns those of the option preload that the server does not preload anyway.
func (o *Options) modulesBeside(server cellrunner.Config) []string {
	return slices.DeleteFunc(slices.Clone(o.policy.Preload), func(module string) bool {
		return language.Named(server.Language).Preloader() == language.Default() && slices.Contains(server.Preload, module)
	})
}

// ensure returns the sandbox. One that exists is held only to the options that were given.
func (o *Options) ensure(server pool.Pool, owner, name string, temporary bool) (*pool.Sandbox, error) {
	if err := o.checkFixed(server.Policy()); err != nil {
		return nil, err
	}
	settings, err := o.settings(server)
	if err != nil {
		return nil, err
	}
	if _, err := server.Sandbox(owner, name); err != nil {
		settings = o.withDefaults(server, settings, temporary)
	}
	sandbox, _, err := server.Ensure(owner, name, settings)
	if err != nil || !o.policy.Network {
		return sandbox, err
	}
	if policy, err := sandbox.Policy(); err == nil && !policy.Network {
		return nil, refuse("network", "cannot be honoured: the sandbox %q was made without it", name)
	}
	return sandbox, nil
}

func (o *Options) withDefaults(server pool.Pool, settings pool.Settings, temporary bool) pool.Settings {
	settings.Shell = o.policy.Shell
	for _, usual := range []pool.Settings{{Memory: o.policy.Memory}, {Language: cellrunner.Language(language.Default().Name)}} {
		if server.Check(usual) == nil {
			settings.Memory, settings.Language = cmp.Or(settings.Memory, usual.Memory), cmp.Or(settings.Language, usual.Language)
		}
	}
	if settings.Allow == nil && !o.policy.Network {
		settings.Allow = []string{}
	}
	if temporary {
		labels := map[string]string{pool.TemporaryLabel: "true"}
		maps.Copy(labels, settings.Labels)
		settings.Labels = labels
	}
	return settings
}
