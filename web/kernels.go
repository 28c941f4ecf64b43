package web

import (
	"net/http"

	"github.com/kern-kernel/kern-kernel/cellrunner"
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
}

// model leaves the status out unless it is wanted, as it samples the box's processes.
func (h *hosted) model(withStatus bool) kernelModel {
	model := kernelModel{
		ID: h.id, Name: h.spec.Name, LastActivity: h.lastActivity().UTC().Format(jupyterTime),
		ExecutionState: h.kernel.State(), Connections: h.hub.connections(),
	}
	if withStatus {
		model.Status = new(h.kernel.Status())
	}
	return model
}

func (s *Server) withKernel(serve func(http.ResponseWriter, *http.Request, *hosted) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		h, err := s.kernels.find(r.PathValue("id"))
		if err != nil {
			return err
		}
		return serve(w, r, h)
	}
}

func (s *Server) listKernels(w http.ResponseWriter, r *http.Request) error {
	models, withStatus := []kernelModel{}, isSet(r, "status")
	for _, h := range s.kernels.list() {
		models = append(models, h.model(withStatus))
	}
	writeJSON(w, http.StatusOK, models)
	return nil
}

// startKernel reads only the name. A gateway also sends variables and a folder of its own machine, and
// neither may reach the box.
func (s *Server) startKernel(w http.ResponseWriter, r *http.Request) error {
	var asked struct {
		Name string `json:"name"`
	}
	if err := readModel(w, r, &asked); err != nil {
		return err
	}
	h, err := s.startNamed(asked.Name)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/kernels/"+h.id)
	writeJSON(w, http.StatusCreated, h.model(true))
	return nil
}

func (s *Server) startNamed(name string) (*hosted, error) {
	spec, err := s.findSpec(name)
	if err != nil {
		return nil, err
	}
	return s.kernels.start(spec)
}

func getKernel(w http.ResponseWriter, _ *http.Request, h *hosted) error {
	writeJSON(w, http.StatusOK, h.model(true))
	return nil
}

func (s *Server) stopKernel(w http.ResponseWriter, _ *http.Request, h *hosted) error {
	s.kernels.stop(h, "deleted")
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func interruptKernel(w http.ResponseWriter, _ *http.Request, h *hosted) error {
	h.kernel.Interrupt()
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) restartKernel(w http.ResponseWriter, _ *http.Request, h *hosted) error {
	h.touch()
	// A client that leaves must not leave the kernel half restarted.
	if err := h.kernel.Restart(s.life); err != nil {
		return err
	}
	s.log.Info("kernel restarted", "kernel", h.id)
	writeJSON(w, http.StatusOK, h.model(false))
	return nil
}
