package hostpath

import (
	"errors"
	"os"
	"testing"
)

func TestALinkThatIsPutBackAfterTheOpenStillLeadsOut(t *testing.T) {
	workspace, secret := t.TempDir(), t.TempDir()+"/secret"
	name := workspace + "/input"
	if err := errors.Join(os.WriteFile(secret, nil, 0o600), os.Symlink(secret, name)); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(name)
	if err := errors.Join(err, os.Remove(name), os.WriteFile(name, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if target, err := LeadsOut(file, workspace); !SameFile(target, secret) {
		t.Errorf("got %q, %v", target, err)
	}
}
