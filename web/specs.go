package web

import (
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/kern-kernel/kern-kernel/internal/pool"
)

func specModel(s pool.Spec) map[string]any {
	resources := map[string]string{}
	logos, _ := fs.Glob(s.Logos, "*") // the pattern is valid
	for _, file := range logos {
		resources[strings.TrimSuffix(file, path.Ext(file))] = "/kernelspecs/" + s.Name + "/" + file
	}
	return map[string]any{"name": s.Name, "resources": resources, "spec": s.Spec}
}

func (s *Server) listSpecs(w http.ResponseWriter, _ *http.Request) error {
	specs, models := s.pool.Specs(), map[string]any{}
	for _, spec := range specs {
		for _, named := range append(spec.Aliases(), spec) {
			models[named.Name] = specModel(named)
		}
	}
	writeJSON(w, http.StatusOK, map[string]any{"default": specs[0].Name, "kernelspecs": models})
	return nil
}

func (s *Server) getSpec(w http.ResponseWriter, r *http.Request) error {
	spec, err := s.pool.Spec(r.PathValue("name"))
	if err != nil {
		return err
	}
	for _, alias := range spec.Aliases() {
		if alias.Name == r.PathValue("name") {
			spec = alias
		}
	}
	writeJSON(w, http.StatusOK, specModel(spec))
	return nil
}

func (s *Server) getLogo(w http.ResponseWriter, r *http.Request) error {
	spec, err := s.pool.Spec(r.PathValue("name"))
	if err != nil {
		return err
	}
	content, err := fs.ReadFile(spec.Logos, r.PathValue("file"))
	if err != nil {
		return notFound(w, r)
	}
	serveBytes(w, r, r.PathValue("file"), content)
	return nil
}
