package doctor

import (
	"strings"
	"testing"

	"github.com/kern-kernel/kern-kernel/cellrunner"
)

func TestAGPUIsSaidToBeHiddenUntilItIsAllowed(t *testing.T) {
	hidden := gpuChecks([]string{"NVIDIA"}, &cellrunner.Status{})[0]
	if hidden.Status != checkNote || hidden.Detail != "NVIDIA, hidden from cells" || !strings.Contains(hidden.Fix, "%kern allow gpu") {
		t.Errorf("%+v", hidden)
	}
	if shown := gpuChecks([]string{"AMD"}, &cellrunner.Status{Grants: []string{"gpu"}})[0]; shown.Status != checkOK {
		t.Errorf("%+v", shown)
	}
	if none := gpuChecks(nil, nil); none != nil {
		t.Errorf("%+v", none)
	}
}
