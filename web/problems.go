package web

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"syscall"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/channels"
	"github.com/kern-kernel/kern-kernel/internal/jupyter"
	"github.com/kern-kernel/kern-kernel/internal/pool"
	"github.com/kern-kernel/kern-kernel/internal/units"
	"github.com/kern-kernel/kern-kernel/warmbox"
)

// problem is an error with its answer, in the form that Jupyter's clients read. This file is where the
// errors of other packages get their statuses.
type problem struct {
	status  int
	Message string `json:"message"`
	Reason  string `json:"reason"`
}

func (p *problem) Error() string { return p.Message }

func refuse(status int, reason, format string, args ...any) *problem {
	return &problem{status: status, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *problem {
	return refuse(http.StatusBadRequest, "bad_request", format, args...)
}

func asProblem(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if refusal, ok := errors.AsType[*pool.Error](err); ok {
		status, reason := poolStatus(refusal.Kind)
		return refuse(status, reason, "%s", refusal.Message)
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "too_large",
			"The body is over this route's limit of %s.", units.FormatSize(tooLarge.Limit))
	}
	switch {
	case errors.Is(err, cellrunner.ErrInvalid):
		return badRequest("%v", err)
	case errors.Is(err, channels.ErrClosed):
		return refuse(http.StatusNotFound, "no_kernel", "The kernel has been stopped.")
	case errors.Is(err, channels.ErrTooManyConnections):
		return refuse(http.StatusTooManyRequests, "max_connections", "The kernel has %d connections. Close one first.", channels.MaxConnections)
	case errors.Is(err, jupyter.ErrQueueFull):
		return refuse(http.StatusTooManyRequests, "queue_full", "%v", err)
	case errors.Is(err, jupyter.ErrRestarted), errors.Is(err, cellrunner.ErrClosed), errors.Is(err, context.Canceled):
		return refuse(http.StatusConflict, "stopped", "The kernel or the server was stopped or restarted before the request was done.")
	}
	return refuse(http.StatusInternalServerError, "internal", "%v", err)
}

func poolStatus(kind pool.ErrorKind) (status int, reason string) {
	switch kind {
	case pool.NoKernel:
		return http.StatusNotFound, "no_kernel"
	case pool.NoSpec:
		return http.StatusNotFound, "no_kernelspec"
	case pool.NoSession:
		return http.StatusNotFound, "no_session"
	case pool.TooManyKernels:
		return http.StatusTooManyRequests, "max_kernels"
	case pool.TooManyRuns:
		return http.StatusTooManyRequests, "max_runs"
	case pool.TooManySessions:
		return http.StatusTooManyRequests, "max_sessions"
	case pool.NoSandbox:
		return http.StatusNotFound, "no_sandbox"
	case pool.NoCommand:
		return http.StatusNotFound, "no_command"
	case pool.NoWorkspace:
		return http.StatusNotFound, "no_workspace"
	case pool.NoPort:
		return http.StatusNotFound, "no_port"
	case pool.TooManyRequests:
		return http.StatusTooManyRequests, "max_connections"
	case pool.TooManySandboxes:
		return http.StatusTooManyRequests, "max_sandboxes"
	case pool.SettingsDiffer:
		return http.StatusConflict, "settings_differ"
	case pool.Damaged:
		return http.StatusConflict, "damaged"
	case pool.Stopped:
		return http.StatusConflict, "stopped"
	case pool.Conflict:
		return http.StatusConflict, "conflict"
	case pool.StoreFull:
		return http.StatusInsufficientStorage, "disk_full"
	case pool.ShuttingDown:
		return http.StatusServiceUnavailable, "shutting_down"
	case pool.MemoryFull:
		return http.StatusServiceUnavailable, "memory_full"
	case pool.NoBox:
		return http.StatusServiceUnavailable, "no_box"
	case pool.Moving:
		return http.StatusServiceUnavailable, "moving"
	case pool.Elsewhere:
		return http.StatusMisdirectedRequest, "elsewhere"
	case pool.Invalid:
		return http.StatusBadRequest, "bad_request"
	}
	return http.StatusInternalServerError, "internal"
}

// fileProblem gives a status to the error of a file route, where the path is the client's choice.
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
