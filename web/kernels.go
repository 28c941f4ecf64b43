package web

import (
	"net/http"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/pool"
)

// jupyterTime is the only layout that Jupyter Server's gateway client can read.
const jupyterTime = "2006-01-02T15:04:05.000000Z"

type kernelModel struct {
	ID             string             `json:"id"`
	Name           string             `json:"name"`
	LastActivity   string             `json:"last_activity"`
	ExecutionState string             `json:"execution_state"`
	Connections    int                `json:"connections"`
	Status         *cellrunner.Status `json:"status,omitempty"`
	Warnings       []string           `json:"warnings,omitempty"`
}

// newKernelModel leaves the status out unless it is wanted, as it samples the box's processes.
func newKernelModel(k *pool.Kernel, withStatus bool) kernelModel {
	model := kernelModel{
		ID: k.ID, Name: k.Spec.Name, LastActivity: k.LastActivity().UTC().Format(jupyterTime),
		ExecutionState: k.State(), Connections: k.Hub().Connections(),
	}
	if withStatus {
		model.Status = new(k.Status())
	}
	return model
}

func (s *Server) withKernel(serve func(http.ResponseWriter, *http.Request, *pool.Kernel) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		k, err := s.pool.Find(userOf(r), r.PathValue("id"))
		if err != nil {
			return err
		}
		return serve(w, r, k)
	}
}

func (s *Server) listKernels(w http.ResponseWriter, r *http.Request) error {
	models, withStatus := []kernelModel{}, isSet(r, "status")
	for _, k := range s.pool.List(userOf(r)) {
		models = append(models, newKernelModel(k, withStatus))
	}
	writeJSON(w, http.StatusOK, models)
	return nil
}

func (s *Server) startKernel(w http.ResponseWriter, r *http.Request) error {
	var asked kernelRequest
	if err := readModel(w, r, &asked); err != nil {
		return err
	}
	if err := asked.check(); err != nil {
		return err
	}
	k, err := s.pool.Start(userOf(r), asked.Name)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/kernels/"+k.ID)
	model := newKernelModel(k, true)
	model.Warnings = asked.warnings()
	writeJSON(w, http.StatusCreated, model)
	return nil
}

func getKernel(w http.ResponseWriter, _ *http.Request, k *pool.Kernel) error {
	writeJSON(w, http.StatusOK, newKernelModel(k, true))
	return nil
}

func (s *Server) stopKernel(w http.ResponseWriter, _ *http.Request, k *pool.Kernel) error {
	s.pool.Stop(k)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func interruptKernel(w http.ResponseWriter, _ *http.Request, k *pool.Kernel) error {
	k.Interrupt()
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) restartKernel(w http.ResponseWriter, _ *http.Request, k *pool.Kernel) error {
	if err := k.Restart(); err != nil {
		return err
	}
	s.log.Info("kernel restarted", "kernel", k.ID)
	writeJSON(w, http.StatusOK, newKernelModel(k, false))
	return nil
}
