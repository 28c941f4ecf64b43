package cellrunner

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/kern-kernel/kern-kernel/internal/language"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// The values of Status.State.
const (
	StateStarting = "starting"
	StateIdle     = "idle"
	StateBusy     = "busy"
	// StateStopped is a kernel that has lost its interpreter, could not start one, or is closed.
	StateStopped = "stopped"
)

// Status describes a kernel at one moment.
type Status struct {
	State    string   `json:"state"`
	Language Language `json:"language"`
	// Interpreter is the program that runs cells.
	Interpreter string `json:"interpreter"`
	// Version is the interpreter's. With an image it is empty until a box has started.
	Version string `json:"version"`
	// Shell is empty for Node and Bash. ShellAuto stands until a box has started and chosen.
	Shell        Shell          `json:"shell"`
	ShellVersion string         `json:"shell_version"`
	Engine       warmbox.Engine `json:"engine"`
	// EngineNote says why EngineAuto has not taken kern, though it was found.
	EngineNote string `json:"engine_note,omitempty"`
	// TemplateProblem says why the latest box had to start cold, if a template failed.
	TemplateProblem string `json:"template_problem,omitempty"`
	// FromTemplate says that the interpreter was forked from a template, or descends from one that was.
	FromTemplate bool   `json:"from_template"`
	Image        string `json:"image"`
	// Dir is where cells start, as they see it.
	Dir string `json:"-"`
	// Home is the host's folder that cells have as their home. It is empty without Config.RealPaths.
	Home string `json:"home,omitempty"`
	// Workspace is the folder's path on the host.
	Workspace   string   `json:"workspace"`
	Network     bool     `json:"network"`
	EgressAllow []string `json:"egress_allow"`
	Ephemeral   bool     `json:"ephemeral"`
	Untrusted   bool     `json:"untrusted"`
	Rollback    bool     `json:"rollback"`
	// Debugger says that [Kernel.Debug] can work: a warm Python kernel has debugpy.
	Debugger  bool    `json:"-"`
	TimeoutS  float64 `json:"timeout_s"`
	MaxOutput int64   `json:"max_output"`
	// Disk is the workspace's limit. DiskUsed is measured only if there is one.
	Disk     int64 `json:"disk,omitempty"`
	DiskUsed int64 `json:"disk_used,omitempty"`
	// Limits says how each limit is enforced only once a box has started.
	Limits warmbox.Limits `json:"limits"`
	// Usage is zero while there is no box.
	Usage       warmbox.Usage `json:"usage"`
	Checkpoints []string      `json:"checkpoints"`
	// Grants are those in force, and Refused those that cells have lacked, in the form of Config.Allow.
	Grants  []string `json:"grants"`
	Refused []string `json:"refused"`
}

// Status never waits for the box or for a cell.
func (k *Kernel) Status() Status {
	cfg, boxes := &k.sb.cfg, k.sb.supply().Describe(k.language)
	now := k.lifecycle.current()
	hello := k.sb.screenHello(k.lifecycle.lastHello())
	busy, closing := k.scheduler.activity()
	status := Status{
		State: StateIdle, Language: Language(k.language.Name), Interpreter: boxes.Interpreter, Version: cmp.Or(hello.Version, boxes.Version),
		Engine: cmp.Or(hello.Engine, boxes.Engine), FromTemplate: hello.FromTemplate,
		Image: cfg.Image, Workspace: k.sb.place.current(cfg.Workspace), Limits: boxes.Limits,
		Untrusted: cfg.Untrusted, Network: cfg.Network, EgressAllow: append([]string{}, cfg.EgressAllow...),
		Ephemeral: k.ephemeral || now.phase == lost && cfg.AfterFault == AfterFaultEphemeral, Rollback: k.rollsBack(),
		TimeoutS: k.sb.grants.timeouts().usual.Seconds(), MaxOutput: cfg.MaxOutput, Checkpoints: k.checkpoints.names(),
	}
	status.Grants, status.Refused = k.sb.grants.list()
	status.Debugger = k.canDebug()
	if boxes.TemplateProblem != nil && !cfg.Untrusted { // a box wrote part of it
		status.TemplateProblem = boxes.TemplateProblem.Error()
	}
	if status.Engine == warmbox.EngineBuiltin && boxes.FirstChoice == warmbox.EngineKern {
		status.EngineNote = "kern boxes cannot be forked, so auto takes builtin for templates and forks"
	}
	if cfg.Disk > 0 {
		status.Disk = cfg.Disk
		status.DiskUsed, _ = k.sb.workspace.DiskUse()
	}
	folders := k.sb.supply().Folders()
	status.Dir, status.Home = folders.Start, folders.Home
	if k.language.HasShells() {
		status.Shell, status.ShellVersion = cmp.Or(Shell(hello.Shell), cfg.Shell), hello.ShellVersion
	}
	alive := now.phase == ready && now.interp.Alive()
	if alive {
		status.Usage = now.interp.Usage()
	}
	switch {
	case closing:
		status.State = StateStopped
	case !status.Ephemeral && now.phase == starting:
		status.State = StateStarting
	case !status.Ephemeral && !alive:
		status.State = StateStopped
	case busy:
		status.State = StateBusy
	}
	return status
}

// DescribeNetwork is as [Config.DescribeNetwork].
func (s Status) DescribeNetwork() string {
	return Config{Network: s.Network, EgressAllow: s.EgressAllow, Allow: s.Grants}.DescribeNetwork()
}

// String returns the lines that "%kern status" prints. It measures the private home.
func (s Status) String() string {
	var lines []string
	add := func(label string, values ...string) {
		lines = append(lines, fmt.Sprintf("%-12s %s", label, strings.Join(strings.Fields(strings.Join(values, " ")), " ")))
	}
	enforced := func(by string) string {
		return map[string]string{
			"cgroup":   "(enforced by a cgroup)",
			"watchdog": "(enforced by the watchdog, which samples, so a burst can overshoot)",
		}[by]
	}
	choose := func(on bool, yes, no string) string {
		if on {
			return yes
		}
		return no
	}
	running := s.Usage.Processes > 0

	add("kernel", choose(s.Ephemeral, "ephemeral: a fresh box for each cell", choose(s.State == StateStopped, "stopped", "warm")))
	if s.Untrusted {
		add("untrusted", "on: writes are thrown away, outputs pass an allow-list, and only flags grant")
	}
	add("engine", string(s.Engine), choose(s.Image != "", "with image "+s.Image, ""), choose(s.EngineNote != "", "("+s.EngineNote+")", ""))
	if s.TemplateProblem != "" {
		add("template", "not in use, so boxes start more slowly:", s.TemplateProblem)
	}
	add("language", string(s.Language), s.Version, s.Interpreter)
	if s.Shell != "" {
		add("shell", string(s.Shell), choose(s.Shell == ShellIPython, s.ShellVersion, ""))
	}
	seen := choose(s.Dir == "" || s.Dir == warmbox.WorkspacePath, "seen as ", choose(s.Dir == s.Workspace, "also seen as ", "seen as "+s.Dir+" and "))
	lines = append(lines, fmt.Sprintf("%-12s %s, %s%s", "workspace", s.Workspace, seen, warmbox.WorkspacePath))
	if s.Home != "" {
		size, complete := warmbox.DiskUse(s.Home)
		lines = append(lines, fmt.Sprintf("%-12s private, %s%s in %s", "home", choose(complete, "", "at least "), units.DescribeSize(size), s.Home))
	}
	add("network", s.DescribeNetwork())
	add("memory", choose(running, units.FormatSize(s.Usage.Memory)+" in use of", "limit"), units.FormatSize(s.Limits.Memory), enforced(s.Limits.MemoryBy))
	add("pids", choose(running, fmt.Sprint(s.Usage.Processes, " in use of"), "limit"), fmt.Sprint(s.Limits.Pids), enforced(s.Limits.PidsBy))
	add("cpus", choose(s.Limits.CPUs > 0, fmt.Sprint(s.Limits.CPUs, " ", cmp.Or(enforced(s.Limits.CPUsBy), "(not enforced: that takes a cgroup)")), "no limit"))
	if s.Disk > 0 {
		add("disk", units.DescribeSize(s.DiskUsed), "in use of", units.FormatSize(s.Disk), enforced("watchdog"))
	}
	add("timeout", units.FormatDuration(time.Duration(s.TimeoutS*float64(time.Second)).Round(time.Microsecond)), "for each cell (enforced by the host)")
	add("output", units.FormatSize(s.MaxOutput), "for each stream and cell (enforced by the host)")
	if l := language.Named(s.Language); l != nil && l.HasCheckpoints() && !s.Ephemeral {
		add("rollback", choose(s.Rollback, "on: a checkpoint before every cell", "off"))
		add("checkpoints", cmp.Or(strings.Join(s.Checkpoints, ", "), "none"))
	}
	list := func(label string, grants []string) {
		for _, text := range grants {
			lines, label = append(lines, fmt.Sprintf("%-12s %s", label, text)), ""
		}
	}
	if len(s.Grants) == 0 {
		add("allowed", "nothing more; see `%kern help`")
	}
	list("allowed", s.Grants)
	list("refused", s.Refused)
	return strings.Join(lines, "\n")
}
