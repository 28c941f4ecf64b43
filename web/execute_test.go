package web

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestAPanicInAStreamedCellReachesItsHandler(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.HasPrefix(cause, "a bug\n") {
			t.Errorf("the handler's panic is %q", cause)
		}
	}()
	_ = streamCell(httptest.NewRecorder(), cellrunner.Cell{}, func(cellrunner.Cell) (answer, error) { panic("a bug") }, 0)
}
