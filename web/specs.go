package web

import (
	"context"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/kernelspec"
)

// spec is a kind of kernel that the server offers.
type spec struct {
	kernelspec.Spec
	language cellrunner.Language
}

// findSpecs returns the default language's spec, which must be usable, and the other's if it is. It also
// returns the policy with the defaults that the server needs filled in.
func findSpecs(ctx context.Context, policy cellrunner.Config) ([]spec, cellrunner.Config, error) {
	if policy.Language == cellrunner.Bash {
		return nil, policy, invalidf(`bash has no warm kernel; use --language python or node, and send "language": "bash" with a cell`)
	}
	filled, err := tryPolicy(ctx, policy)
	if err != nil {
		return nil, policy, err
	}
	policy.Language, policy.MaxTimeout, policy.MaxOutput = filled.Language, filled.MaxTimeout, filled.MaxOutput

	other, named := cellrunner.Node, policy.Node != ""
	if policy.Language == cellrunner.Node {
		other, named = cellrunner.Python, policy.Python != ""
	}
	specs := []spec{{language: policy.Language}, {language: other}}
	if _, err := tryPolicy(ctx, specs[1].apply(policy)); err != nil && named {
		return nil, policy, err
	} else if err != nil {
		specs = specs[:1]
	}
	for i := range specs {
		if specs[i].Spec, err = kernelspec.New(string(specs[i].language), "kern-kernel"); err != nil {
			return nil, policy, err
		}
	}
	return specs, policy, nil
}

// tryPolicy checks a policy and finds its interpreter, without starting a box.
func tryPolicy(ctx context.Context, policy cellrunner.Config) (cellrunner.Config, error) {
	policy.Setup, policy.Prewarm = "", min(policy.Prewarm, 0)
	sandbox, err := cellrunner.Open(ctx, policy)
	if err != nil {
		return policy, err
	}
	return sandbox.Config(), sandbox.Close()
}

// apply returns the policy for one kernel of this kind.
func (s spec) apply(policy cellrunner.Config) cellrunner.Config {
	policy.Language = s.language
	policy.Rollback = policy.Rollback && s.language == cellrunner.Python
	// The server keeps whole kernels in reserve. Only an ephemeral kernel uses up a box for each cell.
	if !policy.Ephemeral {
		policy.Prewarm = 0
	}
	return policy
}

// answersTo also takes the names that existing notebooks ask for.
func (s spec) answersTo(name string) bool {
	return name == s.Name || name == s.Language || name == string(s.language) || (name == "python3" && s.language == cellrunner.Python)
}

func (s spec) model() map[string]any {
	resources := map[string]string{}
	logos, _ := fs.Glob(s.Logos, "*") // the pattern is valid
	for _, file := range logos {
		resources[strings.TrimSuffix(file, path.Ext(file))] = "/kernelspecs/" + s.Name + "/" + file
	}
	return map[string]any{"name": s.Name, "resources": resources, "spec": s.Spec}
}

// findSpec returns the default for "".
func (s *Server) findSpec(name string) (spec, error) {
	var names []string
	for _, spec := range s.specs {
		if name == "" || spec.answersTo(name) {
			return spec, nil
		}
		names = append(names, spec.Name)
	}
	return spec{}, refuse(http.StatusNotFound, "no_kernelspec",
		"There is no kernelspec %.100q. This server has %s.", name, strings.Join(names, " and "))
}

func (s *Server) listSpecs(w http.ResponseWriter, _ *http.Request) error {
	models := map[string]any{}
	for _, spec := range s.specs {
		models[spec.Name] = spec.model()
	}
	writeJSON(w, http.StatusOK, map[string]any{"default": s.specs[0].Name, "kernelspecs": models})
	return nil
}

func (s *Server) getSpec(w http.ResponseWriter, r *http.Request) error {
	spec, err := s.findSpec(r.PathValue("name"))
	if err == nil {
		writeJSON(w, http.StatusOK, spec.model())
	}
	return err
}

func (s *Server) getLogo(w http.ResponseWriter, r *http.Request) error {
	spec, err := s.findSpec(r.PathValue("name"))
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
