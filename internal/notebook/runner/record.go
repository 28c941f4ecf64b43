package runner

import (
	"sync"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
)

// record turns a kernel's events into the notebook's outputs. Its lock guards the notebook too.
type record struct {
	mu       sync.Mutex
	nb       *notebook.Notebook
	requests map[string]*request // by origin
	latest   *request
	displays map[string]display
	widgets  widgets
	keep     bool // false if nothing will be saved, and cells' outputs would only fill memory
	changed  bool // since the last save
}

// request is the running of one cell. Its output may go on arriving after the cell has ended.
type request struct {
	id   string
	cell *notebook.Cell
	area area
}

func newRecord(nb *notebook.Notebook, keep bool) *record {
	return &record{nb: nb, keep: keep, requests: map[string]*request{}, displays: map[string]display{}, widgets: newWidgets()}
}

// edit calls change with the lock held.
func (r *record) edit(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed = true
	change()
}

func (r *record) event(e cellrunner.Event) {
	r.edit(func() {
		owner := r.requests[string(e.Origin)]
		if owner == nil {
			owner = r.latest
		}
		switch e.Kind {
		case cellrunner.EventComm:
			r.widgets.handle(e.Comm)
		case cellrunner.EventReset:
			r.widgets.forgetKernel()
		case cellrunner.EventUpdate:
			if d, ok := r.displays[e.DisplayID]; ok {
				d.set(e)
			}
		default:
			if owner != nil {
				r.output(owner, e)
			}
		}
	})
}

func (r *record) output(owner *request, e cellrunner.Event) {
	target := r.widgets.captor(owner.id)
	if target == nil {
		if !r.keep {
			return
		}
		target = &owner.area
	}
	switch e.Kind {
	case cellrunner.EventStdout:
		target.write("stdout", e.Text)
	case cellrunner.EventStderr:
		target.write("stderr", e.Text)
	case cellrunner.EventClear:
		target.clear(e.Wait)
	case cellrunner.EventError:
		target.add(errorOutput(e.Error))
	case cellrunner.EventDisplay, cellrunner.EventResult:
		d, ok := r.displays[e.DisplayID]
		if !ok {
			d = display{data: notebook.Object{}, metadata: notebook.Object{}}
		}
		d.set(e)
		if e.DisplayID != "" {
			r.displays[e.DisplayID] = d
		}
		output := notebook.Object{"output_type": notebook.DisplayData, "data": d.data, "metadata": d.metadata}
		if e.Kind == cellrunner.EventResult {
			output["output_type"], output["execution_count"] = notebook.ExecuteResult, owner.cell.Count
		}
		target.add(output)
	default:
	}
	owner.cell.Outputs = owner.area.outputs
}

// showFailure makes sure that the cell's own outputs say why it failed. They do not when it only
// exited with a code, or when an Output widget took the error.
func (r *record) showFailure(owner *request, failure *cellrunner.CellError) {
	if failure.Name == "UsageError" {
		return // IPython has printed it, and ipykernel adds nothing to that
	}
	for _, output := range owner.area.outputs {
		if output["output_type"] == notebook.Error {
			return
		}
	}
	owner.area.clearNext = false
	owner.area.add(errorOutput(failure))
	owner.cell.Outputs = owner.area.outputs
}
