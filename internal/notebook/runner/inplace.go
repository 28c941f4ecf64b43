package runner

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/kern-kernel/kern-kernel/cellrunner"
	"github.com/kern-kernel/kern-kernel/internal/notebook"
	"github.com/kern-kernel/kern-kernel/internal/pyjson"
)

// Ran is a cell that InPlace ran, and what came of it.
type Ran struct {
	Index  int
	Result *cellrunner.Result
}

// InPlace runs nb.Cells[from:to] on a kernel that the caller has, and replaces those cells' outputs. It
// stops at a failure, unless the cell is tagged to expect one. After an error, it still returns what ran.
func InPlace(ctx context.Context, nb *notebook.Notebook, from, to int,
	run func(context.Context, cellrunner.Cell) (*cellrunner.Result, error),
) ([]Ran, error) {
	var all []Ran
	record, session := newRecord(nb, true), uuid.NewString()
	count := highestCount(slices.Concat(nb.Cells[:from], nb.Cells[to:]))
	for index := from; index < to; index++ {
		cell := nb.Cells[index]
		if !isRunnable(cell) {
			continue
		}
		count++
		cell.Reset()
		req, start := &request{id: fmt.Sprintf("%s_%d", session, count), cell: cell}, time.Now()
		cell.Count, record.latest = pyjson.Int(count), req
		result, err := run(ctx, cellrunner.Cell{Code: source(cell), OnEvent: record.event})
		if result == nil {
			return all, err
		}
		all = append(all, Ran{index, result})
		cell.SetTiming(start, time.Now())
		failure := result.Failure()
		if failure != nil {
			record.showFailure(req, failure)
		}
		if err != nil || failure != nil && (result.StateLost || !cell.HasTag(raisesTag)) {
			return all, err
		}
	}
	return all, nil
}

func highestCount(cells []*notebook.Cell) (highest int) {
	for _, cell := range cells {
		count, _ := strconv.Atoi(fmt.Sprint(cell.Count)) // a cell that never ran has none
		highest = max(highest, count)
	}
	return highest
}
