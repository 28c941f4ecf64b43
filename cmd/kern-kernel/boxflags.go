package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/grant"
	"github.com/kern-kernel/kern-kernel/internal/hostpath"
	"github.com/kern-kernel/kern-kernel/internal/install"
	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/term/termout"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// boxDefaults are the settings that differ from command to command.
type boxDefaults struct {
	shell      cellrunner.Shell
	timeout    time.Duration
	maxTimeout time.Duration // if zero, or below it, --timeout
	memory     int64
	pids       int
	workspace  string // in words
	// ownInterpreters prefers those of the environment that holds this program to those on PATH.
	ownInterpreters bool
	// reportsWarnings says that the command has a better place for the sandbox's warnings than stderr.
	reportsWarnings bool
	// fromKernelspec says that the flags were written by `install`.
	fromKernelspec bool
	audience       cellrunner.Audience
}

var (
	notebookDefaults = boxDefaults{
		shell: cellrunner.ShellAuto, timeout: 10 * time.Minute, memory: 4 << 30, pids: 512, workspace: "the notebook's folder",
	}
	scriptDefaults = boxDefaults{
		shell: cellrunner.ShellPlain, timeout: 30 * time.Second, memory: 512 << 20, pids: 256, workspace: "a temporary one",
	}
)

// kernelMaxTimeout is generous because, in a notebook, the person who types a cell also chose the flags.
const kernelMaxTimeout = 24 * time.Hour

// boxFlags are the flags that describe a sandbox. Each also has a KERN_KERNEL_* variable.
type boxFlags struct {
	defaults    boxDefaults
	set         *pflag.FlagSet
	cfg         cellrunner.Config
	mounts      []string
	readEnvOnce func() error
}

func addBoxFlags(cmd *cobra.Command, defaults boxDefaults) *boxFlags {
	f := &boxFlags{defaults: defaults, set: pflag.NewFlagSet("box", pflag.ContinueOnError), cfg: cellrunner.Config{
		Language: cellrunner.Language(language.Default().Name), Engine: warmbox.EngineAuto, Shell: defaults.shell,
		Timeout: defaults.timeout, DefaultMemory: defaults.memory, Pids: defaults.pids, MaxOutput: 64 << 20,
		OnTimeout: cellrunner.OnTimeoutTeardown, AfterFault: cellrunner.AfterFaultRestart, Audience: defaults.audience,
	}}
	f.readEnvOnce = sync.OnceValue(f.readEnv)
	maxTimeout := "--timeout"
	if defaults.maxTimeout != 0 {
		maxTimeout = units.FormatDuration(defaults.maxTimeout)
	}

	c, set := &f.cfg, f.set
	set.SortFlags, cmd.Flags().SortFlags = false, false
	choice := func(v pflag.Value, name, usage string) {
		set.Var(v, name, usage)
		cmd.Flags().AddFlag(set.Lookup(name))
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(strings.Split(v.Type(), "|"), cobra.ShellCompDirectiveNoFileComp))
	}
	choice(choiceValue(&c.Language, language.Names()...), "language", "the cells' language; bash runs each cell in a fresh box, but see --lasting-shell")
	choice(choiceValue(&c.Engine, "auto", "kern", "builtin"), "engine", "what makes the box; auto takes kern if it is found")
	choice(choiceValue(&c.Shell, "auto", "ipython", "plain"), "shell", "the Python shell; auto takes ipython if it is installed")
	choice(choiceValue(&c.OnTimeout, "teardown", "interrupt"), "on-timeout", "what happens to a cell at its deadline")
	choice(choiceValue(&c.AfterFault, "restart", "refuse", "ephemeral"), "after-fault", "what the next cell meets once variables are lost")
	for _, lang := range language.AllWarm() {
		set.Var(textValue(c.Interpreter(cellrunner.Language(lang.Name)), "PATH"), lang.Name, "the "+lang.ShortTitle+" to run (default: from PATH)")
	}
	set.Var(textValue(&c.Image, "REF"), "image", "run in this OCI image instead of your own interpreter (needs kern)")
	set.Var(textValue(&c.Workspace, "DIR"), "workspace", "the folder that cells can write (default: "+defaults.workspace+")")
	set.Var(durationValue(&c.Timeout), "timeout", "how long a cell may run, not counting waits for input")
	set.Var(durationValue(&c.MaxTimeout), "max-timeout", "the most that one cell may ask for (default: "+maxTimeout+")")
	set.Var(sizeValue(&c.Memory), "memory", "the box's memory (default: a profile's, or "+units.FormatSize(defaults.memory)+")")
	set.Var(countValue(&c.Pids, 1), "pids", "the box's processes and threads")
	set.Var(coresValue(&c.CPUs), "cpus", "the box's CPU time (needs a cgroup; default: no limit)")
	set.Var(sizeValue(&c.Disk), "disk", "what the workspace may hold (default: no limit)")
	set.Var(sizeValue(&c.MaxOutput), "max-output", "output for each stream and cell; the rest is dropped")
	set.BoolVar(&c.RequireLimits, "require-limits", false, "refuse to start unless cgroups enforce --memory and --pids")
	set.BoolVar(&c.Ephemeral, "ephemeral", false, "run every cell in a fresh box: files last, variables do not")
	set.BoolVar(&c.Commands, "lasting-shell", false, "run a kernel's bash cells in one shell, where cd and variables last")
	set.BoolVar(&c.Untrusted, "untrusted", false, "for a stranger's code: throw its writes away, and let no output run script")
	set.BoolVar(&c.Rollback, "rollback", false, "return to just before a Python cell that times out or crashes")
	set.Var(countValue(&c.Prewarm, 0), "prewarm", "keep N started boxes for the next ephemeral run or restart")
	set.Var(&listValue{&c.Preload, "MODULE,...", true}, "preload", "import these modules before a box is handed out")
	set.Var(textValue(&c.Setup, "CMD"), "setup", "install packages into .deps first, with the network on")
	set.BoolVar(&c.DepsReadOnly, "deps-readonly", false, "keep cells from changing .deps")
	set.Var(&listValue{&c.Allow, "KIND[=VALUE]", false}, "allow", "let cells do more: "+strings.Join(grant.Kinds(), ", ")+"; repeatable")
	set.BoolVar(&c.Network, "network", false, "give cells this machine's network, loopback included")
	set.Var(&listValue{&c.EgressAllow, "DOMAIN,...", true}, "egress-allow", "let cells reach only these domains, and the names below them")
	set.Var(&listValue{&f.mounts, "SRC:DST[:ro]", false}, "mount", "show a host path in the box; repeatable")
	set.Var(&listValue{&c.Env, "K=V", false}, "env", "set a variable in the box, or pass yours on with a bare K; repeatable")
	set.Var(&listValue{&c.Profiles, "KIND:NAME", true}, "profile", "apply a kern resource profile; repeatable")
	cmd.Flags().AddFlagSet(set)
	_ = cmd.MarkFlagDirname("workspace") // the flag exists
	return f
}

func variableOf(flag string) string {
	return "KERN_KERNEL_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readEnv gives each flag that the command line left out the value of its variable. A list has an item a line.
func (f *boxFlags) readEnv() (err error) {
	f.set.VisitAll(func(flag *pflag.Flag) {
		text := os.Getenv(variableOf(flag.Name))
		if flag.Changed || text == "" || err != nil {
			return
		}
		items := []string{text}
		if _, isList := flag.Value.(*listValue); isList {
			items = strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
		}
		for _, item := range items {
			if setErr := setFlag(flag, item); setErr != nil {
				err = usagef("%s cannot be used: %w", variableOf(flag.Name), setErr)
			}
		}
	})
	return err
}

// setFlag gives a flag a value from a variable or a file.
func setFlag(flag *pflag.Flag, text string) error {
	flag.Changed = true
	if flag.Value.Type() != "bool" {
		return flag.Value.Set(text)
	}
	spelt := cmp.Or(map[string]string{"yes": "1", "on": "1", "no": "0", "off": "0"}[strings.ToLower(text)], text)
	if flag.Value.Set(spelt) != nil {
		return fmt.Errorf("%q is neither on nor off; use 1 or 0", text)
	}
	return nil
}

// given reports whether a flag or its variable was set.
func (f *boxFlags) given(name string) bool {
	return f.set.Changed(name) || os.Getenv(variableOf(name)) != ""
}

// config returns the settings. cellrunner.Open checks how they fit together.
func (f *boxFlags) config() (cellrunner.Config, error) {
	if err := f.readEnvOnce(); err != nil {
		return cellrunner.Config{}, err
	}
	return f.resolve()
}

// resolve returns the settings that the flags now hold.
func (f *boxFlags) resolve() (cellrunner.Config, error) {
	cfg := f.cfg
	cfg.Allow = nil
	for _, text := range f.cfg.Allow {
		g, err := grant.Parse(text)
		if err != nil {
			return cfg, usagef("--allow: %w", err)
		}
		cfg.Allow = append(cfg.Allow, g.From(hostpath.Absolute(".")).String())
	}
	cfg.Workspace = hostpath.ExpandHome(cfg.Workspace)
	for _, lang := range language.AllWarm() {
		path := cfg.Interpreter(cellrunner.Language(lang.Name))
		*path = hostpath.ExpandHome(*path)
		if *path == "" && cfg.Image == "" && f.defaults.ownInterpreters {
			*path = install.OwnInterpreter(lang.Program)
		}
	}
	for _, text := range f.mounts {
		mount, err := warmbox.ParseMount(hostpath.ExpandHome(text))
		if err != nil {
			return cfg, usagef("%w", err)
		}
		cfg.Mounts = append(cfg.Mounts, mount)
	}
	cfg.Env = slices.Clone(cfg.Env)
	for i, entry := range cfg.Env {
		if !strings.Contains(entry, "=") {
			value, ok := os.LookupEnv(entry)
			if !ok {
				return cfg, usagef("--env %.80q names no variable of yours; set it, or write --env K=V", entry)
			}
			cfg.Env[i] = entry + "=" + value
		}
	}
	if !f.given("timeout") && cfg.MaxTimeout != 0 {
		cfg.Timeout = min(cfg.Timeout, cfg.MaxTimeout)
	}
	if f.defaults.maxTimeout != 0 {
		cfg.MaxTimeout = cmp.Or(cfg.MaxTimeout, max(f.defaults.maxTimeout, cfg.Timeout))
	}
	if !f.defaults.reportsWarnings {
		cfg.OnWarning = warnOnce(os.Stderr)
	}
	return cfg, nil
}

// warnOnce prints each warning once, however many sandboxes a command opens.
func warnOnce(stderr io.Writer) func(string) {
	var seen sync.Map
	return func(warning string) {
		if _, repeated := seen.LoadOrStore(warning, true); !repeated {
			termout.New(stderr, stderr).Log("kern-kernel: %s", warning)
		}
	}
}

// args returns the flags that were given, for a command line that runs later and in another folder.
func (f *boxFlags) args() []string {
	var args []string
	here := hostpath.Absolute(".")
	_ = f.readEnvOnce() // config reports a bad variable
	f.set.VisitAll(func(flag *pflag.Flag) {
		name, text := "--"+flag.Name, flag.Value.String()
		list, isList := flag.Value.(*listValue)
		switch {
		case !flag.Changed:
		case isList:
			for _, item := range *list.items {
				args = append(args, name, f.anchor(flag.Name, item, here))
			}
		case flag.Value.Type() == "bool" && text == "true":
			args = append(args, name)
		case flag.Value.Type() == "bool":
			args = append(args, name+"="+text)
		default:
			args = append(args, name, f.anchor(flag.Name, text, here))
		}
	})
	return args
}
