package web

import (
	"cmp"
	"errors"
	"mime"
	"net/http"
	"path"
	"strings"
	"syscall"

	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// files are those of a kernel or of a sandbox, for one request.
type files struct {
	*warmbox.Workspace
	audit func(action string, paths ...string)
}

type filesHandler func(http.ResponseWriter, *http.Request, files) error

func (s *Server) withKernelFiles(serve filesHandler) handler {
	return s.withKernel(func(w http.ResponseWriter, r *http.Request, k *pool.Kernel) error {
		if r.PathValue("path") != "" { // the page polls the list, which must not keep a kernel alive
			k.Touch()
		}
		return serve(w, r, files{k.Workspace(), k.AuditWrites})
	})
}

// withSharedFiles serves the folder that the caller's kernels share, whether or not one is running.
func (s *Server) withSharedFiles(serve filesHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		folder, err := s.pool.Workspace(userOf(r))
		if err != nil {
			return err
		}
		defer folder.Close()
		return serve(w, r, files{folder.Workspace, folder.AuditWrites})
	}
}

func (s *Server) withSandboxFiles(serve filesHandler) handler {
	return s.withSandbox(func(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
		workspace, release, err := sandbox.Files()
		if err != nil {
			return err
		}
		defer release()
		err = serve(w, r, files{workspace, sandbox.AuditWrites})
		if err != nil {
			_, deleted := s.pool.Sandbox(sandbox.Owner, sandbox.Name)
			return cmp.Or(deleted, err)
		}
		return nil
	})
}

// getSandboxFile does not count a list of all the files as a use, since the page polls that.
func (s *Server) getSandboxFile(w http.ResponseWriter, r *http.Request) error {
	if r.PathValue("path") != "" {
		return s.withSandboxFiles(getFile)(w, r)
	}
	return s.withSandbox(func(w http.ResponseWriter, r *http.Request, sandbox *pool.Sandbox) error {
		workspace, err := sandbox.Browse()
		if err != nil {
			return err
		}
		defer workspace.Close()
		return getFile(w, r, files{Workspace: workspace})
	})(w, r)
}

// getFile sends a file, or the list of the files under a folder. A cell wrote the file, so it goes out as
// a download of no particular type, under the policy that forbids a browser to run it.
func getFile(w http.ResponseWriter, r *http.Request, workspace files) error {
	name := r.PathValue("path")
	if name != "" && !strings.HasSuffix(name, "/") {
		file, err := workspace.Open(name)
		if err == nil {
			defer file.Close()
			info, err := file.Stat()
			if err != nil {
				return err
			}
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
			http.ServeContent(deadlineResponse{w}, r, "", info.ModTime(), file)
			return nil
		}
		if !errors.Is(err, syscall.EISDIR) {
			return fileProblem(err)
		}
	}
	list, err := workspace.List(strings.TrimSuffix(name, "/"))
	if err != nil {
		return fileProblem(err)
	}
	writeJSON(w, http.StatusOK, list)
	return nil
}

func (s *Server) putFile(w http.ResponseWriter, r *http.Request, workspace files) error {
	name := r.PathValue("path")
	if name == "" || strings.HasSuffix(name, "/") {
		return refuse(http.StatusBadRequest, "bad_path", "The path must end with the file's name.")
	}
	body, err := limitedBody(w, r, s.config.MaxUpload)
	if err == nil {
		err = workspace.Write(name, body)
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return s.errUploadTooLarge()
	}
	if err != nil {
		return fileProblem(err)
	}
	workspace.audit("uploaded", name)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) errUploadTooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "too_large",
		"The file is over the limit of %s, and was not written. --max-upload raises the limit.", units.FormatSize(s.config.MaxUpload))
}

func deleteFile(w http.ResponseWriter, r *http.Request, workspace files) error {
	if err := workspace.Remove(r.PathValue("path")); err != nil {
		return fileProblem(err)
	}
	workspace.audit("deleted", r.PathValue("path"))
	w.WriteHeader(http.StatusNoContent)
	return nil
}
