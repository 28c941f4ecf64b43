package web

import (
	"errors"
	"mime"
	"net/http"
	"path"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/units"
)

// getFile sends a file, or the list of the files under a folder. A cell wrote the file, so it goes out as
// a download of no particular type, under the policy that forbids a browser to run it.
func getFile(w http.ResponseWriter, r *http.Request, k *pool.Kernel) error {
	name, workspace := r.PathValue("path"), k.Workspace()
	if name != "" && !strings.HasSuffix(name, "/") {
		file, err := workspace.Open(name)
		if err == nil {
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			k.Touch()
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
			http.ServeContent(deadlineResponse{w}, r, "", info.ModTime(), file)
			return nil
		}
		if !errors.Is(err, syscall.EISDIR) {
			return fileProblem(err)
		}
	}
	files, err := workspace.List(strings.TrimSuffix(name, "/"))
	if err != nil {
		return fileProblem(err)
	}
	writeJSON(w, http.StatusOK, files)
	return nil
}

func (s *Server) putFile(w http.ResponseWriter, r *http.Request, k *pool.Kernel) error {
	k.Touch()
	name := r.PathValue("path")
	if name == "" || strings.HasSuffix(name, "/") {
		return refuse(http.StatusBadRequest, "bad_path", "The path must end with the file's name.")
	}
	body, err := limitedBody(w, r, s.config.MaxUpload)
	if err == nil {
		err = k.Workspace().Write(name, body)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return refuse(http.StatusRequestEntityTooLarge, "too_large",
			"The file is over the limit of %s, and was not written. --max-upload raises the limit.", units.FormatSize(s.config.MaxUpload))
	}
	if err != nil {
		return fileProblem(err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func deleteFile(w http.ResponseWriter, r *http.Request, k *pool.Kernel) error {
	k.Touch()
	if err := k.Workspace().Remove(r.PathValue("path")); err != nil {
		return fileProblem(err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
