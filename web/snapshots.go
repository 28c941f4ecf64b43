package web

import (
	"errors"
	"net/http"
	"strconv"
	"syscall"
)

// leftOutHeader is a trailer that counts what an archive lacks, such as sockets.
const leftOutHeader = "Kern-Left-Out"

// archiveResponse sends the headers with the first byte, so that an earlier error still gets its own.
type archiveResponse struct {
	w     http.ResponseWriter
	begun bool
}

func (a *archiveResponse) Write(data []byte) (int, error) {
	if !a.begun {
		a.begun = true
		a.w.Header().Set("Content-Type", "application/gzip")
		a.w.Header().Set("Content-Disposition", `attachment; filename="snapshot.tar.gz"`)
		a.w.Header().Set("Trailer", leftOutHeader)
	}
	return deadlineResponse{a.w}.Write(data)
}

func getSnapshot(w http.ResponseWriter, r *http.Request, workspace files) error {
	if isSet(r, "portable") {
		workspace.SetOwn(false)
	}
	archive := &archiveResponse{w: w}
	leftOut, err := workspace.Snapshot(archive)
	switch {
	case err != nil && archive.begun:
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	case err != nil:
		return refuse(http.StatusConflict, "conflict", "%v", err)
	}
	w.Header().Set(leftOutHeader, strconv.Itoa(len(leftOut)))
	return nil
}

func (s *Server) putSnapshot(w http.ResponseWriter, r *http.Request, workspace files) error {
	body, err := limitedBody(w, r, s.config.MaxUpload)
	if err != nil {
		return err
	}
	if isSet(r, "portable") {
		workspace.SetOwn(false)
	}
	written, leftOut, err := workspace.RestoreListed(body)
	if err != nil {
		if known := asProblem(fileProblem(err)); known.status != http.StatusInternalServerError || errors.Is(err, syscall.EIO) {
			return known
		}
		return refuse(http.StatusBadRequest, "bad_archive", "%v", err)
	}
	workspace.audit("restored", written...)
	writeJSON(w, http.StatusOK, map[string][]string{"left_out": append([]string{}, leftOut...)})
	return nil
}
