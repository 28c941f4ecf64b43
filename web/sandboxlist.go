package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type sandboxList struct {
	Sandboxes []sandboxSummary `json:"sandboxes"`
	// Total counts those beyond the limit too.
	Total int `json:"total"`
}

func (s *Server) listSandboxes(w http.ResponseWriter, r *http.Request) error {
	all, query := s.pool.Sandboxes(userOf(r)), r.URL.Query()
	limit, search := len(all), strings.ToLower(query.Get("search"))
	if query.Has("limit") {
		asked, err := strconv.Atoi(query.Get("limit"))
		if err != nil || asked < 0 {
			return badRequest(`"limit" must be a whole number from 0 up.`)
		}
		limit = min(limit, asked)
	}
	list := sandboxList{Sandboxes: make([]sandboxSummary, 0, limit)}
	for _, sandbox := range all {
		info := sandbox.Info()
		if !hasLabels(info.Labels, query["label"]) || !mentions(sandbox.Name, info.Labels, search) {
			continue
		}
		list.Total++
		if list.Total <= limit {
			list.Sandboxes = append(list.Sandboxes, newSandboxSummary(sandbox.Name, info))
		}
	}
	writeJSON(w, http.StatusOK, list)
	return nil
}

// hasLabels takes each as NAME or NAME=VALUE.
func hasLabels(labels map[string]string, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(label string) bool {
		name, value, hasValue := strings.Cut(label, "=")
		found, ok := labels[name]
		return !ok || hasValue && found != value
	})
}

// mentions looks for text, which is in lower case, in the name and in each label as NAME=VALUE.
func mentions(name string, labels map[string]string, text string) bool {
	if text == "" || strings.Contains(strings.ToLower(name), text) {
		return true
	}
	for name, value := range labels {
		if strings.Contains(strings.ToLower(name+"="+value), text) {
			return true
		}
	}
	return false
}
