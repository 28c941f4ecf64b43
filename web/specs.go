package web

import (
	"io/fs"
	"net/http"
	"path"
	"slices"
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

// showsKernelList spots the clients that offer each kernelspec to a person, who would see an alias as a
// second kernel: Jupyter's gateway client, browsers and VS Code. All find a notebook's kernel by its language.
func showsKernelList(r *http.Request) bool {
	return slices.ContainsFunc([]string{"Tornado/", "Mozilla/", "node"}, func(name string) bool { return strings.HasPrefix(r.UserAgent(), name) })
}

func (s *Server) listSpecs(w http.ResponseWriter, r *http.Request) error {
	specs, models := s.pool.Specs(), map[string]any{}
	for _, spec := range specs {
		models[spec.Name] = specModel(spec)
		if showsKernelList(r) {
			continue
		}
		for _, alias := range spec.Aliases() {
			models[alias.Name] = specModel(alias)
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
