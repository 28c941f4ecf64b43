package web

import (
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// getFile sends a file, or the list of the files under a folder. A cell wrote the file, so it goes out as
// a download of no particular type, under the policy that forbids a browser to run it.
func getFile(w http.ResponseWriter, r *http.Request, h *hosted) error {
	name, workspace := r.PathValue("path"), h.sandbox.Workspace()
	if name != "" && !strings.HasSuffix(name, "/") {
		file, err := workspace.Open(name)
		if err == nil {
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			h.touch()
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
			http.ServeContent(patientResponse{w}, r, "", info.ModTime(), file)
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

func (s *Server) putFile(w http.ResponseWriter, r *http.Request, h *hosted) error {
	h.touch()
	name := r.PathValue("path")
	if name == "" || strings.HasSuffix(name, "/") {
		return refuse(http.StatusBadRequest, "bad_path", "The path must end with the file's name.")
	}
	body, err := limitedBody(w, r, s.config.MaxUpload)
	if err == nil {
		err = h.sandbox.Workspace().Write(name, body)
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

func deleteFile(w http.ResponseWriter, r *http.Request, h *hosted) error {
	h.touch()
	if err := h.sandbox.Workspace().Remove(r.PathValue("path")); err != nil {
		return fileProblem(err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func fileProblem(err error) error {
	for _, kind := range []struct {
		status int
		reason string
		causes []error
	}{
		{http.StatusBadRequest, "bad_path", []error{warmbox.ErrUnsafePath, syscall.ENAMETOOLONG, syscall.EINVAL, syscall.ELOOP}},
		{http.StatusNotFound, "no_file", []error{fs.ErrNotExist, fs.ErrClosed}},
		{http.StatusConflict, "conflict", []error{syscall.EISDIR, syscall.ENOTDIR, fs.ErrExist}},
		{http.StatusForbidden, "no_permission", []error{fs.ErrPermission, syscall.EROFS}},
		{http.StatusInsufficientStorage, "disk_full", []error{syscall.ENOSPC, syscall.EDQUOT}},
	} {
		for _, cause := range kind.causes {
			if errors.Is(err, cause) {
				return refuse(kind.status, kind.reason, "%v", err)
			}
		}
	}
	return err
}
