package web

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// sandboxSummary is a sandbox in a list.
type sandboxSummary struct {
	Name         string              `json:"name"`
	State        string              `json:"state"`
	Labels       map[string]string   `json:"labels"`
	Language     cellrunner.Language `json:"language,omitempty"`
	Created      string              `json:"created,omitempty"`
	LastActivity string              `json:"last_activity,omitempty"`
	Problem      string              `json:"problem,omitempty"`
	Parent       string              `json:"parent,omitempty"`
}

// sandboxModel has the settings in force. A limit of zero is none.
type sandboxModel struct {
	sandboxSummary
	Shell       cellrunner.Shell   `json:"shell"`
	EnvNames    []string           `json:"env_names"`
	Memory      int64              `json:"memory"`
	Disk        int64              `json:"disk"`
	TimeoutS    float64            `json:"timeout_s"`
	IdleS       float64            `json:"idle_s"`
	Allow       []string           `json:"allow"`
	Preload     []string           `json:"preload,omitempty"`
	Network     string             `json:"network"`
	Usage       sandboxUsage       `json:"usage"`
	Connections int                `json:"connections"`
	Status      *cellrunner.Status `json:"status,omitempty"`
	Warnings    []string           `json:"warnings,omitempty"`
}

type sandboxUsage struct {
	warmbox.Usage
	Disk int64 `json:"disk"`
}

func newSandboxSummary(name string, info pool.Info) sandboxSummary {
	if info.Labels == nil {
		info.Labels = map[string]string{}
	}
	return sandboxSummary{name, info.State, info.Labels, info.Language, formatTime(info.Created), formatTime(info.LastActivity), info.Problem, info.Parent}
}

// formatTime costs less than encoding a time.Time, which counts in a long list.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
}

func newSandboxModel(sandbox *pool.Sandbox) sandboxModel {
	details := sandbox.Details()
	settings := details.Settings
	model := sandboxModel{
		sandboxSummary: newSandboxSummary(sandbox.Name, sandbox.Info()), Shell: settings.Shell,
		EnvNames: append([]string{}, slices.Sorted(maps.Keys(settings.Env))...),
		Memory:   settings.Memory, Disk: settings.Disk, TimeoutS: settings.TimeoutS, IdleS: settings.IdleS,
		Allow: settings.Allow, Preload: settings.Preload, Network: details.Network, Usage: sandboxUsage{Disk: details.Disk}, Warnings: details.Warnings,
	}
	if k := sandbox.Running(); k != nil {
		model.Status, model.Connections = new(k.Status()), k.Hub().Connections()
		model.Usage.Usage = model.Status.Usage
	}
	return model
}

// withSandbox finds the caller's sandbox that the path's {sandbox} names. It starts no box.
func (s *Server) withSandbox(serve func(http.ResponseWriter, *http.Request, *pool.Sandbox) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		sandbox, err := s.pool.Sandbox(userOf(r), r.PathValue("sandbox"))
		if err != nil {
			return err
		}
		return serve(w, r, sandbox)
	}
}

func readSettings(w http.ResponseWriter, r *http.Request) (pool.Settings, error) {
	body, err := readBody(w, r, maxModelBytes)
	if err != nil {
		return pool.Settings{}, err
	}
	return pool.ParseSettings(body)
}

func (s *Server) putSandbox(w http.ResponseWriter, r *http.Request) error {
	settings, err := readSettings(w, r)
	if err != nil {
		return err
	}
	sandbox, created, err := s.pool.Ensure(userOf(r), r.PathValue("sandbox"), settings)
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		w.Header().Set("Location", "/api/sandboxes/"+sandbox.Name)
	}
	writeJSON(w, status, newSandboxModel(sandbox))
	return nil
}

func getSandbox(w http.ResponseWriter, _ *http.Request, sandbox *pool.Sandbox) error {
	writeJSON(w, http.StatusOK, newSandboxModel(sandbox))
	return nil
}

func changeSandbox(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	settings, err := readSettings(w, r)
	if err != nil {
		return err
	}
	if err := sandbox.Change(settings); err != nil {
		return err
	}
	return getSandbox(w, r, sandbox)
}

func deleteSandbox(w http.ResponseWriter, _ *http.Request, sandbox *pool.Sandbox) error {
	if err := sandbox.Delete(); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) executeInSandbox(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	return s.serveCell(w, r, sandbox.Execute)
}

func interruptSandbox(w http.ResponseWriter, _ *http.Request, sandbox *pool.Sandbox) error {
	if k := sandbox.Running(); k != nil {
		k.Interrupt()
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func restartSandbox(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	if err := sandbox.Restart(); err != nil {
		return err
	}
	return getSandbox(w, r, sandbox)
}

func stopSandbox(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
	sandbox.Stop()
	return getSandbox(w, r, sandbox)
}
